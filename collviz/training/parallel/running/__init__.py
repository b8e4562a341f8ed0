"""A small transformer that really trains on ranks, with one file for each way to split it."""
