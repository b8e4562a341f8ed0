"""The player: ES modules that draw a Storyboard, and the Python that delivers them to a notebook or a page."""
