"""pass@K and pass^K as metrics of a scores table, from each item's tally of trials."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from evalbook import scores
from evalbook.errors import InputError
from evalbook.inference.trials import all_pass, pass_at

ESTIMATORS = {"@": pass_at, "^": all_pass}
_PER_TRY = ("cost", "seconds")
_OF_ONE_TRIAL = ("repeat", "prediction", "probability", *scores.FLAGS)


def tries_in(metric: str) -> tuple[str, int] | None:
    """('@', 5) for 'pass@5' and ('^', 3) for 'pass^3'; None for any other metric."""
    found = re.fullmatch(r"pass\s*([@^])\s*([1-9]\d{0,3})", metric.strip().lower())
    return (found[1], int(found[2])) if found else None


def trial_rows(table: pd.DataFrame, column: str = "repeat") -> pd.DataFrame:
    """The rows that are one trial of an item, where any model's trials are numbered. Repeats of folds are no trials."""
    if not {"item", column} <= set(table):
        return table.iloc[:0]
    rows = table[table["item"].notna() & (table["fold"].isna() if "fold" in table else True)]
    return rows[rows[column].notna().groupby(scores.codes(rows, ["task", "metric"])[0]).transform("any")]


def passed_or_failed(rows: pd.DataFrame) -> pd.DataFrame:
    """Those rows, of one metric a task, whose task scores a failure as 0, and a pass as 1 or as 100."""

    def fits(task: str, own: pd.DataFrame) -> bool:
        lower = scores.direction(task, own["metric"].iloc[0], own.get("lower_is_better"))
        return not lower and set(own["score"].dropna().unique()) - {0} in ({1}, {100}, set())

    return rows[rows["task"].isin([task for task, own in rows.groupby("task") if fits(str(task), own)])]


def tallies(rows: pd.DataFrame, column: str = "repeat") -> pd.DataFrame:
    """One of the rows for each item of each run, with how many `trials` were scored, `passed` and `unscored`.

    Its `score` is that of a pass, and its `cost` and `seconds` are those of one try.
    """
    repeated = scores.distinct(rows, scores.KEY) < len(rows)  # else dates and costs tell no runs apart
    apart = [*scores.BUDGETS, *(("date", *_PER_TRY) if repeated else ())]
    key = [
        *(name for name in scores.KEY if name != column),
        *(n for n in apart if scores.varies_by_run(rows, n)),
    ]
    _, first, item = np.unique(scores.codes(rows, key)[0], return_index=True, return_inverse=True)
    score, best = rows["score"], rows.groupby("task")["score"].transform("max")
    counted = {"trials": score.notna(), "passed": score > 0, "unscored": score.isna()}
    return (
        rows.iloc[first]
        .drop(columns=[column, *_OF_ONE_TRIAL], errors="ignore")
        .assign(
            score=best.where(best > 0, 1).to_numpy()[first],
            **{name: np.bincount(item, each, len(first)) for name, each in counted.items()},
            **{name: rows[name].groupby(item).mean().to_numpy() for name in _PER_TRY if name in rows},
        )
    )


def _trials_for(table: pd.DataFrame, name: str, prefer: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """The trials that a metric is to be estimated from, and the column that numbers them."""
    for column in ("repeat", "seed"):  # a harness may call its trials seeds
        if len(rows := trial_rows(table, column)) and rows[column].nunique() > 1:
            break
    else:
        raise InputError(
            f"{name} is estimated from several trials of each item, and these results have none. "
            "Supply a row for each trial, with `item` and `repeat` columns."
        )
    rows = scores.main_metric(rows, prefer)
    if (fitting := passed_or_failed(rows)).empty:
        raise InputError(
            f"{name} needs trials that pass (1) or fail (0), which those of '{rows['metric'].iloc[0]}' do not. "
            f"If another metric says so, name it second: `metric: [{name}, passed]`."
        )
    return fitting, column


def with_passes(table: pd.DataFrame, wanted: Sequence[str]) -> pd.DataFrame:
    """The table with a row an item for each pass@K or pass^K in `wanted` that it lacks. The trials stay.

    An item with fewer than K scored trials is unscored. Another name in `wanted` says which metric the trials have.
    """
    asked = {name: found for name in wanted if (found := tries_in(name))}
    if not asked:
        return table
    table = scores.as_scores(table)
    known = list(table["metric"].cat.categories)
    if not (absent := [name for name in asked if not scores.called(name, known)]):
        return table
    prefer = [name for name in wanted if name not in asked and scores.called(name, known)]
    rows, column = _trials_for(table, absent[0], prefer)
    counts, parts = tallies(rows, column), []
    for name in absent:
        kind, k = asked[name]
        if (most := int(counts["trials"].max())) < k:
            raise InputError(f"{name} needs {k} scored trials of an item, and none has more than {most}.")
        chance = ESTIMATORS[kind](counts["trials"], counts["passed"], k)
        spent = {each: k * counts[each] for each in _PER_TRY if each in counts}
        own = counts.assign(metric=name, score=counts["score"] * chance, main=False, **spent)
        parts.append(own.drop(columns=["trials", "passed", "unscored"]))
    # A metric that was asked for only as a check must not become the headline.
    return scores.join([table.assign(main=table.index.isin(scores.main_metric(table).index)), *parts])
