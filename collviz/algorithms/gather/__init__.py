"""The built-in gather algorithms, one to a file."""
