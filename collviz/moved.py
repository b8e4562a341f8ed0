"""Keeps working the module paths that copies of released films import."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "collviz.network.links": "collviz.hardware.links",
    "collviz.network.simulation": "collviz.simulator.simulation",
    "collviz.schedule.units": "collviz.basics.units",
    "collviz.training.shapes": "collviz.training.profiles.shapes",
}


class Forwarder:
    """A finder and loader for `sys.meta_path`. An old path gives the very module that the new one does."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in MOVED:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if any(old.startswith(f"{name}.") for old in MOVED):
            return ModuleSpec(name, None, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
