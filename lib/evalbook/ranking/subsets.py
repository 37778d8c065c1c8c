"""The trade-off between diversity and sensitivity, traced over subsets of a board's own tasks."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from evalbook import text
from evalbook.display import steady
from evalbook.figures import draw_on
from evalbook.ranking import plots
from evalbook.ranking.boards import Finding, as_board, ranks
from evalbook.ranking.concordance import diversity, imputed
from evalbook.ranking.fragility import sensitivity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUBSET, WHOLE, EQUAL, RANDOM = "subset of tasks", "all tasks", "all tasks alike", "random scores"


@dataclass(frozen=True, eq=False, repr=False)
class TradeOff(Finding):
    """Diversity against sensitivity (by tau; lower bounds) for subsets of the tasks, and for two reference boards."""

    table: pd.DataFrame
    """board, tasks, diversity, sensitivity, and the subset's task `names`."""
    kind: str
    seed: int

    def __str__(self) -> str:
        own = steady(self.table[self.table["board"].isin([SUBSET, WHOLE])])
        least, most = (own.loc[at] for at in (own["diversity"].idxmin(), own["diversity"].idxmax()))
        return (
            f"Over {text.count(len(own), 'set')} of these tasks, the sensitivity found is "
            f"{least['sensitivity']:.2f} where they agree most (diversity {least['diversity']:.2f}) and "
            f"{most['sensitivity']:.2f} where they agree least ({most['diversity']:.2f})."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw a point for each board."""
        return draw_on(ax, plots.trade_off, self.table, self.kind)


def _subsets(board: pd.DataFrame, count: int, generator: np.random.Generator) -> list[tuple[int, ...]]:
    """All subsets of a few tasks; of many, those around one task: the nearest to it, the furthest, and any."""
    size = board.shape[1]
    if 2**size - size - 2 <= count:
        return [chosen for n in range(2, size) for chosen in itertools.combinations(range(size), n)]
    places = ranks(imputed(board).T)
    found = set()
    for i in range(count):
        n, first = int(np.exp(generator.uniform(np.log(2), np.log(size)))), generator.integers(size)
        apart = ((places - places[first]) ** 2).sum(1)
        order = np.argsort((apart, -apart, generator.random(size))[i % 3], kind="stable")
        found.add(tuple(sorted([first, *order[order != first][: max(n, 2) - 1]])))
    return sorted(found, key=lambda chosen: (len(chosen), chosen))


def trade_off(
    board: pd.DataFrame, kind: Literal["cardinal", "ordinal"] = "cardinal", subsets: int = 24, seed: int = 0
) -> TradeOff:
    """Diversity and sensitivity for the board, for up to `subsets` sets of its tasks, and at the two ends.

    One end repeats a single task; the other shuffles each task's scores among the models.
    """
    board, generator = as_board(board, models=3, tasks=2), np.random.default_rng(seed)
    board = as_board(board.dropna() if kind == "cardinal" else board, models=3, tasks=2)
    filled, size = pd.DataFrame(imputed(board), board.index, board.columns), board.shape[1]
    shuffled = pd.DataFrame(generator.permuted(filled.to_numpy(), axis=0), board.index, board.columns)
    alike = as_board(filled.iloc[:, [0] * size])
    cases = [(WHOLE, board, filled), (EQUAL, alike, alike), (RANDOM, shuffled, shuffled)]
    cases += [
        (SUBSET, board.iloc[:, list(s)], filled.iloc[:, list(s)]) for s in _subsets(filled, subsets, generator)
    ]
    rows = [
        (
            name,
            whole.shape[1],
            diversity(whole),
            sensitivity(part, kind, prove=False, seed=seed, effort=0.25 if name == SUBSET else 1).value,
            tuple(part.columns) if name == SUBSET else (),
        )
        for name, part, whole in cases
        if part.notna().any(axis=1).sum() >= 2
    ]
    return TradeOff(
        pd.DataFrame(rows, columns=["board", "tasks", "diversity", "sensitivity", "names"]), kind, seed
    )
