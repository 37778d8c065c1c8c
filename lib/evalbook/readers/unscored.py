"""`unscored: wrong`: an answer that errored or timed out is a failure."""

import numpy as np
import pandas as pd

from evalbook import metrics, scores, text
from evalbook.readers.source import READ_AS, WARNING, Note


def _worst(task: str, metric: str, rows: pd.DataFrame) -> float:
    """What a wrong answer scores; NaN where nothing says, as for a loss."""
    known, seen = metrics.of(task, metric), rows["score"].dropna()
    right_or_wrong = seen.isin([0, 1]).all()
    if scores.direction(task, metric, rows.get("lower_is_better")):
        return 1.0 if right_or_wrong else np.nan
    from_zero = known is None or known.name == metrics.UNNAMED or (known.low == 0 and known.kind != "function")
    return 0.0 if right_or_wrong or (from_zero and seen.min() >= 0) else np.nan


def as_wrong(table: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """The table with each unscored item at its metric's worst. A metric that a model never has stays unscored."""
    if "item" not in table or not table["score"].hasnans:
        return table
    table = table.reset_index(drop=True)
    measured = table["score"].notna().groupby(scores.codes(table, ["model", "metric"])[0]).transform("any")
    blank, score = table["score"].isna() & table["item"].notna() & measured, table["score"].copy()
    unknown = set[str]()
    for (task, metric), rows in table[table["item"].notna()].groupby(["task", "metric"]):
        known, holes = metrics.find(str(metric)), rows.index[blank[rows.index]]
        if len(holes) and not (known and known.kind == "cost"):
            score[holes] = worst = _worst(str(task), str(metric), rows)
            unknown |= {str(metric)} if np.isnan(worst) else set()
    if filled := score.count() - table["score"].count():
        notes.append(Note(READ_AS, "", f"Counted as wrong: {text.count(filled, 'unscored answer')}."))
    if unknown:
        why = (
            f"No score of {text.listing(sorted(unknown))} means 'wrong', so its unscored answers are left out."
        )
        notes.append(Note(WARNING, "", why))
    return table.assign(score=score)
