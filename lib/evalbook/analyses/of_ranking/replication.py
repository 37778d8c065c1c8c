"""The claim, and the whole ranking, on a fresh test set or under a second protocol."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from evalbook import ranking, scores, text
from evalbook.analyses.base import section
from evalbook.analyses.of_ranking.base import Part, scale, sentences
from evalbook.checks import Condition
from evalbook.errors import InputError, unknown
from evalbook.figures import Plot
from evalbook.inference import Panel, build_panel
from evalbook.inference.gaps import UNITS
from evalbook.inference.skipping import win_rates
from evalbook.inference.units import ceiling_of
from evalbook.ranking import plots
from evalbook.readers import read
from evalbook.sections import Section, Table, missing


class Replication(Part):
    def _from_files(self, name: str, paths: list[str]) -> Panel:
        study, head = self.study, self.study.headline
        rows = scores.clean(read([study.folder / path for path in paths], study.spec.read).scores)
        if len(head.tasks) == rows["task"].nunique() == 1:  # a fresh test set usually has a name of its own
            rows = rows.assign(task=head.names[0])
            if rows["metric"].nunique() == 1 and scores.DEFAULTS["metric"] in (
                rows["metric"].iloc[0],
                head.tasks[0].metric,
            ):
                rows = rows.assign(metric=head.tasks[0].metric)
        panel = study.panel_of(rows)
        if panel.board.notna().any(axis=1).sum() < min(2, len(head.models)):
            raise InputError(
                f"replication '{name}' shares no two models, on the same task and metric, with the results. "
                "Check their names."
            )
        return panel

    def _from_tasks(self, fresh: dict[str, str]) -> Panel:
        tasks = {task.name: task for task in self.study.panel.tasks}
        tasks |= {twin: tasks[kept] for twin, kept in self.study.panel.twins}
        for name in (*fresh, *fresh.values()):
            if name not in tasks:
                raise unknown("task in `ranking.fresh_tasks`", name, tasks)
        head, rows = self.study.headline, self.study.rows
        panel = build_panel(rows[rows["task"].isin(fresh.values())], head.models, head)
        found = {task.name: task for task in panel.tasks}
        return replace(
            panel,
            tasks=tuple(
                replace(found[fresh[task.name]], name=task.name).weighed_as(task)
                for task in head.tasks
                if fresh.get(task.name) in found
            ),
        )

    @cached_property
    def _replications(self) -> dict[str, Panel]:
        options = self.study.spec.ranking
        panels = {name: self._from_files(name, paths) for name, paths in options.replications.items()}
        if options.fresh_tasks and (panel := self._from_tasks(options.fresh_tasks)).tasks:
            panels[text.listing(options.fresh_tasks.values(), 3)] = panel
        for name, panel in panels.items():
            for task, original in zip(panel.tasks, self.study.headline.only(panel.names).tasks, strict=True):
                ceilings = original.ceiling, ceiling_of(original.known, task.mean)
                if ceilings == (1, 100) or (ceilings == (100, 1) and np.nanmin(original.mean) > 1):
                    raise InputError(
                        f"replication '{name}' gives task '{task.name}' in another unit than the results: "
                        "fractions beside percentages."
                    )
        return panels

    def _replication_conditions(self) -> list[Condition]:
        return [
            self.study.condition(f"replication {name}", panel, f"on {name}")
            for name, panel in self._replications.items()
        ]

    @section
    def replication(self) -> Section:
        """Scores and ranks on each replication against the original ones."""
        head = self.study.headline
        if not self._replications or len(head.models) < 2:
            return missing(
                "Name results on a fresh test set, or under a second protocol, in `ranking.replications` "
                "to see whether the ranking replicates."
            )
        factor, unit = (100, " points of mean win rate") if head.mixed else UNITS[head.unit]
        paragraphs, titles, tables, drawn = [], [], [], []
        for name, panel in self._replications.items():
            boards = [each.board * each.signs for each in (head.only(panel.names), panel)]
            boards = [win_rates(board) for board in boards] if head.mixed else boards
            weights = dict(zip(panel.names, panel.wholes.task_weights, strict=True))
            found = ranking.replication(
                boards[0], boards[1], probit=head.unit in ("share", "percent"), weights=weights
            )
            sign = 1 if head.mixed else head.signs[0]
            table = found.table.copy()
            table[["original", "fresh", "residual"]] *= sign * factor
            found = replace(found, table=table, drop=found.drop * sign)
            # The models' mean win rate is one half on every board, so it has no drop to tell of.
            titles.append(f"On {name}, {found.order + '.' if head.mixed else found.sentence(factor, unit)}")
            notes = titles[-1:] if len(titles) > 1 else []
            if np.isfinite(found.slope):
                off = (
                    table.loc[table["off"], "residual"]
                    .abs()
                    .round(9)
                    .sort_values(ascending=False, kind="stable")
                )
                scale_note = " on the probit scale" if found.probit else ""
                who = (
                    f"{text.listing(off.index)} {'is' if len(off) == 1 else 'are'}"
                    if len(off)
                    else "no model is"
                )
                notes.append(
                    f"The line through the models has slope {text.number(found.slope, 2)}{scale_note}, and "
                    f"{who} off it beyond the "
                    "scatter of the rest."
                )
                if self.stress in table.index and abs(residual := table.loc[self.stress, "residual"]) > 1e-9:
                    side = "above" if residual > 0 else "below"
                    notes.append(
                        f"{self.stress} is {text.number(float(f'{abs(residual):.2g}'))}{unit} {side} the line."
                    )
            if np.isfinite(found.agreement).all():
                before, after = (text.number(each, 3) for each in found.agreement)
                notes.append(f"Mean agreement (τ) between pairs of tasks goes from {before} to {after}.")
            paragraphs.append(" ".join(notes))
            tables.append(
                Table(table, f"Every model on {name}{'' if head.mixed else scale(head.unit)[1]}", folded=True)
            )
            drawn.append((name, table))
        if checks := self.reported("replications"):
            paragraphs.append(self.outcome(checks, "replications"))
            tables += [sentences(checks, "The claim on each replication")] if len(checks) > 1 else []
        draw = partial(plots.replications, found=drawn, colours=self.study.shown(4))
        return Section(
            titles[0], paragraphs, Plot(draw, 0.6 + 3.0 * -(-len(drawn) // 2), len(drawn), 2), tables, checks
        )
