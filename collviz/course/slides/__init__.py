"""A lesson as a PowerPoint deck. `build` runs it, `outline` chooses what each slide shows, and `deck` writes them."""
