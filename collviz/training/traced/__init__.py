"""A traced step, changed: on another network, or with another cap for DDP's buckets."""
