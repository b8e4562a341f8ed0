"""With this folder on PYTHONPATH, Python and the ranks that it starts lack all that the GPU tests must not need."""

from importlib.machinery import PathFinder

ABSENT = {
    "anywidget",
    "av",
    "cloudpickle",
    "hypothesis",
    "IPython",
    "ipywidgets",
    "matplotlib",
    "PIL",
    "playwright",
}
ABSENT |= {"psutil", "pydantic", "rich", "scipy", "transformers", "typer"}
find_spec = PathFinder.find_spec
PathFinder.find_spec = classmethod(
    lambda _, name, *where: None if name in ABSENT else find_spec(name, *where)
)
