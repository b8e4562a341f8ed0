"""Sharded training whose step is the learner's own function. It needs only NumPy, so it runs in a browser too."""
