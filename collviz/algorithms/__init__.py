"""The built-in algorithms: one folder per collective, one file per algorithm."""
