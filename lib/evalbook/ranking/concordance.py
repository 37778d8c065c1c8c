"""How far a board's tasks agree on the order of the models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from evalbook import text
from evalbook.figures import draw_on
from evalbook.inference.kendall import kendall_matrix
from evalbook.ranking import plots
from evalbook.ranking.boards import Finding, as_board, complete_part, ranks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def imputed(board: pd.DataFrame) -> np.ndarray:
    """The board with each missing cell taken from the five most similar models."""
    if not board.isna().any(axis=None):
        return board.to_numpy()
    from sklearn.impute import KNNImputer

    return KNNImputer(n_neighbors=5).fit_transform(board.to_numpy())


def concordance(places: np.ndarray) -> float:
    """Kendall's W, corrected for ties, of tasks × models ranks. Tasks that order nothing agree."""
    centred = places - (places.shape[1] + 1) / 2
    total = len(places) * (centred**2).sum()
    return float((centred.sum(0) ** 2).sum() / total) if total else 1.0


def diversity(board: pd.DataFrame) -> float:
    """1 − Kendall's W over the tasks' rankings (Zhang and Hardt).

    It is 0 where every task gives the same order, and about 1 − 1/k for k unrelated tasks.
    """
    return 1 - concordance(ranks(imputed(as_board(board)).T))


def agreement(board: pd.DataFrame) -> float:
    """Kendall's tau-b between two tasks, on the models that have both, averaged over all pairs of tasks."""
    values = as_board(board, tasks=2).to_numpy()
    places = np.where(np.isnan(values), np.nan, ranks(np.nan_to_num(values, nan=np.nanmin(values) - 1).T).T)
    taus = kendall_matrix(places)[np.triu_indices(values.shape[1], 1)]
    return float(np.nanmean(taus)) if np.isfinite(taus).any() else np.nan


def normal_range(count: int, level: float) -> float:
    """The quantile of the range of `count` standard normal values."""
    z, low, high = np.linspace(-9, 9, 1801), 0.0, 20.0
    density = count * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * (z[1] - z[0])
    for _ in range(40):
        middle = (low + high) / 2
        below = density @ (special.ndtr(z + middle) - special.ndtr(z)) ** (count - 1)
        low, high = (middle, high) if below < level else (low, middle)
    return high


@dataclass(frozen=True, eq=False, repr=False)
class CriticalDifference(Finding):
    """Mean ranks over tasks, with the distance at which two of them differ beyond noise."""

    mean_ranks: pd.Series
    """Best first."""
    difference: float
    p_value: float
    """Of Friedman's test that all models are alike."""
    tasks: int
    level: float

    @property
    def groups(self) -> list[list[str]]:
        """The longest runs of models that cannot be told apart. The first holds the best model."""
        values = self.mean_ranks.to_numpy()
        reach = self.difference if self.p_value < 1 - self.level else np.inf
        ends = np.searchsorted(values, values + reach, side="right")
        starts = np.flatnonzero(np.diff(ends, prepend=0))
        return [list(self.mean_ranks.index[start : ends[start]]) for start in starts]

    @property
    def table(self) -> pd.DataFrame:
        return self.mean_ranks.to_frame().assign(
            **{"tied with the best": self.mean_ranks.index.isin(self.groups[0])}
        )

    def __str__(self) -> str:
        (best, *tied), size = self.groups[0], len(self.mean_ranks)
        opening = f"By mean rank over {text.count(self.tasks, 'task')}"
        if len(tied) == size - 1:
            return f"{opening}, no two of the {size:,} models can be told apart."
        if not tied:
            return f"{opening}, {best} is ahead of every other model beyond noise."
        return (
            f"{opening}, {best} is ahead of {size - 1 - len(tied):,} of {size - 1:,}, and not separable "
            f"from {text.listing(tied)}."
        )

    def plot(
        self, ax: "Axes | None" = None, limit: int = 20, palette: Mapping[str, str] | None = None
    ) -> "Axes":
        """Draw the diagram for the best `limit` models."""
        shown = self.mean_ranks.head(limit)
        return draw_on(ax, plots.critical_difference, shown, self.groups, self.difference, palette)


def critical_difference(board: pd.DataFrame, level: float = 0.95) -> CriticalDifference:
    """Friedman's test and Nemenyi's critical difference, on a part of the board with no missing cell."""
    board = as_board(complete_part(as_board(board, tasks=2)), tasks=2)
    (models, tasks), places = board.shape, ranks(board.to_numpy().T)
    statistic = tasks * (models - 1) * concordance(places) * bool(np.ptp(places))
    difference = normal_range(models, level) * np.sqrt(models * (models + 1) / (12 * tasks))
    mean_ranks = pd.Series(places.mean(0), board.index, name="mean rank").sort_values(kind="stable")
    return CriticalDifference(
        mean_ranks, float(difference), float(special.chdtrc(models - 1, statistic)), tasks, level
    )
