"""A test set that was used again and again: which records were real steps, and what luck alone would give."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from evalbook import text
from evalbook.errors import InputError
from evalbook.figures import draw_on
from evalbook.inference import Leaderboard, build_panel, rank_panel
from evalbook.inference.pairs import TIE
from evalbook.ranking import plots
from evalbook.ranking.boards import Finding
from evalbook.scores import as_scores, headline

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Ladder(Finding):
    """Submissions in order of date, judged by the Ladder rule of Blum and Hardt."""

    table: pd.DataFrame
    """date, score, whether it was a `record` and a real `step`, and its `gain` on the last step with the `stderr`."""
    luck: float
    """How far the best of `tries` equally good models would be expected to score above their true level."""
    tries: int

    @property
    def kinds(self) -> np.ndarray:
        """What each submission was, in words."""
        return np.select(
            [self.table["step"], self.table["record"]], ["real step", "record within noise"], "no record"
        )

    def __str__(self) -> str:
        records, steps = (int(self.table[name].iloc[1:].sum()) for name in ("record", "step"))
        opening = f"Of {text.count(len(self.table) - 1, 'submission')} after the first"
        if not records:
            return f"{opening}, none set a record."
        real = "was a real step" if steps == 1 else "were real steps"
        return f"{opening}, {records:,} set a record, and {steps:,} {real} by the Ladder rule."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the scores by date, with the ladder."""
        return draw_on(ax, plots.ladder, self.table.assign(kind=self.kinds))


def expected_best(tries: int) -> float:
    """The mean of the largest of `tries` standard normal values."""
    z = np.linspace(-9, 9, 3601)
    return float((z[1:] + z[:-1]) / 2 @ np.diff(np.exp(tries * special.log_ndtr(z))))


def ladder_of(board: Leaderboard, dates: pd.Series, tries: int | None = None) -> Ladder:
    """`ladder` for a leaderboard and each model's date. Of one date's submissions, the best counts as first."""
    dates = dates.reindex(board.table.index).dropna().sort_values(kind="stable")
    if dates.nunique() < 2:
        raise InputError("a history needs models with two or more different dates.")
    gaps, stderrs = (square.loc[dates.index, dates.index].to_numpy() for square in (board.gaps, board.stderrs))
    if np.isnan(stderrs[~np.eye(len(dates), dtype=bool)]).all():
        raise InputError("the Ladder rule needs scores per item, `n`, `stderr` or several tasks.")
    rows, record, step = [(True, True, np.nan, np.nan)], 0, 0
    for i in range(1, len(dates)):
        is_record = gaps[i, record] > TIE
        is_step = gaps[i, step] > stderrs[i, step]  # a record within noise does not raise the bar
        rows.append((is_record, is_step, gaps[i, step], stderrs[i, step]))
        record, step = i if is_record else record, i if is_step else step
    table = pd.DataFrame(rows, dates.index, ["record", "step", "gain", "stderr"])
    table = pd.concat([dates.rename("date"), board.table["score"][dates.index], table], axis=1)
    # Noise that all models share cannot be picked from. A model's own part is half the variance of a gap.
    nearest = board.stderrs.iloc[0, 1:].dropna().head(10)
    tries = tries or len(board.table)
    return Ladder(table, expected_best(tries) * float(nearest.median()) / np.sqrt(2), tries)


def first_dates(scores: pd.DataFrame) -> pd.Series:
    """When each model first appears in a scores table."""
    if "date" not in scores:
        raise InputError("a history needs a 'date' column.")
    dates = scores["date"].groupby(scores["model"]).min()
    return dates.set_axis(dates.index.astype("str"))


def ladder(scores: pd.DataFrame, tries: int | None = None) -> Ladder:
    """Replay a dated scores table. A submission is a real step if it beats the last step by over a standard error.

    `tries` is how many models were tried on this test set, if more than the table has.
    """
    return ladder_of(rank_panel(build_panel(headline(scores))), first_dates(as_scores(scores)), tries)
