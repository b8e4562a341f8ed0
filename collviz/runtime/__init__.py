"""Real processes that run Schedules and users' code."""
