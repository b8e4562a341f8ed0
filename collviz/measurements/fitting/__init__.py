"""Calibrates a model of a cluster and its library on measured runs, and predicts other runs with it."""

from collviz.measurements.curves import median_error
from collviz.measurements.fitting.calibration import fit
from collviz.measurements.fitting.prediction import Forecast
from collviz.measurements.fitting.result import Fit, load_fit

__all__ = ["Fit", "Forecast", "fit", "load_fit", "median_error"]
