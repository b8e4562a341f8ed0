"""The built-in reduce-scatter algorithms, one to a file."""
