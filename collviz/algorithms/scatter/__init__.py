"""The built-in scatter algorithms, one to a file."""
