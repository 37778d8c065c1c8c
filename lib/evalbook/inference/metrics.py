"""Metrics that are not a mean of items, turned into one.

Each item's score is replaced by the metric plus the item's influence on it (the jackknife). The mean of
these values is the metric and their spread is its sampling error, so pairing and clusters work unchanged.
"""

import numpy as np
import pandas as pd

from evalbook import metrics
from evalbook.inference.predictions import formula_in, recomputed
from evalbook.prompts import CUT_OFF, UNPARSED
from evalbook.scores import codes


def _weighted(values: pd.Series, weights: pd.Series, runs: np.ndarray) -> tuple[pd.Series, pd.Series]:
    weights = weights.fillna(1.0)
    relative = weights / weights.groupby(runs).transform("mean")
    mean = (values * relative).groupby(runs).transform("mean")
    # The jackknife: a heavy item pulls the mean towards itself, which hides part of its own influence.
    size = weights.groupby(runs).transform("size")
    influence = relative * (values - mean) * (size - 1) / (size - relative).clip(lower=1e-9)
    return mean, influence - influence.groupby(runs).transform("mean")


def _macro_f1(target: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Macro-F1 plus each item's jackknife influence, for one run."""
    labels, classes = pd.factorize(np.concatenate([target, prediction]), use_na_sentinel=False)
    truth, guess = np.split(labels, 2)
    right = truth == guess
    hits = np.bincount(truth[right], minlength=len(classes))
    size = np.bincount(labels, minlength=len(classes))
    f1 = 2 * hits / size
    # A reply without an answer is a miss of its true class, and no class of its own.
    weight = ~(pd.isna(classes) | pd.Index(classes).isin([CUT_OFF, UNPARSED]))
    weight = weight / max(weight.sum(), 1)
    without_hit = weight * (np.where(size > 2, 2 * (hits - 1) / np.maximum(size - 2, 1), 0) - f1)
    without_miss = weight * (2 * hits / np.maximum(size - 1, 1) - f1)
    change = np.where(right, without_hit[truth], without_miss[truth] + without_miss[guess])
    return weight @ f1 + (len(truth) - 1) * (change.mean() - change)


def is_macro_f1(metric: str) -> bool:
    """Whether a metric is the F1 that weighs all classes alike."""
    known = metrics.find(metric)
    return bool(known and known.name == "F1" and "macro" in metric.lower())


def linearised(rows: pd.DataFrame, metric: str, task: str = "") -> np.ndarray | None:
    """Values whose mean is the metric, for one task's scored item rows; None if the scores are that already.

    Rows that are `computed_as` a formula, and macro-F1, go by `target` and `prediction`.
    With `weight`, a perplexity is the weighted
    geometric mean of the items' scores, and any other metric the weighted mean.
    """
    if formula_in(rows):
        return recomputed(rows)
    is_f1 = is_macro_f1(metric) and {"target", "prediction"} <= set(rows)
    if not (is_f1 and rows["target"].notna().all()) and not ("weight" in rows and rows["weight"].notna().any()):
        return None
    runs = codes(rows, ["model", "seed", "repeat"])[0]
    if is_f1:
        target, prediction = (rows[side].astype("str").to_numpy(object) for side in ("target", "prediction"))
        values = np.empty(len(rows))
        for places in rows.groupby(runs).indices.values():
            values[places] = _macro_f1(target[places], prediction[places])
        return values
    if (known := metrics.of(task, metric)) and known.geometric and (rows["score"] > 0).all():
        mean, influence = _weighted(np.log(rows["score"]), rows["weight"], runs)
        return (np.exp(mean) * (1 + influence)).to_numpy()
    mean, influence = _weighted(rows["score"], rows["weight"], runs)
    return (mean + influence).to_numpy()
