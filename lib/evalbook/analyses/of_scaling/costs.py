"""What scores cost: the frontier, runs for the split of compute, and the times of evalbook's own runs."""

import pandas as pd

from evalbook.analyses.of_scaling import own
from evalbook.analyses.of_scaling.evidence import (
    budget_rows,
    claimed_model,
    final_scores,
    labelled,
    metric_of,
    tracks_along,
)
from evalbook.errors import Missing, unknown
from evalbook.scaling.joint import MIN_RUNS, SURE_RUNS
from evalbook.scaling.ladder import NOUNS, build_ladder, choose_ladder, per_item
from evalbook.scaling.scales import OPEN
from evalbook.scaling.tracks import Tracks
from evalbook.scaling.worth import on_frontier
from evalbook.study import Study


def _with_frontier(study: Study, tracks: Tracks, budgets: pd.Series) -> pd.DataFrame:
    table = tracks.points[["curve", "model", "x", "score"]].assign(x=budgets).dropna()
    table["on_frontier"] = on_frontier(table["x"], tracks.scale.sign * table["score"])
    return labelled(study, tracks, table.sort_values("x", kind="stable"), "score")


def frontier(study: Study, resource: str | None = None) -> pd.DataFrame:
    """A row for each run, the cheapest first: `curve`, `model`, `budget`, `score` and whether it is `on_frontier`.

    `resource` is by default `cost` where that is known, else what the curves run along.
    """
    if resource is not None and resource not in NOUNS:
        raise unknown("resource", resource, NOUNS)
    rows, settings = budget_rows(study), (study.spec.scaling, study.headline, list(study.colours))
    ladder = build_ladder(rows, resource or "cost", *settings) if resource or "cost" in rows else None
    if ladder is None and resource is None:
        ladder = choose_ladder(rows, *settings)
    if ladder is None or (tracks := tracks_along(study, ladder)).points["x"].nunique() < 2:
        raise Missing("Supply each model's `cost`, `seconds`, `params` or `flops` to see which are worth it.")
    return _with_frontier(study, tracks, tracks.points["x"])


def joint_runs(study: Study) -> pd.DataFrame:
    """A row for each run to fit the joint law to: the claimed model's family if that has nine runs, else all.

    Columns: `curve`, `model`, `params`, `tokens`, `loss`, `metric`, and a `group` for each model's checkpoints.
    """
    too_few = Missing(
        f"Supply `params` and `tokens` for {MIN_RUNS} or more runs to find the best split of compute."
    )
    rows, apart = budget_rows(study), ["params", "tokens"]
    if "tokens" not in rows or per_item(rows, "tokens"):
        raise too_few
    ladder = build_ladder(rows[rows["tokens"] > 0], "params", study.spec.scaling, study.headline, apart=apart)
    if ladder is None:
        raise too_few
    tracks = tracks_along(study, ladder)
    if tracks.scale.kind == OPEN:
        raise Missing("The joint law needs a loss or a bounded score.")
    family = tracks.points[tracks.points["curve"] == ladder.curve_of.get(claimed_model(study))]
    runs = family if len(family) >= SURE_RUNS else tracks.points
    if len(runs.drop_duplicates(apart)) < MIN_RUNS:
        raise too_few
    runs = runs.reset_index(drop=True)
    return runs[["curve", "model", *apart]].assign(
        loss=tracks.scale.error(runs["score"]),
        metric=metric_of(study, tracks),
        group=runs.groupby(["model", "params"]).ngroup(),
    )


def run_costs(study: Study) -> pd.DataFrame:
    """A row for each `model`, `task` and `train_size` that evalbook ran. The times differ from run to run.

    Columns: `fit_seconds`, `predict_seconds`, their sum `seconds`, `numbers_learned`, `hardware` and `full_size`.
    """
    costs = own.measure(study).costs.rename(columns={"learned": "numbers_learned"})
    if costs.empty:
        raise Missing("Let evalbook run the models (`tasks` and `models`) to record their CPU time and size.")
    costs["seconds"] = costs["fit_seconds"] + costs["predict_seconds"]
    how = dict.fromkeys(["fit_seconds", "predict_seconds", "seconds", "numbers_learned"], "mean")
    runs = costs.groupby(["model", "task", "train_size"], dropna=False, as_index=False)
    table = runs.agg(how | {"hardware": "first"})
    return table.assign(full_size=~table.duplicated(["model", "task"], keep="last"))


def timed_runs(study: Study) -> pd.DataFrame:
    """`frontier` of evalbook's own runs, with the CPU seconds to fit and predict as their `budget`."""
    costs = run_costs(study)
    costs["seconds"] = costs["seconds"].clip(lower=1e-4)
    ladder = build_ladder(budget_rows(study), "train_size", study.spec.scaling, study.headline)
    if ladder is not None and ladder.long:
        tracks = tracks_along(study, ladder)
        seconds = costs.groupby(["model", "train_size"])["seconds"].sum()
        budgets = tracks.points.join(seconds, on=["model", "x"])["seconds"]
    else:
        tracks = final_scores(study)
        budgets = tracks.points["model"].map(costs[costs["full_size"]].groupby("model")["seconds"].sum())
    if budgets.count() < 2:
        raise Missing("Run another model or size to see which is worth its time.")
    return _with_frontier(study, tracks, budgets).assign(resource="seconds")
