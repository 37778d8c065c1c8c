"""The scaling notebook itself, on a study that fills it and on awkward ones."""

import re

import numpy as np
import pandas as pd
import pytest

from cells import run_notebook
from curved import means, power, runs
from synthetic import answers, study_file

SIZES = [100, 400, 1600, 6400]


def checked_page(path):
    page = run_notebook("scaling", path)
    assert page.names["scaling"].answer.checks == page.names["study"].verdict.checks["scaling"]
    assert not re.search(r"\b(nan|inf|None)\b", page.text)
    assert not any("<b>" in figure for figure in page.figures)
    return page


def families():
    """Checkpoints of two families of five sizes. The new one needs half of the parameters, and comes a year later."""
    rows = [
        (f"{family}-{size}m", task, size * 1e6, tokens, f"{year + i}-01-01", loss + hardness)
        for family, thrift, year in (("new", 2, 2019), ("old", 1, 2018))
        for i, size in enumerate([10, 40, 160, 640, 2560])
        for tokens in (1e9, 1e10, 1e11)
        for loss in [1.7 + 400 / (thrift * size * 1e6) ** 0.3 + 900 / tokens**0.3]
        for task, hardness in (("code", 0), ("prose", 0.5))
    ]
    table = pd.DataFrame(rows, columns=["model", "task", "params", "tokens", "date", "score"])
    return table.assign(metric="loss", stderr=0.01)


def test_results_alone_fill_all_but_the_trials_and_the_costs_of_runs(tmp_path):
    settings = "claim: {model: new-2560m, over: old-2560m}\nscaling: {resource: params}"
    page = checked_page(study_file(tmp_path, families(), settings))
    assert page.names["scaling"].answer.status == "holds"
    assert len(page.absent) == 3 and len(page.figures) == 8


def awkward():
    two = {"<b>$x$": power(SIZES, 0.3, -0.3), "_a": power(SIZES, 0.5, -0.2)}
    bare = means(two)
    latency = bare.assign(task="latency", score=bare["train_size"] ** 0.5 + (bare["model"] == "_a"))
    return {
        "one model": runs({"a": power(SIZES, 0.5, -0.2)}, 50),
        "ten items": runs(two, 10),
        "all right": runs(two, 20).assign(score=1),
        "all wrong": runs(two, 20).assign(score=0),
        "bare": bare,
        "two sizes": bare[bare["train_size"] < 500],
        "negative": bare.assign(score=-5 * bare["score"], metric="reward"),
        "lower is better": bare.assign(score=3 - 3 * bare["score"], metric="loss", stderr=0.01),
        "mixed units": pd.concat([bare.assign(task="quiz"), latency]),
        "missing cells": pd.concat(
            [bare.assign(task=t).drop(index=[i, 7 - 2 * i]) for i, t in enumerate("xyz")]
        ),
        "items and totals": pd.concat(
            [runs(two, 50).query("train_size > 100"), bare.query("train_size == 100")]
        ),
        "clusters": runs(two, 60).assign(cluster=lambda rows: rows["item"] // 6),
        "seconds": pd.concat([bare.assign(seed=s, seconds=bare["train_size"] + s) for s in (0, 1)]),
        "1,000 models": means({f"m{i}": power(SIZES, 0.3 + i / 2000, -0.2) for i in range(1000)}, n=900),
        "a rival without a budget": means({"a": power(SIZES, 0.3, -0.3), "b": {np.nan: 0.5}}, n=900),
        "a claim without a budget": means({"a": {np.nan: 0.1}, "b": power(SIZES, 0.5, -0.1)}, n=900),
        "no budgets": answers({"a": 1, "b": 0}, 30),
    }


@pytest.mark.slow
@pytest.mark.parametrize("kind", awkward())
def test_every_section_copes(kind, tmp_path):
    page = checked_page(
        study_file(tmp_path, awkward()[kind], "scaling: {resource: seconds}" * (kind == "seconds"))
    )
    assert bool(page.figures) == (kind != "no budgets")
