"""All that a film's script needs besides `collviz` itself. docs/films.md describes it. This needs manim."""

from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.views.film.boards import Board, race
from collviz.views.film.charts import Curves, bars, dot
from collviz.views.film.crowd import crowd
from collviz.views.film.experts import to_experts
from collviz.views.film.inference import layer_output
from collviz.views.film.motion import STAGE, eased, faded, morph, one_by_one
from collviz.views.film.review import contact_sheet, faults
from collviz.views.film.scene import Film
from collviz.views.film.script import Script, appearing
from collviz.views.film.shots import Drawing, Formula
from collviz.views.film.terms import Term, into_terms, lanes
from collviz.views.film.tiles import glide, in_turn, tile
from collviz.views.film.training import cap_sweep, training_step
from collviz.views.film.vectors import Vectors
from collviz.views.stills.picture import arrow
from collviz.views.storyboard.shapes import Box, Label, Line, Shape, moved, rank_colour

__all__ = [
    "STAGE",
    "Board",
    "Box",
    "Curves",
    "Drawing",
    "Film",
    "Formula",
    "Label",
    "Line",
    "Script",
    "Shape",
    "Term",
    "Vectors",
    "appearing",
    "arrow",
    "bars",
    "cap_sweep",
    "contact_sheet",
    "crowd",
    "dot",
    "eased",
    "faded",
    "faults",
    "format_bandwidth",
    "format_size",
    "format_time",
    "glide",
    "in_turn",
    "into_terms",
    "lanes",
    "layer_output",
    "morph",
    "moved",
    "one_by_one",
    "race",
    "rank_colour",
    "tile",
    "to_experts",
    "training_step",
]
