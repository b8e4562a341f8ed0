"""The built-in alltoallv algorithms, one to a file."""
