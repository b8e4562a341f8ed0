"""The Python that the playground, the lessons and their ranks all start."""
