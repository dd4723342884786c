"""A list of names: a text file with one on each line."""

from pathlib import Path

from ...schemas.text import open_text


def read_names(path: Path) -> list[str]:
    """Skip blank lines and those that start with `# `, and remove quotes around a name."""
    with open_text(path) as stream:
        lines = [line.strip() for line in stream]
    names = (line for line in lines if line and line.split()[0] != "#")
    return [name[1:-1] if name[0] == name[-1] == '"' else name for name in names]
