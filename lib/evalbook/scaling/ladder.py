"""The runs in a scores table as points on curves: a model's checkpoints, or a family's sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evalbook import scores as table
from evalbook import text
from evalbook.errors import InputError, unknown
from evalbook.inference import Panel, build_panel
from evalbook.scaling.families import families_of, size_in_name
from evalbook.scaling.options import ScalingOptions

NOUNS = {
    "train_size": "training examples",
    "flops": "FLOPs",
    "params": "parameters",
    "tokens": "tokens",
    "cost": "cost",
    "seconds": "seconds",
}
SAME = 0.02  # sizes within 2% of each other count as one


def short(x: float) -> str:
    """A budget as people write it: '1,448', '410M', '6.9B', '2.1e21'."""
    if not np.isfinite(x) or x < 99_999.5:
        return text.number(x)
    x = float(f"{x:.3g}")
    if x >= 1e15:
        return f"{x:.3g}".replace("+", "")
    power = int(np.log10(x) + 1e-9) // 3
    return f"{x / 1000**power:.3g}{' kMBT'[power]}"


def rough(x: float) -> float:
    """An estimated budget, to two digits."""
    return float(f"{x:.2g}")


def amount(x: float, resource: str) -> str:
    """'410M parameters', 'a cost of 0.03'."""
    return f"a cost of {short(x)}" if resource == "cost" else f"{short(x)} {NOUNS[resource]}"


def about(x: float, resource: str) -> str:
    """An estimated budget: 'about 410M parameters'."""
    return f"about {amount(rough(x), resource)}"


@dataclass(frozen=True, eq=False)
class Ladder:
    """Every run that has a budget. The panel has a row for each point, so any two can be compared in pairs."""

    resource: str
    points: pd.DataFrame
    """`curve`, `model` and `x`, indexed by the panel's row and in order of `x`."""
    panel: Panel
    notes: tuple[str, ...] = ()

    @cached_property
    def curves(self) -> dict[str, pd.Series]:
        """Each curve's budgets, rising, indexed by the panel's row."""
        return dict(list(self.points.groupby("curve")["x"]))

    @cached_property
    def comparable(self) -> dict[str, pd.Series]:
        """`curves` without the points that have under half of the tasks, which could decide nothing."""
        return dict(list(self.points[self.panel.placed.to_numpy()].groupby("curve")["x"]))

    @cached_property
    def curve_of(self) -> dict[str, str]:
        return dict(zip(self.points["model"], self.points["curve"], strict=True))

    @property
    def long(self) -> list[str]:
        """The curves that have more than one point."""
        return [name for name, x in self.curves.items() if len(x) > 1]


def _given(scores: pd.DataFrame, resource: str, options: ScalingOptions) -> tuple[pd.Series, list[str]]:
    """Each row's budget: from the study, else its column, else what follows from other columns or the name."""
    models, notes = scores["model"].cat.categories, []

    def by_model(values: Mapping[str, float | None]) -> pd.Series:
        each = np.array([values.get(model) for model in models], float)
        return pd.Series(each[scores["model"].array.codes], scores.index)

    x = scores[resource].astype(float) if resource in scores else by_model({})
    if options.resource == resource and options.budgets:
        if strangers := [name for name in options.budgets if name not in models]:
            raise unknown("model in `scaling.budgets`:", strangers[0], models)
        x = by_model(options.budgets).fillna(x)
    before = x.count()
    if resource == "flops" and {"params", "tokens"} <= set(scores) and not per_item(scores, "tokens"):
        x = x.fillna(6.0 * scores["params"].astype(float) * scores["tokens"])
        notes = ["FLOPs that were not given are taken as 6 × parameters × tokens."]
    if resource == options.resource == "params":
        x = x.fillna(by_model({model: size_in_name(model) for model in models}))
        notes = ["Parameter counts that were not given are read from the names."]
    return x, notes if x.count() > before else []


def per_item(scores: pd.DataFrame, column: str) -> bool:
    """Whether a column differs between the items of one run, as the tokens spent on an answer do."""
    if "item" not in scores or table.varies_by_run(scores, column):
        return False
    return bool(scores[column].groupby(table.codes(scores, ["model", "task"])[0]).nunique().gt(1).any())


