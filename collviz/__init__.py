"""Write a collective algorithm once; prove it, run it on real processes, watch it and cost it.

The names listed here are the public interface. Each is loaded on first use, so importing is instant.
"""

import sys
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "algorithm": "schedule.algorithm",
    "AlgorithmError": "schedule.problem",
    "CollvizError": "basics.errors",
    "InputError": "basics.errors",
    "RunError": "basics.errors",
    "Unsupported": "basics.errors",
    "catalogue": "algorithms.lookup",
    "check": "algorithms.checking",
    "get_algorithm": "algorithms.lookup",
    "scorecard": "algorithms.scorecard",
    "mpich_choice": "algorithms.selection",
    "paper_choice": "algorithms.selection",
    "Cluster": "hardware.cluster",
    "Link": "hardware.link",
    "get_network": "hardware.presets",
    "networks": "hardware.presets",
    "simulate": "simulator.simulation",
    "estimate": "costs.estimates",
    "incast": "simulator.incast",
    "read_logs": "measurements.logs",
    "sample_log": "measurements.logs",
    "fit": "measurements.fitting",
    "load_fit": "measurements.fitting",
    "World": "runtime.world.world",
    "bench": "runtime.benchmarks.bench",
    "load_ipython_extension": "runtime.cells.magic",
    "buckets": "training.ddp.packing",
    "toy_model": "training.profiles.shapes",
    "profile": "training.profiles.profiling",
    "tune": "training.ddp.tuning",
    "compare": "training.ddp.comparison",
    "ddp_hook": "training.ddp.hook",
    "estimate_inference": "inference.estimates",
    "Decoder": "inference.decoder",
    "bench_strategies": "inference.bench",
    "animate": "views.animation",
    "race": "views.animation",
    "export": "views.exports",
    "explore_networks": "views.widgets.network_explorer",
    "map_winners": "views.widgets.winner_map",
    "explore_buckets": "views.widgets.bucket_explorer",
    "explore_inference": "views.widgets.inference_explorer",
    "log_box": "views.widgets.log_box",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(
            f"module 'collviz' has no attribute {name!r}", name=name, obj=import_module(__name__)
        )
    globals()[name] = value = getattr(import_module(f"collviz.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__


# In a notebook, importing collviz is enough to get %%ranks.
if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    __getattr__("load_ipython_extension")(_shell)
