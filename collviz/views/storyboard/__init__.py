"""What to draw for a Schedule: layout, colour, captions and contents, as plain data. Start at `model`."""
