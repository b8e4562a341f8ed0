"""The built-in reduce algorithms, one to a file."""
