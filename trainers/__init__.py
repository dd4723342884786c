"""Thin reference models."""
