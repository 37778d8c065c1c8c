"""Diversity, sensitivity, and the smallest change of weights that dethrones the claimed model."""

from functools import cached_property, partial
from typing import Literal

import numpy as np
import pandas as pd

from evalbook import ranking, text
from evalbook.analyses.base import section
from evalbook.analyses.of_ranking.base import Part, paragraph
from evalbook.figures import Plot, rows_height
from evalbook.inference.pairs import over_tasks
from evalbook.ranking import plots
from evalbook.ranking.boards import Objective, complete_part
from evalbook.sections import Section, Table, missing

MAX_PROVEN = {"cardinal": 8, "ordinal": 24}  # models; a proof for more can take long, and waits to be asked for
MAX_TRACED = 200  # models; the trade-off of a larger board is traced among its best
_MEASURES: dict[Objective, str] = {"tau": "tau", "rank_change": "rank change"}


class Fragility(Part):
    @cached_property
    def _comparable(self) -> pd.DataFrame:
        """The board, best first, with tasks of different units standardised so that none outweighs the rest."""
        board = self.board
        if self.wide.mixed:
            board = (board - board.mean()) / board.std().where(lambda spread: spread > 0, 1)
        if self.wide is self.study.headline:
            return board.loc[self.study.board.table.index.intersection(board.index, sort=False)]
        return board.loc[
            (board - board.mean()).mean(axis=1).round(9).sort_values(ascending=False, kind="stable").index
        ]

    @section
    def task_weights(self, limit: int = 10) -> Section:
        """The least weight to move between tasks for each of the `limit` easiest rivals to draw level."""
        claim, board = self.study.standing.claim, self.board
        if claim is None or board.shape[1] < 2 or claim.model not in board.index:
            return missing("Add a second task, and a second model, to see how far the task weights can move.")
        # What the headline averages: the gaps or, where units differ, wins and losses.
        tasks = (self.wide.board * self.wide.signs).loc[board.index]
        by_task = over_tasks((tasks.loc[claim.model] - tasks).to_numpy(), self.wide.mixed)
        leads = pd.DataFrame(self.wide.wholes.means(by_task), board.index, board.columns)
        rivals = [
            name for name in claim.over if name in board.index and 2 * leads.loc[name].count() >= board.shape[1]
        ]
        if not rivals:
            return missing(
                f"No rival shares half of the tasks with {claim.model}; fill in more scores to vary the weights."
            )
        found = ranking.reweighting(-leads, claim.model, rivals, self.wide.wholes.by_name)
        notes = [self.beyond_claim]
        if found.weights is not None and found.before is not None and found.moved > 0:
            weights, onto = found.weights, found.table["onto"].iloc[0]
            places = text.decimals(100 * found.moved / 3)
            old, new = (text.number(100 * share, places) for share in (found.before[onto], weights[onto]))
            givers = weights.index[weights < found.before - 1e-12]
            notes.insert(
                0,
                f"Its weight would go from {old}% to {new}%, at the cost of {text.listing(givers)}.",
            )
        if found.weights is not None and (safe := np.isinf(found.table["moved"]).sum()):
            notes.append(f"No weighting helps {safe:,} of the {text.count(len(rivals), 'rival')}.")
        moved = 100 * found.table["moved"].head(limit)
        draw = partial(
            plots.bars,
            values=moved,
            xlabel=f"weight to move to draw level with {claim.model} (%)",
            colours=self.study.colours,
        )
        figure = Plot(draw, rows_height(len(moved))) if len(moved) > 1 and found.weights is not None else None
        table = Table(found.table, "Every rival", percent=["moved"], limit=100, folded=True)
        return Section(str(found), paragraph(*notes), figure, [table])

    def _sensitivity(
        self, board: pd.DataFrame, kind: Literal["cardinal", "ordinal"], top: list[str] | None, notes: list[str]
    ) -> Section:
        prove = self.study.spec.ranking.prove or len(board) <= MAX_PROVEN[kind]
        found = [
            ranking.sensitivity(
                board,
                kind,
                objective,
                top,
                prove,
                self.study.spec.seed,
                cache=self.study.cache,
                weights=self.wide.wholes.by_name,
            )
            for objective in _MEASURES
        ]
        sizes = [f"{each.size} by {name}" for each, name in zip(found, _MEASURES.values(), strict=True)]
        opening = f"{kind.capitalize()} sensitivity is {text.listing(sizes)}."
        if not found[0].story.endswith(found[1].story.partition(" moves ")[2]):
            opening += f" {found[1].story}"
        if not prove and not all(each.proven for each in found):
            notes = [*notes, "Set `ranking.prove` to search harder and try for a proof."]
        paragraphs = [opening, *paragraph(*notes, self.beyond_claim)]
        if not found[0].value:
            return Section(found[0].story, paragraphs)
        if kind == "cardinal":
            witness = pd.DataFrame(
                {name: each.witness for each, name in zip(found, _MEASURES.values(), strict=True)}
            )
            table = Table(witness, "The weights that do it", percent=list(witness), limit=60, folded=True)
        else:
            rows = [
                (name, model)
                for each, name in zip(found, _MEASURES.values(), strict=True)
                for model in each.witness
            ]
            table = Table(
                pd.DataFrame(rows, columns=["measure", "added model"]),
                "The models that do it",
                limit=60,
                folded=True,
            )
        draw = partial(plots.rank_shifts, table=found[0].table, colours=self.study.colours, stress=self.stress)
        return Section(
            found[0].story, paragraphs, Plot(draw, rows_height(min(14, len(found[0].table)))), [table]
        )

    @section
    def cardinal_sensitivity(self) -> Section:
        """The reweighting of tasks that moves the ranking by mean furthest."""
        board = complete_part(self._comparable)
        if len(board) < 3 or board.shape[1] < 2:
            return missing("Supply three models on two or more common tasks to measure cardinal sensitivity.")
        mixed = "The tasks differ in unit, so the mean is of standardised scores." if self.wide.mixed else ""
        return self._sensitivity(board, "cardinal", None, [self.part_note(board), mixed])

    @section
    def ordinal_sensitivity(self, top: int | None = None) -> Section:
        """The other models that move the `top` models' ranking by win rate furthest; by default the best fifth."""
        board = self._comparable
        size = top or max(len(board) // 5, min(3, len(board) - 1))
        if not 2 <= size < len(board) or board.shape[1] < 2:
            return missing("Supply three models on two or more tasks to measure ordinal sensitivity.")
        note = f"This ranks the best {size:,} of the {len(board):,} models by win rate among themselves, then adds others."
        return self._sensitivity(board, "ordinal", list(board.index[:size]), [note])

    @section
    def diversity(self, subsets: int = 24) -> Section:
        """How far the tasks disagree, and what that costs in sensitivity over `subsets` sets of them."""
        board = self._comparable
        if len(board) < 3 or board.shape[1] < 2:
            return missing("Supply three models on two or more tasks to measure their diversity.")
        value, tasks = ranking.diversity(self.board if not self.wide.mixed else board), board.shape[1]
        title = (
            f"The tasks' diversity is {value:.2f}, where 0 is full agreement and {tasks:,} unrelated tasks "
            f"would give {1 - 1 / tasks:.2f}."
        )
        notes = [self.beyond_claim]
        if gaps := int(board.isna().to_numpy().sum()):
            notes.append(
                f"Missing cells ({text.percent(gaps / board.size)}) are filled from the five most similar models."
            )
        kind: Literal["cardinal", "ordinal"] = "ordinal" if self.wide.mixed else "cardinal"
        part = (board if self.wide.mixed else complete_part(board)).head(MAX_TRACED).dropna(axis=1, how="all")
        if len(part) < 3 or part.shape[1] < 2:
            return Section(title, paragraph(*notes))
        found = ranking.trade_off(part, kind, subsets, self.study.spec.seed)
        if part.shape != board.shape:
            notes.append(
                f"The figure uses {text.count(len(part), 'model')} and {text.count(part.shape[1], 'task')}."
            )
        figure = Plot(partial(plots.trade_off, table=found.table.drop(columns="names"), kind=kind), 3.0)
        named = found.table.assign(names=found.table["names"].map(text.listing))
        table = Table(
            named, "Each set of tasks", limit=30, folded=True, places={"diversity": 2, "sensitivity": 2}
        )
        return Section(title, paragraph(str(found) if tasks > 2 else "", *notes), figure, [table])
