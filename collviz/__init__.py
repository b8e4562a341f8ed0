"""Write a collective algorithm once; prove it, run it on real processes, watch it and cost it.

The public names are listed in __init__.pyi. Each is loaded on first use, so importing is instant.
"""

import ast
import sys
from importlib import import_module
from typing import Any

from collviz.moved import Forwarder

__version__ = "0.1.0"

with open(f"{__path__[0]}/__init__.pyi", "rb") as _stub:
    _HOMES = {
        alias.name: line.module
        for line in ast.parse(_stub.read()).body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(
            f"module 'collviz' has no attribute {name!r}", name=name, obj=import_module(__name__)
        )
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__


# Last, so that it is asked only for modules that do not exist.
sys.meta_path.append(Forwarder())

# In a notebook, importing collviz is enough to get %%ranks.
if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    __getattr__("load_ipython_extension")(_shell)
