"""The dataset card: its YAML header, text, figures and reference results."""
