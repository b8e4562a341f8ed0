"""Matplotlib figures, drawn without pyplot."""
