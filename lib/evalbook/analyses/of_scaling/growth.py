"""The curves as measured, and how fast they improve."""

import numpy as np
import pandas as pd

from evalbook.analyses.of_scaling import own
from evalbook.analyses.of_scaling.evidence import (
    claimed_curve,
    colours,
    labelled,
    ladder_of,
    metric_of,
    rival_curves,
    tracks_of,
)
from evalbook.display import steady
from evalbook.errors import Missing
from evalbook.scaling.scales import OPEN
from evalbook.scaling.tracks import Tracks
from evalbook.study import Study

MAX_RIVALS = 50
SUBSETS = (
    "Below full size, each point is a mean over several subsets of one training set. Every model gets the same "
    "ones, and `evalbook splits` exports them."
)


def _in_order(study: Study, tracks: Tracks) -> list[str]:
    """The curves that have several points, the claimed one first."""
    return [name for name in dict.fromkeys([*colours(study), *tracks.curves]) if name in tracks.curves]


def curves(study: Study, task: str | None = None) -> pd.DataFrame:
    """A row for each run, on one `task` or on the mean of those that the runs share.

    Columns: `curve`, `model`, `budget`, `score`, `low`, `high`, `metric`, `resource` and `unit`.
    """
    tracks = tracks_of(study, task)
    long = [tracks.curves[name] for name in _in_order(study, tracks)]
    lone = tracks.points[~tracks.points["curve"].isin(list(tracks.curves))]
    return labelled(study, tracks, pd.concat([*long, lone]), "score", "low", "high")


def curve_notes(study: Study) -> list[str]:
    """Sentences on where the points came from, and on runs that were left out."""
    measured = own.measure(study)
    return [*([SUBSETS] if measured.scores else []), *ladder_of(study).notes, *measured.notes]


def _slope(tracks: Tracks, name: str) -> dict[str, object]:
    """A curve's slope over its whole range, and what that means for each doubling of the budget."""
    slope = steady(tracks.slope({name: 1}, tuple(tracks.curves[name]["x"].iloc[[0, -1]])))
    is_open = tracks.scale.kind == OPEN
    change, *ends = -tracks.scale.sign * np.log(2) * slope if is_open else 100 * (2**slope - 1)
    doubling = {"doubling": change, "doubling_low": min(ends), "doubling_high": max(ends)}
    return {**slope, **doubling, "doubling_unit": "" if is_open else "%", "of": tracks.scale.kind}


def slopes(study: Study, task: str | None = None) -> pd.DataFrame:
    """A row for each shown curve: the `slope` of log error on log budget, with `low` and `high`. Lower is better.

    `doubling` is the change for each doubling of the budget, and `of` names what changes, such as 'error'.
    """
    tracks = tracks_of(study, task)
    names = _in_order(study, tracks)[: len(colours(study))]
    return pd.DataFrame([{"curve": name, **_slope(tracks, name)} for name in names])


def slope_gaps(study: Study, task: str | None = None) -> pd.DataFrame:
    """A row for each other curve: the claimed one's slope less its own, over the range that the two share.

    Columns: `other`, `from_budget`, `to_budget`, `its_slope`, `difference`, `low`, `high` and `metric`.
    """
    tracks, name, rows = tracks_of(study, task), claimed_curve(study), []
    for other in dict.fromkeys([*colours(study), *list(rival_curves(study))[:MAX_RIVALS]]):
        if other != name and (span := tracks.overlap([name, other])):
            difference = steady(tracks.slope({name: 1, other: -1}, span))
            rows.append((other, *span, tracks.slope({other: 1}, span)["slope"], *difference))
    if not rows:
        raise Missing("Supply the claimed model and another over the same range of budgets to compare slopes.")
    columns = ["other", "from_budget", "to_budget", "its_slope", "difference", "low", "high"]
    return pd.DataFrame(rows, columns=columns).assign(metric=metric_of(study, tracks))


def task_slopes(study: Study) -> pd.DataFrame:
    """A row for each `task`, the fastest to improve first: the claimed curve's `slope`, `low` and `high`."""
    overall, name, rows = tracks_of(study), claimed_curve(study), []
    if name not in overall.ladder.long:
        raise Missing("Supply the claimed model at several budgets.")
    for task in overall.ladder.panel.names:
        tracks = Tracks(overall.ladder, [task], only=name)
        # An open scale's slope is in its own unit, and cannot stand beside those of log errors.
        if (span := tracks.overlap([name])) and (tracks.scale.kind == OPEN) == (overall.scale.kind == OPEN):
            rows.append({"task": task, **steady(tracks.slope({name: 1}, span))})
    if len(rows) < 2:
        raise Missing("Put several tasks in the claim to see which of them gain from scale.")
    return pd.DataFrame(rows).sort_values("slope", kind="stable", ignore_index=True)
