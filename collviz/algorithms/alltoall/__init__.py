"""The built-in alltoall algorithms, one to a file."""
