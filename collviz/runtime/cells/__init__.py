"""Notebook cells on live ranks."""
