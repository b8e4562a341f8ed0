"""Links, GPUs, clusters, topologies, presets and cluster files. This is data, with no times."""
