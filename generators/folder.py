"""The output folder."""

STAGING_NAME = ".sonoset-unfinished"
