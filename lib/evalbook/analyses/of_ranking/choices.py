"""The claim under other aggregations, and without some tasks or items."""

from functools import partial

import numpy as np
import pandas as pd

from evalbook.analyses.base import section
from evalbook.analyses.of_ranking.base import Part, first_of, paragraph, sentences, who_leads
from evalbook.checks import FAILS, Condition
from evalbook.figures import Plot, rows_height
from evalbook.inference.omissions import merits_without_each, without_each_task
from evalbook.ranking import aggregation, plots
from evalbook.ranking.aggregation import IQM, MEAN, MEDIAN, NORMALISED, WIN_RATE
from evalbook.ranking.boards import complete_part, ranks
from evalbook.ranking.concordance import critical_difference
from evalbook.ranking.influence import fewest_in
from evalbook.sections import Section, Table, missing


class Choices(Part):
    def _aggregation_conditions(self) -> list[Condition]:
        claim, panel, found = self.study.claim, self.study.headline, []
        rules = aggregation.applicable(panel)
        if claim and (trimmed := [rule for rule in rules if rule in (MEDIAN, IQM)]):
            tables = aggregation.trimmed_gaps(panel, claim.model, claim.over, trimmed, self.study.spec.seed)
            found += [Condition(rule, f"by the {rule} over tasks", *tables[rule]) for rule in trimmed]
        for rule in rules:
            if claim and rule in (NORMALISED, WIN_RATE):
                gaps = aggregation.rescaled_gaps(panel, claim.model, claim.over, rule)
                found.append(Condition(rule, f"by {rule}", gaps, own_unit=True))
        return found

    @section
    def aggregations(self, limit: int = 12) -> Section:
        """The order, and the claim, under each way of averaging the tasks."""
        rules = aggregation.applicable(self.wide)
        if len(rules) < 2 or len(self.board) < 2:
            return missing("Add tasks in one unit, or more models, to compare ways of averaging over tasks.")
        values = aggregation.aggregated(self.wide)[rules]
        values = values[self.wide.placed[values.index]]
        if len(values) < 2:
            return missing(
                "Fewer than two models have half of the tasks; fill in more scores to compare averages."
            )
        places = values.round(9).rank(method="min", ascending=False).sort_values(rules, kind="stable")
        values[[rule for rule in rules if rule in (MEAN, MEDIAN, IQM)]] *= self.wide.signs[0]
        checks = self.reported("aggregations")
        notes = [self.outcome(checks, "other aggregations") if checks else "", self.beyond_claim]
        if self.wide.mixed:
            notes.append("The tasks differ in unit or direction, so their plain mean and median mean nothing.")
        tables = [Table(values.loc[places.index], "Scores under each aggregation", limit=100, folded=True)]
        tables += [sentences(checks, "The claim under each aggregation")] if checks else []
        return Section(
            who_leads(places, "aggregation"),
            paragraph(*notes),
            self.ranks_figure(places, limit),
            tables,
            checks,
        )

    def _omission_conditions(self) -> list[Condition]:
        claim, panel = self.study.claim, self.study.headline
        if claim is None or len(panel.tasks) < 2:
            return []
        return [
            Condition(f"without {task}", f"without {task}", gaps, shifts)
            for task, gaps, shifts in without_each_task(panel, claim.model, claim.over)
        ]

    @section
    def leave_one_task_out(self, limit: int = 12) -> Section:
        """Who leads, and whether the claim holds, with each task left out."""
        board = self.board[self.wide.placed[self.board.index]]
        if min(board.shape) < 2:
            return missing("Add a second task, and a second model, to leave each task out in turn.")
        places = pd.DataFrame(ranks(np.column_stack(merits_without_each(self.wide)).T).T, board.index)
        first = [first_of(column) for _, column in places.items()]
        table = pd.DataFrame(
            {
                "first": first[1:],
                "largest move": places.iloc[:, 1:].sub(places[0], axis=0).abs().max().to_numpy(),
            },
            board.columns.rename("left out"),
        )
        changed = table[table["first"] != first[0]]
        title = f"First place stays with {first[0]} whichever one task is left out."
        if len(changed):
            title = f"Leaving out {changed.index[0]} gives first place to {changed['first'].iloc[0]}"
            title += (
                f"; {len(changed):,} of the {len(table):,} tasks each change who is first."
                if len(changed) > 1
                else "; no other task changes who is first."
            )
        checks = [check for check in self.judged.get("omissions", []) if check.gap is not None and check.scope]
        notes = [self.outcome(checks, "cases") if checks else "", self.beyond_claim]
        if (failed := sum(check.status == FAILS for check in checks)) > 1:
            notes.append(f"That is the worst of {failed:,} cases that fail.")
        tables = [Table(table, "Each task left out", limit=60, folded=bool(checks) or len(table) > 10)]
        tables += [sentences(checks, "The claim without each task")] if checks else []
        return Section(
            title,
            paragraph(*notes),
            self.gaps_figure(checks, limit),
            tables,
            self.reported("omissions"),
        )

    @section
    def critical_difference(self, limit: int = 16) -> Section:
        """Mean ranks over tasks, and the models that they cannot tell apart."""
        board = complete_part(self.board)
        if len(board) < 3 or board.shape[1] < 2:
            return missing(
                "Supply three models on two or more common tasks to see a critical-difference diagram."
            )
        found = critical_difference(board)
        chance = "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.2g}"
        notes = [
            f"Friedman's test that all models are alike gives {chance}. The scope is new tasks like these.",
            self.beyond_claim,
            self.part_note(board),
        ]
        shown = found.mean_ranks.head(limit)
        draw = partial(
            plots.critical_difference,
            mean_ranks=shown,
            groups=found.groups,
            difference=found.difference,
            colours=self.study.colours,
        )
        table = Table(found.table, "Mean ranks", limit=100, folded=True)
        return Section(str(found), paragraph(*notes), Plot(draw, rows_height(len(shown))), [table])

    @section
    def fewest_items(self) -> Section:
        """The fewest items whose removal puts a rival ahead."""
        standing, panel = self.study.standing, self.study.headline
        if (
            standing.claim is None
            or standing.gaps is None
            or panel.mixed
            or not all(task.values.size for task in panel.tasks)
        ):
            return missing(
                "Supply two models' scores per item, in one unit, to find the items that the lead rests on."
            )
        rivals = standing.gaps["gap"].dropna().round(10).sort_values(kind="stable").index
        with_items = np.all([task.has_items | np.isnan(task.mean) for task in panel.tasks], axis=0)
        rivals = rivals[with_items[panel.models.get_indexer(rivals)]]
        if rivals.empty or not with_items[panel.models.get_loc(standing.claim.model)]:
            return missing(
                "Supply scores per item for the claimed model and a rival to find the items that the lead rests on."
            )
        found = fewest_in(panel, standing.claim.model, list(rivals))
        if not found.count:
            return Section(str(found))
        note = (
            "No smaller set would do." if found.exact else "The count is approximate, and a smaller set may do."
        )
        note += (
            " These items are picked against the lead, so this says how much it rests on, not that it is wrong."
        )
        return Section(
            str(found),
            [note],
            tables=[Table(found.table, "The items", folded=True, quotes=True)],
        )
