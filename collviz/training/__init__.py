"""DDP buckets: packing, profiling, the overlap timeline and tuning."""
