"""The feature-map paper's model: a classifier for each of B-mode, entropy and phase, combined."""
