"""Narration: what is said, who says it, and how it sets the pace of a video."""
