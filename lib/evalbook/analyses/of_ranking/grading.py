"""A model judge's scores, corrected by people's scores of some of the same items."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evalbook import ranking, scores, text
from evalbook.analyses.of_ranking.base import Part, scale
from evalbook.checks import Condition
from evalbook.errors import InputError, unknown
from evalbook.figures import Plot, rows_height
from evalbook.inference import Task, build_panel
from evalbook.inference.gaps import with_intervals
from evalbook.inference.pairs import ITEMS
from evalbook.ranking import plots
from evalbook.sections import Section, Table

if TYPE_CHECKING:
    from evalbook.ranking.judges import Corrected

AT_RANDOM = "The correction assumes that people labelled a random part of the items."


class Grading(Part):
    @cached_property
    def _scored_twice(self) -> tuple[list[tuple[Task, np.ndarray]], str] | None:
        """Each task under the judge's metric, with people's scores of the same items; and their unit."""
        if (names := self.study.spec.ranking.judged) is None:
            return None
        rows, head, panels = scores.clean(self.study.scores), self.study.headline, []
        for name in (names.judge, names.people):
            if name not in rows["metric"].cat.categories:
                raise unknown("metric in `ranking.judged`", name, rows["metric"].cat.categories)
            panels.append(
                build_panel(
                    scores.final(rows[(rows["metric"] == name) & rows["task"].isin(head.names)]), head.models
                )
            )
        people = {task.name: pd.DataFrame(task.values, columns=task.items) for task in panels[1].tasks}
        both = [
            (task, people[task.name].reindex(columns=task.items).to_numpy())
            for task in panels[0].tasks
            if task.name in people and task.values.size
        ]
        if not any(np.isfinite(task.values + labels).any() for task, labels in both):
            raise InputError(
                f"`ranking.judged`: no item has a score under both '{names.judge}' and '{names.people}'."
            )
        return both, panels[1].unit

    def _corrected(self, row: int, less: int | None = None) -> dict[str, "Corrected"]:
        """On each task with enough labels, a model's corrected mean, or its corrected gap over another."""
        found = {}
        for task, labels in self._scored_twice[0] if self._scored_twice else ():
            judge, people = (
                x[row] if less is None else task.sign * (x[row] - x[less]) for x in (task.values, labels)
            )
            cluster = (
                None if task.starts is None else np.searchsorted(task.starts, np.arange(len(judge)), "right")
            )
            if np.isfinite(judge + people).sum() >= 2:
                found[task.name] = ranking.corrected_mean(judge, people, cluster)
        return found

    def _averaged(self, found: dict[str, dict[str, "Corrected"]], unit: str) -> pd.DataFrame:
        """Each name's estimates averaged over tasks, as a gap table with the judge's and people's own means."""
        rows, head = {}, self.study.headline
        for name, each in found.items():
            present = np.isin(head.names, list(each))
            weights = pd.Series(head.wholes.weights_among(present), head.names)[list(each)].to_numpy()
            frame = pd.DataFrame(
                [vars(one) for one in each.values()],
                columns=["judge", "people", "estimate", "stderr", "df", "labelled"],
                dtype=float,
            )
            variance = (frame["stderr"] * weights) ** 2
            total = variance.sum(skipna=False, min_count=1)
            noise = {
                "stderr": np.sqrt(total) / (weights.sum() or 1),
                "df": total**2 / (variance**2 / frame["df"]).sum(min_count=1),
            }
            means = frame.mul(weights, axis=0).sum(min_count=1) / (weights.sum() or 1)
            rows[name] = {
                **means,
                **noise,
                "gap": means["estimate"],
                "centre": means["estimate"],
                "n": frame["labelled"].sum(),
                "tasks": head.wholes.count(present),
            }
        table = pd.DataFrame(rows.values(), list(rows)).assign(
            scope=ITEMS, of_tasks=len(head.wholes.names), unit=unit
        )
        return with_intervals(table)

    def _corrected_figure(self, table: pd.DataFrame, what: str, limit: int) -> Plot:
        shown = table.loc[self.top(table.index, limit)]
        draw = partial(
            plots.judged,
            table=shown,
            xlabel=f"corrected {what}, 95% interval; ×: the judge's own",
            colours=self.study.colours,
            stress=self.stress,
        )
        return Plot(draw, rows_height(len(shown)))

    def _judges_of_scores(self, both: list[tuple[Task, np.ndarray]], unit: str, limit: int) -> Section:
        judge, people = (
            np.concatenate([x.ravel() for x in side])
            for side in zip(*((t.values, labels) for t, labels in both), strict=True)
        )
        known = np.isfinite(judge + people)
        judge, people, (factor, words) = judge[known], people[known], scale(unit)
        if all(task.step for task, _ in both):
            title = (
                "The judge gives the same score as people on "
                f"{text.percent(np.isclose(judge, people).mean())} of the {len(judge):,} answers that both "
                "scored."
            )
        else:
            title = (
                f"On the {len(judge):,} answers that both scored, the judge is off people's score by "
                f"{text.number(np.abs(judge - people).mean() * factor)}{words} on average."
            )
        table = self._averaged(
            {name: self._corrected(i) for i, name in enumerate(self.study.headline.models)}, unit
        ).dropna(subset="gap")
        table = (
            (table[["judge", "people", "gap", "low", "high"]] * factor)
            .rename(columns={"gap": "corrected"})
            .assign(labelled=table["n"])
        )
        table = table.rename_axis("model").sort_values(
            "corrected", ascending=both[0][0].sign < 0, kind="stable", key=lambda x: x.round(9)
        )
        checks = self.reported("judges")
        figure = self._corrected_figure(table, f"score{words}", limit) if len(table) else None
        return Section(
            title,
            [" ".join([*(check.sentence for check in checks), AT_RANDOM])],
            figure,
            [Table(table, "Every model", folded=True)],
            checks,
        )

    def _corrected_conditions(self) -> list[Condition]:
        claim, head = self.study.claim, self.study.headline
        if claim is None or self._scored_twice is None:
            return []
        place, unit = head.models.get_loc, self._scored_twice[1]
        found = {rival: self._corrected(place(claim.model), place(rival)) for rival in claim.over}
        where, gaps = "once the judge is corrected by people's scores", self._averaged(found, unit)
        return [Condition("judge corrected by people", where, gaps, own_unit=unit != head.unit)]
