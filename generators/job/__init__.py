"""Turning a plan into Parquet shards, on any number of ranks, so that a killed job resumes."""
