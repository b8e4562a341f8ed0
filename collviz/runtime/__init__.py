"""Real processes that run Schedules and users' code.

Each folder imports only from those before it: transports, rank, processes, world, then cells and benchmarks.
"""
