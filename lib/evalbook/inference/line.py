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
    """Of `miss`, from the scatter of the other points, with two degrees of freedom fewer than those."""


def fit_line(
    x: np.ndarray, y: np.ndarray, used: np.ndarray | None = None, variance: np.ndarray | float = 1.0
) -> Line:
    """Least squares through the points `used`, each with its relative `variance`.

    The fit without a point follows from the fit with it, by the point's leverage.
    """
    used = np.ones(len(x), bool) if used is None else used
    weight, design = used / variance, np.column_stack([np.ones(len(x)), x - x[used].mean()])
    inverse = np.linalg.inv(design.T * weight @ design)
    level, slope = inverse @ design.T @ (weight * y)
    residual, of_line = y - design @ [level, slope], ((design @ inverse) * design).sum(1)
    free = np.maximum(1 - weight * of_line, 1e-12)
    squares = np.maximum(weight @ residual**2 - weight * residual**2 / free, 1e-18)
    stderr = np.sqrt(squares / (used.sum() - 2 - used) * (variance + of_line / free))
    return Line(float(slope), float(level - slope * x[used].mean()), residual, residual / free, stderr)


def robust_residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Residuals from the line that fits the closer half of the points best (least trimmed squares)."""
    starts = np.argsort(x, kind="stable")[np.linspace(0, len(x) - 1, min(len(x), 40)).round().astype(int)]
    a, b = starts[np.array(np.triu_indices(len(starts), 1))]
    a, b = a[x[a] != x[b]], b[x[a] != x[b]]
    residuals = y - y[a, None] - ((y[b] - y[a]) / (x[b] - x[a]))[:, None] * (x - x[a, None])
    return residuals[np.sort(residuals**2)[:, : len(x) // 2 + 2].sum(1).round(12).argmin()]
