"""A straight line through some models' scores, and how far each lies from the line through the others."""

from typing import NamedTuple

import numpy as np


class Line(NamedTuple):
    slope: float
    intercept: float
    residual: np.ndarray
    miss: np.ndarray
    """Each y, less what the line through the other points predicts."""
    stderr: np.ndarray
    """Of `miss`, from the scatter of the other points, with three degrees of freedom fewer than points."""


def fit_line(x: np.ndarray, y: np.ndarray) -> Line:
    """Least squares. The fit without a point follows from the fit with it, by the point's leverage."""
    slope, intercept = np.polyfit(x, y, 1)
    residual = y - intercept - slope * x
    leverage = (1 + (x - x.mean()) ** 2 / x.var()) / len(x)
    free = np.maximum(1 - leverage, 1e-12)
    scatter = np.maximum(residual @ residual - residual**2 / free, 1e-18) / (len(x) - 3)
    return Line(float(slope), float(intercept), residual, residual / free, np.sqrt(scatter / free))
