"""Reads PyTorch profiler traces, and says where a job's time goes."""
