"""Starting, supervising and ending the rank processes."""
