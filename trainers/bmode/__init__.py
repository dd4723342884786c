"""The feature-channel CNN: a classifier for each of B-mode, entropy and phase, combined."""
