"""All that a film's script needs besides `collviz` itself. docs/exports.md describes it. This needs manim."""

from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.views.film.boards import Board, race
from collviz.views.film.charts import Curves, bars
from collviz.views.film.inference import layer_output
from collviz.views.film.scene import Film
from collviz.views.film.script import Script, appearing
from collviz.views.film.shots import Formula
from collviz.views.film.training import cap_sweep, training_step
from collviz.views.storyboard.shapes import Label

__all__ = [
    "Board",
    "Curves",
    "Film",
    "Formula",
    "Label",
    "Script",
    "appearing",
    "bars",
    "cap_sweep",
    "format_bandwidth",
    "format_size",
    "format_time",
    "layer_output",
    "race",
    "training_step",
]
