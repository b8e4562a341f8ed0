"""The side of a World that lives in the user's process."""
