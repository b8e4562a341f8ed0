"""Tokens on their way to their experts and back, as a Flipbook."""
