"""The metrics that a study asks for, computed from the targets and predictions that were read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evalbook import scores
from evalbook.errors import InputError
from evalbook.inference import formulas, predictions
from evalbook.inference.formulas import Formula, scorers
from evalbook.scores import COMPUTED


def _constant(value: str, size: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(size, np.int8), [str(value)])


def _has(rows: pd.DataFrame, *names: str) -> bool:
    return any(name in rows and rows[name].notna().any() for name in names)


def _with_classes(rows: pd.DataFrame, positive: str) -> pd.DataFrame:
    """With the likeliest class as the prediction."""
    if each := [name for name in scores.of_classes(rows) if _has(rows, name)]:
        labels, chances = [name[len(scores.OF_CLASS) :] for name in each], rows[each].to_numpy()
    else:
        labels = [*{*rows["target"].dropna().unique()} - {positive}, positive]
        chances = np.column_stack([1 - rows["probability"], rows["probability"]])[:, -len(labels) :]
    codes = np.where(np.isnan(chances).any(1), -1, chances.argmax(1))
    return rows.assign(prediction=pd.Categorical.from_codes(codes, labels))


def _under(rows: pd.DataFrame, name: str, formula: Formula) -> pd.DataFrame | None:
    """One task's rows under another metric; None if they cannot give it."""
    default, positive = predictions.formula_of(predictions.formula_in(rows))
    probable = _has(rows, "probability", *scores.of_classes(rows))
    bounded = "probability" not in rows or not ((rows["probability"] < 0) | (rows["probability"] > 1)).any()
    takes = formula.takes
    if takes == "any":
        takes = default.takes if default and default.takes in ("numbers", "texts") else "classes"
    if (formula.probable and not probable) or (takes == "probabilities" and not bounded):
        return None
    if takes in ("numbers", "texts"):
        if not _has(rows, "prediction"):
            return None
        positive = predictions.TEXT if takes == "texts" != formula.takes else ""
    elif default and default.takes in ("numbers", "texts"):
        return None
    else:
        positive = predictions.positive_of(formula, rows["target"].dropna().unique(), positive.strip("*"))
        if not formula.probable and not _has(rows, "prediction"):
            if not probable or (not bounded and formula.takes != "any"):
                return None
            rows = _with_classes(rows, positive) if bounded else rows
    labels = {"metric": name, COMPUTED: predictions.computed_as(formula, positive)}
    rows = rows.drop(columns=["lower_is_better", "main", "weight"], errors="ignore")
    rows = rows.assign(**{column: _constant(label, len(rows)) for column, label in labels.items()})
    return (
        rows.assign(lower_is_better=False)
        if callable(formula.function) and scorers.is_scorer(formula.function)
        else rows
    )


def with_metrics(table: pd.DataFrame, wanted: Sequence[str], insist: bool = True) -> pd.DataFrame:
    """The table with those `wanted` metrics that it lacks and can give. They replace one that was only a default."""
    asked = {name: formula for name in wanted if (formula := formulas.find(name))}
    present = table["metric"].cat.categories
    if not {"item", "target"} <= set(table) or not asked or (len(present) == 1 and [*present] == [*asked]):
        return predictions.with_values(table)
    parts, made = [], set()
    for _, rows in table.groupby("task"):
        names = rows["metric"].unique()
        made |= (given := {name for name in asked if scores.called(name, names)})
        source = rows[rows["target"].notna() & rows["item"].notna()]
        source = source[source["metric"] == source["metric"].iloc[0]] if len(source) else source
        new = {
            name: found
            for name, formula in asked.items()
            if name not in given and len(source) and (found := _under(source, name, formula)) is not None
        }
        made |= set(new)
        replaced = new and not given and predictions.formula_in(rows) and len(source) == len(rows)
        parts += [*([] if replaced else [rows]), *new.values()]
    if insist and not made and _has(table, "prediction", COMPUTED):
        name, formula = next(iter(asked.items()))
        needs = "probabilities" if formula.probable else f"predicted {formula.takes}"
        raise InputError(f"{name} needs each item's target and {needs}, which these results lack.")
    joined = scores.join(parts)
    return predictions.with_values(joined.assign(metric=joined["metric"].cat.remove_unused_categories()))
