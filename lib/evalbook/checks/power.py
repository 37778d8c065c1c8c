"""What gap a test can show, and how large a test a gap needs."""

import math

import pandas as pd

from evalbook.inference.intervals import quantile


def detectable(row: pd.Series) -> float:
    """The true gap that would show beyond noise four times in five."""
    return float((quantile(row["df"], 0.95) + quantile(row["df"], 0.6)) * row["stderr"])


def needed(row: pd.Series, margin: float = 0.0, least: float | None = None) -> float:
    """How many items (or tasks) would show a lead of the size seen, four times in five; NaN for no lead.

    The answer is `least` or more; by default, more than there are. It is infinite where the noise
    between seeds alone would hide the lead.
    """
    return size_for(row, row["gap"] - margin, least)


def size_for(row: pd.Series, lead: float, least: float | None = None) -> float:
    """As `needed`, for a true lead of any size."""
    if not (lead > 1e-9 and row["n"] > 0 and math.isfinite(row["stderr"])):
        return math.nan
    fixed, allowed = row.get("fixed", 0.0) ** 2, (lead / (1.96 + 0.8416)) ** 2
    if allowed <= fixed:
        return math.inf
    # The normal formula, plus two units for having to estimate the spread.
    size = max(least or row["n"] + 1, row["n"] * (row["stderr"] ** 2 - fixed) / (allowed - fixed) + 2)
    step = 10 ** max(math.floor(math.log10(size)) - 1, 0)
    return math.ceil(size / step) * step