def _run_columns(rows: pd.DataFrame, resource: str) -> list[str]:
    """The columns that tell a model's points apart."""
    if resource not in table.BUDGETS:
        # Time and money differ between the seeds of one run, so they name a point only as a last resort.
        if budgets := [name for name in table.BUDGETS if table.varies_by_run(rows, name)]:
            return budgets
        if pd.Index(table.codes(rows, [*table.KEY, "date"])[0]).is_unique:
            return []
    return [resource] if table.varies_by_run(rows, resource) else []


def build_ladder(
    scores: pd.DataFrame,
    resource: str,
    options: ScalingOptions,
    like: Panel,
    first: Sequence[str] = (),
    apart: Sequence[str] = (),
) -> Ladder | None:
    """The ladder of clean scores that have one metric a task; None if no run has this resource.

    `like` gives the tasks' directions and units. Where two members of a family have the same size, the one
    that comes earlier in `first` stays in it. With `apart`, every combination of those columns is a point,
    and they are added to `points`.
    """
    x, notes = _given(scores, resource, options)
    rows = scores.assign(**{resource: x})[x.notna() & scores["score"].notna()]
    if (rows[resource] < 0).any():
        raise InputError(f"'{resource}' is negative for {rows['model'][rows[resource] < 0].iloc[0]}.")
    if not (rows[resource] > 0).any():
        return None
    run = table.codes(rows, ["model", *(apart or _run_columns(rows, resource))])[0]
    kept = {name: (name, "first") for name in apart}
    points = (
        rows.groupby(run).agg(model=("model", "first"), x=(resource, "mean"), **kept).astype({"model": "str"})
    )
    points["x"] = [float(f"{value:.12g}") for value in points["x"]]  # a mean of equal values is not exact
    if (points["x"] == 0).any():
        notes.append("Runs with a budget of 0 have no place on a log scale and are left out.")
    if itemised := per_item(rows, resource):
        notes.append(f"`{resource}` differs between items, so a run's budget is its mean for one item.")
    points = points[points["x"] > 0]
    single = list(points["model"].drop_duplicates(keep="first" if apart else False))
    # What an answer cost is no size, so unless asked it does not join models whose names are merely alike.
    by_name = options.resource == resource or (resource in table.BUDGETS and not itemised)
    families = families_of(scores, options.families, single, by_name)
    points["curve"] = [families.get(model, model) for model in points["model"]]
    points["order"] = pd.Index(first).get_indexer(points["model"]) % (len(first) + 1)
    points = points.sort_values(["x", "order", "model"])
    if (clash := points.duplicated(["curve", "x", *apart]) & (points["curve"] != points["model"])).any():
        points.loc[clash, "curve"] = points["model"]
        notes.append(
            f"Shown apart, as their family has another of that size: {text.listing(points['model'][clash])}."
        )
    points = points.drop_duplicates(["curve", "x", *apart])
    place, names = points.index.get_indexer(run), pd.Index([str(i) for i in range(len(points))])
    rows = rows.assign(model=pd.Categorical.from_codes(place, names))[place >= 0].drop(columns=resource)
    panel = build_panel(table.final(rows), names, like)
    return Ladder(resource, points[["curve", "model", "x", *apart]].reset_index(drop=True), panel, tuple(notes))


def choose_ladder(
    scores: pd.DataFrame, options: ScalingOptions, like: Panel, first: Sequence[str] = ()
) -> Ladder | None:
    """The ladder of the stated resource; else the first resource that gives a curve, or any points at all."""
    if options.resource is not None:
        return build_ladder(scores, options.resource, options, like, first)
    if options.budgets:
        raise InputError("`scaling.budgets` needs `scaling.resource` to say what they count.")
    fallback = None
    for resource in NOUNS:
        if resource in scores or (resource == "flops" and {"params", "tokens"} <= set(scores)):
            ladder = build_ladder(scores, resource, options, like, first)
            if ladder is not None and ladder.long:
                return ladder
            fallback = fallback or ladder
    return fallback
