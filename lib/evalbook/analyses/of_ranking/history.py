"""What dates show: a test set that was reused, and models that drift."""

from functools import cached_property, partial

import numpy as np
import pandas as pd

from evalbook.analyses.base import section
from evalbook.analyses.of_ranking.base import Part, amount, scale, sentences
from evalbook.checks import Condition
from evalbook.figures import Plot, intervals, rows_height
from evalbook.inference.pairs import NOWHERE
from evalbook.ranking import plots
from evalbook.ranking.changes import dated_runs, day, drift_of
from evalbook.ranking.reuse import first_dates, ladder_of
from evalbook.sections import Section, Table, missing

MAX_DATES = 40  # of a longer history, the latest are checked


class History(Part):
    @cached_property
    def _dated(self) -> pd.DataFrame:
        rows = self.study.rows
        if "date" not in rows:
            return rows.iloc[:0]
        return dated_runs(self.study.scores, rows[rows["task"].isin(self.study.headline.names)])

    @cached_property
    def _earlier_dates(self) -> list[pd.Timestamp]:
        """The dates on which the claim could be judged, and after which one of its models was measured again."""
        claim, rows = self.study.claim, self._dated
        if claim is None or rows.empty:
            return []
        runs = rows.loc[
            rows["model"].isin([claim.model, *claim.over]), ["model", "task", "date"]
        ].drop_duplicates()
        runs = runs.sort_values("date", kind="stable")
        again = runs.loc[runs.duplicated(["model", "task"]), "date"]
        return sorted({runs.loc[runs["date"] < date, "date"].max() for date in again.unique()})

    def _date_conditions(self) -> list[Condition]:
        found, rows = [], self.study.rows
        for date in self._earlier_dates[-MAX_DATES:]:
            # A model that has no date is taken to have stood still.
            known = pd.concat(
                [
                    self._dated[self._dated["date"] <= date],
                    rows[rows["date"].isna() & ~rows["model"].isin(self._dated["model"].unique())],
                ]
            )
            found.append(self.study.condition(f"as of {day(date)}", known, f"on the scores as of {day(date)}"))
        return found

    @section
    def drift(self, limit: int = 16) -> Section:
        """Each model's change between its dates, and the claim on every date."""
        if self._dated.empty or (found := drift_of(self._dated, self.study.headline)) is None:
            return missing(
                "Supply the same model's scores on several dates, with a `date` column, to see whether it drifts."
            )
        (factor, unit), notes = scale(found.unit), []
        if len(paired := found.table.dropna(subset="better")):
            row = paired.loc[(paired["better"] + paired["worse"]).idxmax()]
            notes.append(
                f"The most items moved for {row['model']} between {day(row['from'])} and {day(row['to'])}: "
                f"{row['better']:,.0f} got better and {row['worse']:,.0f} worse, of {row['n']:,.0f}."
            )
        table = found.table.copy()
        table[["change", "low", "high"]] *= factor
        tables = [Table(table, f"Every change{unit}", limit=60, folded=len(table) > 8)]
        if checks := [check for check in self.judged.get("dates", []) if check.gap is not None]:
            notes.append(self.outcome(checks, "earlier dates"))
            tables += [sentences(checks, "The claim on each earlier date")] if len(checks) > 1 else []
        if len(self._earlier_dates) > MAX_DATES:
            notes.append(f"Only the latest {MAX_DATES} dates are checked.")
        changes = found.changes(limit) * factor
        colours = {name: self.study.colours[name.rpartition(", to ")[0]] for name in changes.index}
        draw = partial(
            intervals,
            table=changes,
            xlabel=f"improvement on the date before{unit}, 95% interval",
            colours=colours,
            zero=0.0,
        )
        return Section(
            str(found), [" ".join(notes)], Plot(draw, rows_height(len(changes))), tables, self.reported("dates")
        )

    @section
    def reuse(self) -> Section:
        """Which records were real steps, and how much of the best score could be luck."""
        board, rows = self.study.board, self.study.scores
        dates = (
            first_dates(rows).reindex(board.table.index) if "date" in rows else pd.Series(dtype="datetime64[s]")
        )
        dated = dates.dropna().index
        if (
            dates.dt.floor("D").nunique() < 3
            or board.scope == NOWHERE
            or np.isfinite(board.stderrs.loc[dated, dated]).to_numpy().sum() <= len(dated)
        ):
            return missing(
                "Supply a `date` for three or more submissions, with scores per item, `n` or `stderr`, to "
                "see which records were real."
            )
        found = ladder_of(board, dates, self.study.spec.ranking.tries)
        factor, unit = scale(board.unit)
        note = ""
        if np.isfinite(found.luck):
            note = (
                f"If all {found.tries:,} tries were equally good, picking the best would add about "
                f"{amount(found.luck, board.unit)} by luck alone"
            )
            note += (
                f"; the top model is {amount(board.gaps.iloc[0, 1], board.unit)} ahead of the next."
                if board.gaps.iloc[0, 1] > 0
                else "."
            )
            if self.study.spec.ranking.tries is None:
                note += " Tries that were never published are not counted; give their total as `ranking.tries`."
        note = f"{note} Each model's first date is taken as the day on which it was submitted.".strip()
        table = found.table.copy()
        table[["score", "gain", "stderr"]] *= factor
        draw = partial(
            plots.ladder,
            table=table,
            ylabel="mean win rate (%)" if board.unit == "tasks won" else f"score{unit}",
        )
        return Section(
            str(found),
            [note],
            Plot(draw, 2.8),
            [Table(table[table["record"]], f"The records{unit}", limit=60, folded=True)],
        )
