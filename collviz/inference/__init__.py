"""Tensor-parallel inference: a decoder that really runs, its allreduce strategies, and a model of GPUs."""
