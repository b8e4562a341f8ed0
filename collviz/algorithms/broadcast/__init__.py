"""The built-in broadcast algorithms, one to a file."""
