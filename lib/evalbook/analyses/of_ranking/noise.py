"""What noise alone leaves open: rank bounds, the pairwise picture, and the gap that can be detected."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from evalbook import text
from evalbook.analyses.base import section
from evalbook.analyses.of_ranking.base import Part, amount, scale
from evalbook.checks import (
    HOLDS,
    INCONCLUSIVE,
    NOT_TESTED,
    SAMPLED,
    Check,
    Condition,
    detectable,
    judge,
    needed,
    not_tested,
)
from evalbook.figures import Plot, rows_height
from evalbook.inference import Leaderboard, rank_panel
from evalbook.inference.pairs import NOWHERE, TASKS, TIE
from evalbook.ranking import plots
from evalbook.sections import Section, Table, missing

NO_NOISE = "Supply scores per item, `n`, `stderr` or more tasks"


def _who_could_be_first(board: Leaderboard) -> str:
    leaders, size = board.table.index[board.table["rank"] == 1], len(board.table)
    if size == 1:
        return f"{leaders[0]} is the only model."
    opening = (
        f"{leaders[0]} tops the table" if len(leaders) == 1 else f"{text.listing(leaders)} tie for the top"
    )
    if board.scope == NOWHERE:
        return f"{opening}, by scores that cannot show their noise."
    if len(board.contenders) == size:
        return (
            f"{opening}, {'and' if len(leaders) == size else 'but'} "
            f"{'either model' if size == 2 else f'any of the {size:,} models'} could be first."
        )
    if len(board.contenders) == len(leaders):
        return f"{opening}, and no other model could be first."
    rest = [name for name in board.contenders if name not in leaders]
    if len(rest) <= 3:
        return f"{opening}, but {text.listing(rest)} could also be first."
    return f"{opening}, but {len(board.contenders):,} of the {size:,} models could be first."


class Noise(Part):
    @cached_property
    def _bounds_check(self) -> Check:
        """Whether the lead survives the correction for every pair of models. It never fails: the headline would."""
        standing, name = self.study.standing, "joint rank bounds"
        claim, gaps = standing.claim, standing.gaps
        if claim is None or gaps is None or standing.check.status == NOT_TESTED:
            return not_tested(name, f"{NO_NOISE}.")
        settled = (gaps["low"] > claim.margin) & (gaps.index.isin(standing.beaten) | (claim.margin < 0))
        open_ = list(gaps.index[~settled])
        check = judge(claim, [Condition(name, "", gaps.loc[open_ or list(claim.over)])])[0]
        low, high = standing.board.table.loc[claim.model, ["rank_low", "rank_high"]].astype(int)
        place = f"{low}" if low == high else f"between {low} and {high}"
        opening = (
            f"Corrected for every pair of models, {claim.model} ranks {place} of {len(standing.board.table):,}"
        )
        if not open_ and standing.check.status == HOLDS:
            stands = "the claim against" if claim.margin < 0 else "its lead over"
            return replace(check, sentence=f"{opening}, and {stands} {text.listing(claim.over)} stands.")
        if standing.check.status == HOLDS:
            sentence = f"{opening}: that stricter test leaves its lead over {text.listing(open_)} open."
        elif len(standing.beaten) == len(claim.over):
            sentence = f"{opening}, but its lead is not shown to reach the claimed margin."
        elif standing.beaten:
            sentence = (
                f"{opening}, and is ahead of {len(standing.beaten):,} of its "
                f"{text.count(len(claim.over), 'rival')} beyond noise."
            )
        else:
            sentence = f"{opening}, and is ahead of no rival beyond noise."
        return replace(check, status=INCONCLUSIVE, sentence=sentence, brief="")

    def _standings(self, board: Leaderboard, limit: int) -> tuple[Plot, Table]:
        """A leaderboard's figure and table."""
        table, factor = board.table.copy(), 1 if board.unit in ("percent", "raw", "rating") else 100
        table[["score", "stderr", "low", "high"]] *= factor
        # A score between 1 and 100 may be a percentage or a grade, so it keeps the plain name.
        what = {"tasks won": "mean win rate (%)", "rating": "rating", "share": "score (%)"}.get(
            board.unit, "score"
        )
        shown = self.top(table.index, limit)
        draw = partial(
            plots.standings,
            scores=table.loc[shown].rename(columns={"score": "value"}),
            ranks=board.ranks().loc[shown],
            xlabel=f"{what}, 95% interval",
            colours=self.study.colours,
            stress=self.stress,
        )
        table = table[["rank", "rank_low", "rank_high", "score", "low", "high", "tasks", "n"]]
        table = table.drop(columns=[name for name in ("tasks", "n") if (table[name].fillna(0) <= 1).all()])
        table = table.rename(columns={"score": what, "rank_low": "best rank", "rank_high": "worst rank"})
        table["could be first"] = table.index.isin(board.contenders)
        return Plot(draw, rows_height(len(shown)), 2, 2), Table(
            table, "The leaderboard", limit=100, folded=len(table) > 10
        )

    @section
    def leaderboard(self, limit: int = 20) -> Section:
        """Scores and joint rank bounds on the claim's tasks; the figure has the best `limit` models."""
        board, panel = self.study.board, self.study.headline
        table, notes = board.table, []
        if board.scope == NOWHERE:
            notes.append(f"{NO_NOISE} to bound the ranks.")
        else:
            notes.append(f"The intervals cover {board.scope}.")
        if self.study.spec.claim.tasks:
            notes.insert(
                0,
                f"This is on the claim's {'task' if len(panel.tasks) == 1 else 'tasks'}, {text.listing(panel.names)}.",
            )
        if board.scope == TASKS and not panel.mixed and len(board.contenders) > 2:
            notes.append(
                f"The only evidence of noise is the spread over {text.count(len(panel.wholes.names), 'task')}; "
                "scores per item, `n` or `stderr` would show how the models stand on these tasks."
            )
        if ((table["rank_low"] == 1) & ~table.index.isin(board.contenders)).any():
            notes.append(
                "Asking only who is first takes a smaller correction than bounding every rank, so it rules "
                "out some models whose bounds reach 1."
            )
        if (short := (table["tasks"] < len(panel.tasks)).sum()) and not panel.mixed:
            notes.append(
                f"For {text.count(short, 'model')} with missing tasks, each such task's difficulty is taken "
                "from the other models."
            )
        if board.held_back:
            notes.append(
                "A model that skipped something is scored below any that beats it on all that they share; "
                f"that lowers {text.listing(board.held_back)}."
            )
        if thin := (~panel.placed).sum():
            notes.append(
                f"With under half of the tasks, {text.count(thin, 'model')} cannot be placed and "
                f"{'is' if thin == 1 else 'are'} listed last."
            )
        figure, shown = self._standings(board, limit)
        return Section(_who_could_be_first(board), [" ".join(notes)], figure, [shown])

    @section
    def all_tasks(self, limit: int = 20) -> Section:
        """The leaderboard over every task, where the claim is about some."""
        panel = self.study.panel
        if len(panel.tasks) == len(self.study.headline.tasks):
            return missing("The claim is about all tasks; name some in `claim.tasks` to see both leaderboards.")
        board = rank_panel(panel, seed=self.study.spec.seed, cache=self.study.cache)
        figure, shown = self._standings(board, limit)
        by_task = Table(
            panel.board.loc[board.table.index].iloc[:, :30], "Scores by task", limit=100, folded=True
        )
        note = (
            f"The intervals cover {board.scope}. The claim is not about these tasks, so this is a description."
        )
        return Section(
            f"Over all {len(panel.tasks):,} tasks, {_who_could_be_first(board)}",
            [note],
            figure,
            [shown, by_task],
        )

    @section
    def pairwise(self, limit: int = 12) -> Section:
        """Every gap among the best `limit` models."""
        board = self.study.board
        if len(board.table) < 3:
            return missing("Add a third model to see the gaps between all pairs.")
        shown, (factor, unit) = self.top(board.table.index, limit), scale(board.unit)
        gaps = board.gaps.loc[shown, shown] * factor
        beats = np.maximum(board.beats.loc[shown, shown], 0.3 * board.beats_alone.loc[shown, shown]).to_numpy(
            float
        )
        size = np.nanmedian(np.append(np.abs(gaps.to_numpy()[~np.eye(len(shown), dtype=bool)]), TIE))
        cells = gaps.map(lambda gap: text.number(round(gap, 9), min(text.decimals(size / 5), 4))).mask(
            np.eye(len(shown), dtype=bool), ""
        )
        labels = [f"{i}. {name}" for i, name in enumerate(shown, 1)]
        draw = partial(
            plots.grid,
            cells=cells.set_axis(labels).set_axis(range(1, len(shown) + 1), axis=1),
            tones=np.where(np.eye(len(shown)), np.nan, beats - beats.T),
            stress=labels[shown.index(self.stress)] if self.stress in shown else None,
            xlabel=f"lead of the row over the column{unit}",
        )
        pairs = math.comb(len(board.table), 2)
        title = f"None of the {pairs:,} pairs of models can be ordered once all of them are corrected for."
        if separated := int(board.beats.to_numpy().sum()):
            title = f"Of {pairs:,} pairs of models, {separated:,} can be ordered beyond noise."
        notes = []
        if board.scope == NOWHERE:
            title = "These scores cannot show which of their gaps are noise."
        else:
            if (alone := int(board.beats_alone.to_numpy().sum())) > separated:
                notes.append(
                    f"Taken one at a time, {alone:,} could be; the pale cells pass only that weaker test."
                )
            adjacent = int(np.diagonal(board.beats, 1).sum())
            notes.append(
                f"Of the {len(board.table) - 1:,} steps from one place to the next, {adjacent or 'none'} "
                f"{'is' if adjacent < 2 else 'are'} beyond noise."
            )
        if len(self.study.headline.tasks) > 1:
            scores = self.board.loc[board.table.index.intersection(self.board.index, sort=False)]
            leads = scores.iloc[0] - scores.iloc[1:]
            swept = (
                (leads > TIE).any(axis=1)
                & ~(leads < -TIE).any(axis=1)
                & (2 * leads.count(axis=1) >= leads.shape[1])
            ).sum()
            if swept:
                others = (
                    "every other model" if swept == len(leads) else f"{swept:,} of the {len(leads):,} others"
                )
                notes.append(
                    f"Noise aside, {scores.index[0]} matches or beats {others} on every task that they share."
                )
        return Section(title, [" ".join(notes)], Plot(draw, 0.7 + 0.27 * len(shown)))

    @section
    def resolution(self) -> Section:
        """The smallest gap that the benchmark can detect, and the size that the claimed gap needs."""
        standing = self.study.standing
        if standing.claim is None or standing.gaps is None:
            return missing("Add a second model to see what gap the benchmark can detect.")
        claim, gaps = standing.claim, standing.gaps
        gaps = gaps[
            gaps["stderr"].notna() & (gaps["scope"] != NOWHERE) & (2 * gaps["tasks"] >= gaps["of_tasks"])
        ]
        if gaps.empty:
            return missing(f"{NO_NOISE} to see what gap the benchmark can detect.")
        gaps = gaps.loc[gaps["gap"].round(10).sort_values(kind="stable").index]
        row = gaps.loc[standing.check.rival] if standing.check.rival in gaps.index else gaps.iloc[0]
        noun, (factor, unit) = SAMPLED.get(row["scope"], "item"), scale(row["unit"])
        size, least = needed(row, claim.margin, least=2), detectable(row)
        basis = f"With {text.count(row['n'], noun)}, this" if row["n"] > 0 else "This"
        title = f"{basis} benchmark can detect a gap of {amount(least, row['unit'])} between {claim.model} and {row.name}."
        if row["unit"] != "raw" and row["unit"] != "rating" and least * factor > 100:
            return Section(
                f"{basis} benchmark cannot reliably detect any gap between {claim.model} and {row.name}."
            )
        note = "That is the true gap that would show beyond noise four times in five. "
        if math.isfinite(size):
            beyond = " beyond the claimed margin" if claim.margin else ""
            note += (
                f"Showing the lead seen, {amount(row['gap'] - claim.margin, row['unit'])}{beyond}, as "
                f"reliably takes about {text.count(size, noun)}, if it is the true one."
            )
        elif math.isinf(size):
            note += "Showing the lead seen as reliably takes more seeds: their noise alone would hide it."
        elif row["gap"] - claim.margin <= TIE:
            note += (
                f"{claim.model} has no lead{' beyond the claimed margin' if claim.margin else ''} to confirm."
            )
        table = pd.DataFrame(
            [
                (
                    each["gap"] * factor,
                    detectable(each) * factor,
                    each["n"],
                    needed(each, claim.margin, least=2),
                )
                for _, each in gaps.head(100).iterrows()
            ],
            gaps.index[:100],
            ["gap", "detectable", f"{noun}s", f"{noun}s needed"],
        )
        lead = (row["gap"] - claim.margin) * factor
        draw = partial(
            plots.power,
            n=row["n"],
            detectable=least * factor,
            gap=lead,
            needed=size if math.isfinite(size) else math.nan,
            floor=least * factor * row.get("fixed", 0) / row["stderr"],
            noun=noun,
            unit=unit,
        )
        return Section(
            title,
            [note.strip()],
            Plot(draw, 2.4) if row["n"] > 0 else None,
            [Table(table, f"The closest rivals{unit}", folded=True)],
        )
