"""How a Schedule becomes moves of bytes, and the ways in which those get from one rank to another."""
