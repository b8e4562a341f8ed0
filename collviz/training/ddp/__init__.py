"""DistributedDataParallel: its buckets, their overlap with backward, and the tuner."""
