"""The built-in allgather algorithms, one to a file."""
