"""What a score costs, and what a lead is worth in the field's time."""

import numpy as np
import pandas as pd

from evalbook.display import steady
from evalbook.inference.intervals import quantile

DAYS_A_MONTH = 365.25 / 12


def on_frontier(cost: pd.Series, merit: pd.Series) -> pd.Series:
    """Whether each row is unbeaten: no other is at least as good and as cheap, and better in one of the two."""
    merit = steady(merit)
    best_at = merit.groupby(cost).max()
    best_below = best_at.cummax().shift(fill_value=-np.inf)
    return (merit == cost.map(best_at)) & (merit > cost.map(best_below))


def record_pace(dates: pd.Series, log_error: pd.Series) -> tuple[pd.Series, float, float]:
    """Which models set a record, the monthly fall of the record's log error, and the factor of its 95% interval.

    The pace runs from the first date to the last, so a spell without a record counts. Each record builds on the
    one before, so the steps between them are the independent units; a line through the records would be far too
    sure of itself. The two numbers are NaN with records on under three dates.
    """
    records = on_frontier(dates, -log_error)
    if (steps := dates[records].nunique() - 1) < 2:
        return records, np.nan, np.nan
    best = log_error.groupby(dates).min().cummin()
    best = best[best.index.isin([*dates[records], dates.max()])]
    falls, months = -np.diff(best), np.diff(best.index) / np.timedelta64(1, "D") / DAYS_A_MONTH
    pace = falls.sum() / months.sum()
    relative_error = np.sqrt(np.sum((falls - pace * months) ** 2) * steps / (steps - 1)) / falls.sum()
    return records, float(pace), float(np.exp(quantile(steps - 1, 0.95) * relative_error))


def in_months(lead: float, half: float, pace: float, factor: float) -> tuple[float, float, float]:
    """A lead ± `half` over a pace known to within `factor`, with the widest bounds that the two intervals allow."""
    corners = np.outer([lead - half, lead + half], [factor / pace, 1 / factor / pace])
    return lead / pace, float(corners.min()), float(corners.max())
