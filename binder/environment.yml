# Only what pip cannot supply well: manim needs Pango and Cairo, and conda-forge picks a CPU build
# of PyTorch on a machine without a GPU. Everything else is listed in pyproject.toml.
name: collviz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - manim
  - pytorch
