"""Transformers' shapes and configs, and the one model of a GPU's kernels."""
