"""The built-in allreduce algorithms, one to a file."""
