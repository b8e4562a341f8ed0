# Only what pip cannot supply well: manim's bindings to Pango and Cairo have no wheels for Linux, and conda-forge
# picks a CPU build of PyTorch on a machine without a GPU. Everything else is listed in pyproject.toml.
name: collviz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - manimpango
  - pycairo
  - pytorch
