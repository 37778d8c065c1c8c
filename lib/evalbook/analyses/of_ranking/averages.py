"""The order, and the claim, under other ways to average the tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from evalbook.analyses.of_ranking.tables import compared_panel, rank_frame
from evalbook.checks import Condition, condition
from evalbook.display import in_display_units, steady
from evalbook.errors import Missing
from evalbook.inference.signs import FEWEST
from evalbook.ranking.aggregation import (
    MEAN,
    POOLED,
    RESCALED,
    RULES,
    WIN_RATE,
    Average,
    aggregated,
    applicable,
    averaged_gaps,
    pooled,
    rescaled_gaps,
)
from evalbook.study import Study


def aggregation_conditions(
    study: Study, rules: Sequence[str] = RULES, own: Mapping[str, Average] | None = None
) -> list[Condition]:
    """The claim under each of `rules` that applies, and under your `own`: functions of a model's task scores."""
    claim, panel = study.need_claim(), study.headline
    # What the headline has done already is no evidence of this pillar's own.
    done = (MEAN, WIN_RATE) if panel.mixed and len(panel.models) == 2 else (MEAN,)
    rules = [rule for rule in applicable(panel, rules, own) if rule not in done]
    averages = [rule for rule in rules if rule not in (*RESCALED, POOLED)]
    tables = averaged_gaps(panel, claim.model, claim.over, averages, study.spec.seed, own) if averages else {}

    def under(rule: str) -> Condition:
        if rule in tables:
            return Condition(rule, f"by the {rule} over tasks", *tables[rule])
        if rule == POOLED:
            return condition(claim, rule, "with the items of all tasks pooled", pooled(panel), panel)
        # On a few tasks even a clean sweep could be chance, so the win rate need not hold there.
        main = rule != WIN_RATE or len(panel.wholes.names) >= FEWEST
        gaps = rescaled_gaps(panel, claim.model, claim.over, rule)
        return Condition(rule, f"by {rule}", gaps, own_unit=True, main=main)

    return [replace(under(rule), optional=True) for rule in rules]


def aggregations(
    study: Study, rules: Sequence[str] = RULES, own: Mapping[str, Average] | None = None
) -> pd.DataFrame:
    """A row for each `model` and `aggregation`: its `rank`, who is `first`, and its `score` in `unit`.

    `rules` and `own` are as for `aggregation_conditions`.
    """
    panel = compared_panel(study)
    rules = applicable(panel, rules, own)
    if len(panel.wholes.names) < 2 or not rules or panel.placed.sum() < 2:
        raise Missing("Supply two models' scores on several tasks to compare ways of averaging them.")
    merits = aggregated(panel, own)
    if POOLED in rules:
        merits[POOLED] = aggregated(pooled(panel))[MEAN]
    merits = merits[rules]
    merits = merits[panel.placed[merits.index]]
    frame = rank_frame(steady(merits).rank(method="min", ascending=False), "aggregation")
    frame = frame.join(merits.stack().rename("score"), on=["model", "aggregation"])
    rescaled = frame["aggregation"].isin(RESCALED)
    frame["score"] *= np.where(rescaled, 1, panel.signs[0])
    parts = ((frame[rescaled], "share"), (frame[~rescaled], panel.unit))
    return pd.concat(in_display_units(part, unit, scores=["score"]) for part, unit in parts).sort_index()
