"""A finished dataset, made public."""
