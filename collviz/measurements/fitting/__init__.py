"""Calibrates a model of a cluster and its library on measured runs, and predicts other runs with it."""

from collviz.measurements.fitting.calibration import fit
from collviz.measurements.fitting.fit_file import load_fit
from collviz.measurements.fitting.prediction import Forecast, median_error
from collviz.measurements.fitting.result import Fit

__all__ = ["Fit", "Forecast", "fit", "load_fit", "median_error"]
