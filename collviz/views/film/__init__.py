"""Moving pictures: shots made of shapes, the parts that the films share, and their drawing by manim."""
