"""Metrics from predictions against scikit-learn, in CPU time, and the coverage of their intervals.

    python tests/benchmarks/predictions.py [--coverage RUNS]

The bootstrap is timed on 10 resamples and scaled to 1,000.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_validate

import evalbook as eb
from evalbook.inference import build_panel, formulas, gap_table
from evalbook.inference.predictions import with_values
from evalbook.metrics.own import Own
from evalbook.scores import as_scores


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def probabilities(rng, size, share=0.1, digits=12):
    y, noise = (rng.random(size) < share) * 1, rng.normal(size=size)
    a, b = (special.expit(lead * y - 1.5 + 0.7 * noise + 0.7 * rng.normal(size=size)) for lead in (1.6, 1.3))
    return y, a.round(digits).clip(0.01, 0.99), b.round(digits).clip(0.01, 0.99)


def numbers(rng, size):
    y, shared = rng.normal(0, 2, size), rng.normal(size=size)
    return y, y + 0.7 * shared + 0.6 * rng.normal(size=size), y + 0.7 * shared + 0.7 * rng.normal(size=size)


def paired_auc(folder):
    rng = np.random.default_rng(0)
    y, a, b = probabilities(rng, 100_000)
    pd.DataFrame({"y_true": y, "a": a, "b": b}).to_csv(path := Path(folder, "auc.csv"), index=False)
    ours = min(seconds(lambda: eb.load_study(path).standing.gaps) for _ in range(3))
    draws = rng.integers(len(y), size=(10, len(y)))
    theirs = 100 * seconds(lambda: [roc_auc_score(y[i], a[i]) - roc_auc_score(y[i], b[i]) for i in draws])
    print(
        f"Paired AUC on 100,000 rows, from a file: {ours:.2f} s, {theirs / ours:.0f} times the bootstrap's speed."
    )


def cross_validated():
    x, y = make_classification(4000, 20, n_informative=8, weights=[0.9], random_state=0)
    models = {
        "forest": RandomForestClassifier(40, random_state=0),
        "boosting": HistGradientBoostingClassifier(),
    }

    def headline(rows):
        task = {"data": pd.DataFrame(x[:rows]).assign(target=y[:rows]), "cv": 5, "metric": "roc_auc"}
        return eb.load_study({"tasks": {"t": task}, "models": models}).standing

    headline(100)  # imports
    theirs = seconds(lambda: [cross_validate(each, x, y, scoring="roc_auc") for each in models.values()])
    ours = seconds(lambda: headline(len(y)))
    print(f"A cross-validated headline: {ours:.1f} s, {ours / theirs:.2f} times `cross_validate`.")


def gap(metric, draw, rng, size):
    y, a, b = draw(rng, size)
    formula, said = formulas.find(metric), np.concatenate([a, b])
    rows = {"model": pd.Categorical(["a", "b"]).repeat(size), "item": np.tile(np.arange(size), 2)}
    rows |= {"metric": str(metric), "target": np.tile(y, 2), "lower_is_better": False, "score": 0.5}
    if draw is numbers:
        rows |= {"prediction": said, "computed_as": formula.key}
    else:
        rows |= {"probability": said, "prediction": (said > 0.4) * 1, "computed_as": f"{formula.key} of 1"}
    return gap_table(build_panel(with_values(as_scores(pd.DataFrame(rows)))), "a", ["b"]).iloc[0]


def coverage(runs):
    def rare(rng, size):
        return probabilities(rng, size, 0.02)

    def tied(rng, size):
        return probabilities(rng, size, digits=1)

    def own(y_true, y_pred):
        return np.sqrt(np.mean((y_true - y_pred) ** 2))

    cases = [(name, draw) for name in ("roc_auc", "average_precision", "f1") for draw in (probabilities, rare)]
    cases += [("roc_auc", tied), ("average_precision", tied), ("matthews_corrcoef", probabilities)]
    cases += [(name, numbers) for name in ("rmse", "r2", "median_absolute_error", Own.of(own))]
    for metric, draw in cases:
        rng = np.random.default_rng(0)
        truth = gap(metric, draw, rng, 300_000)["gap"]
        covered = [
            (found := gap(metric, draw, rng, 1000))["low"] <= truth <= found["high"] for _ in range(runs)
        ]
        print(f"{metric}, {draw.__name__}: {np.mean(covered):.1%}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EVALBOOK_CACHE"] = folder
        if "--coverage" in sys.argv:
            coverage(int(sys.argv[-1]))
        else:
            paired_auc(folder)
            cross_validated()
