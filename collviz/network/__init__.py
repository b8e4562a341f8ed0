"""Links, clusters, the simulator, closed forms, and fits to measurements."""
