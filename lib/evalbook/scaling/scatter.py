"""The noise between training runs, where each budget has one run: it shows only as a curve's scatter."""

import numpy as np
import pandas as pd

from evalbook.inference.gaps import with_intervals
from evalbook.inference.pairs import ITEMS

FEWEST = 4  # budgets; among fewer, a bend cannot be told from noise
HUMP = 10  # a rise and a fall are believed if they leave so many times less scatter than one trend


def at_least(variance: float, df: float, scatter: float, free: float) -> tuple[float, float]:
    """The larger of a known variance and a scatter, with Satterthwaite's degrees of freedom for the excess."""
    if not scatter > variance:
        return variance, df
    return scatter, scatter**2 / (variance**2 / df + (scatter - variance) ** 2 / free)


def _off_trend(values: np.ndarray, rising: bool) -> tuple[float, int]:
    """The sum of squares about the best monotone fit, and its degrees of freedom."""
    from scipy.optimize import isotonic_regression

    fit = isotonic_regression(values, increasing=rising)
    return float(np.square(values - fit.x).sum()), len(values) - len(fit.weights)


def scatter_of(gaps: np.ndarray) -> tuple[float, int]:
    """The variance of gaps, by rising budget, that no steady trend explains, and its degrees of freedom.

    The trend may have any shape, so that a steep crossover is not taken for noise.
    """
    squares, free = min(_off_trend(gaps, rising) for rising in (True, False))
    humps = (np.add(_off_trend(gaps[:at], True), _off_trend(gaps[at:], False)) for at in range(1, len(gaps)))
    if HUMP * (hump := min(map(tuple, humps)))[0] < squares:
        squares, free = hump
    # A monotone fit takes up about 1.5 degrees of freedom for each of its levels (Meyer and Woodroofe).
    return squares / max(len(gaps) - 1.5 * (len(gaps) - free), 1), max(free, 1)


def with_scatter(gaps: pd.DataFrame) -> pd.DataFrame:
    """One rival's gap rows by rising budget, with the noise of `runs` in the intervals of those without seeds."""
    single = (gaps["scope"] == ITEMS) & (gaps["fixed"] == 0)
    # Gaps on different sets of tasks would scatter for that reason alone.
    alike = gaps["gap"][gaps["tasks"] == gaps["tasks"].mode().max()].dropna()
    if len(alike) < FEWEST or not single.any():
        return gaps.assign(runs=0.0)
    scatter, before = scatter_of(alike.to_numpy()), gaps["stderr"] ** 2
    variance, df = np.transpose(
        [
            at_least(known, free, *scatter) if alone else (known, free)
            for alone, known, free in zip(single, before, gaps["df"], strict=True)
        ]
    )
    runs = np.sqrt(variance - before).fillna(0)
    return with_intervals(gaps.assign(stderr=np.sqrt(variance), df=df, runs=runs, fixed=gaps["fixed"] + runs))
