"""An instructor's own exercises, and the notebook that students get."""
