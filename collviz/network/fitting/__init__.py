"""Calibrates a model of a cluster and its library on measured runs, and predicts other runs with it."""

from collviz.network.fitting.calibration import fit
from collviz.network.fitting.fit_file import load_fit
from collviz.network.fitting.prediction import Forecast, median_error
from collviz.network.fitting.result import Fit

__all__ = ["Fit", "Forecast", "fit", "load_fit", "median_error"]
