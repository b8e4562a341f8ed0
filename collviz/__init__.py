"""Write a collective algorithm once; prove it, run it on real processes, watch it and cost it.

The names listed here are the public interface. Each is loaded on first use, so importing is instant.
"""

import sys
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "algorithm": "schedule.algorithm",
    "AlgorithmError": "schedule.errors",
    "CollvizError": "schedule.errors",
    "InputError": "schedule.errors",
    "RunError": "schedule.errors",
    "Unsupported": "schedule.errors",
    "catalogue": "algorithms.lookup",
    "check": "algorithms.checking",
    "get_algorithm": "algorithms.lookup",
    "scorecard": "algorithms.scorecard",
    "mpich_choice": "algorithms.selection",
    "paper_choice": "algorithms.selection",
    "Cluster": "network.cluster",
    "Link": "network.link",
    "get_network": "network.presets",
    "networks": "network.presets",
    "simulate": "network.simulation",
    "estimate": "network.estimates",
    "incast": "network.incast",
    "read_logs": "network.logs",
    "sample_log": "network.logs",
    "fit": "network.fitting",
    "load_fit": "network.fitting",
    "World": "runtime.world",
    "bench": "runtime.bench",
    "load_ipython_extension": "runtime.magic",
    "buckets": "training.packing",
    "toy_model": "training.shapes",
    "profile": "training.profiling",
    "tune": "training.tuning",
    "compare": "training.comparison",
    "ddp_hook": "training.hook",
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
