"""The built-in barrier algorithms, one to a file."""
