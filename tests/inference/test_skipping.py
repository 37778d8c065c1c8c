"""A model that skips hard tasks or items never tops one that beats it on all that they share."""

import itertools
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evalbook as eb
from synthetic import from_board


def sweeping(scores):
    """By brute force: each (model, skipper) that the order must follow, and whether the model has all that it has."""
    key = [name for name in ("task", "item") if name in scores]
    merit = scores["score"].where(~scores.get("lower_is_better", scores["score"].isna()), -scores["score"])
    wide = scores.assign(score=merit).pivot_table("score", key, "model")
    placed = 2 * wide.groupby("task").count().gt(0).sum() >= scores["task"].nunique()
    found = {}
    for a, b in itertools.permutations(wide, 2):
        x, y = wide[a].to_numpy(), wide[b].to_numpy()
        if (np.isnan(y) & ~np.isnan(x)).any() and (placed[a] or not placed[b]):
            leads = (wide[a] - wide[b]).groupby("task").mean().dropna().round(9)
            if (leads > 0).any() and (leads >= 0).all():
                found[a, b] = not (np.isnan(x) & ~np.isnan(y)).any()
    return found


def assert_no_skipper_on_top(scores):
    table, pairs = eb.leaderboard(scores, resamples=100).table, sweeping(scores)
    sign = -1 if "lower_is_better" in scores and scores["lower_is_better"].all() else 1
    for (a, b), has_all in pairs.items():
        # Where each lacks something, the two may be in a circle, which needs the skipper to beat another in turn.
        if has_all or not any(winner == b for winner, _ in pairs):
            assert table.loc[a, "rank"] < table.loc[b, "rank"], (a, b)
            assert sign * table.loc[a, "score"] >= sign * table.loc[b, "score"], (a, b)
    return len(pairs)


@pytest.mark.parametrize("kind", ["plain", "lower", "mixed", "groups", "items"])
def test_no_skipper_tops_a_model_that_sweeps_it(kind):
    random, tried = np.random.default_rng(0), 0
    for _ in range(20):
        shape = (5, 4, 6 if kind == "items" else 1)
        skill, slope = random.normal(0, 1.5, (5, 1, 1)), random.uniform(0.2, 2, (1, *shape[1:]))
        logits = skill * slope + random.normal(0, 1, (1, *shape[1:])) + random.normal(0, 0.2, shape)
        skipped = (random.random((5, 1, 1)) < 0.6) & (random.random(shape) < 0.9 / (1 + np.exp(logits.mean(0))))
        model, task, item = np.indices(shape).reshape(3, -1).astype(str)
        scores = pd.DataFrame({"model": model, "task": task, "score": 1 / (1 + np.exp(-logits.ravel()))})
        if kind in ("lower", "mixed"):
            lower = (task == "0") | (kind == "lower")
            scores = scores.assign(
                score=np.where(lower, 1 - scores["score"], scores["score"]), lower_is_better=lower
            )
        if kind == "groups":
            scores["task_group"] = np.where(task < "2", "first", "second")
        scores = scores.assign(item=item) if kind == "items" else scores
        tried += assert_no_skipper_on_top(scores[~skipped.ravel()])
    assert tried > 30


def test_a_skipper_is_scored_below_by_the_gap():
    # The weak models gain most on the last tasks, which would flatter the one that skipped them.
    board = pd.DataFrame(
        [[90, 80, 85, 85], [88, 76, np.nan, np.nan], [20, 10, 60, 60], [30, 20, 70, 70]],
        ["whole", "skips", "weak", "fair"],
    )
    found = eb.leaderboard(from_board(board))
    assert found.table["score"].head(2).to_dict() == pytest.approx({"whole": 85, "skips": 82})
    assert found.held_back == ("skips",)
    values = eb.ranking.aggregate(board)
    assert (values.loc["whole"] > values.loc["skips"]).all()
    assert eb.ranking.reweighting(board).model == "whole"


def test_holding_back_does_not_add_up_along_chains_of_skippers():
    random = np.random.default_rng(0)
    whole = random.uniform(20, 70, (200, 1)) + random.uniform(0, 20, 8) + random.normal(0, 5, (200, 8))
    holed = pd.DataFrame(whole).mask(random.random(whole.shape) < 0.3).dropna(thresh=4)
    found = eb.leaderboard(from_board(holed).dropna(subset="score"), resamples=100)
    errors = found.table["score"].rename(int).sort_index() - whole.mean(1)[holed.index]
    assert len(found.held_back) > 5 and np.sqrt((errors**2).mean()) < 1.5


def test_a_circle_holds_nobody_back():
    board = pd.DataFrame([[9, np.nan, 1], [2, 8, np.nan], [np.nan, 4, 7]], list("abc"), list("xyz")) / 10
    found = eb.leaderboard(from_board(board))
    assert found.held_back == ()
    assert sorted(found.table["rank"]) == [1, 2, 3]


@pytest.mark.reference
def test_the_board_of_evalplus():
    if not (folder := os.environ.get("EVALBOOK_REFERENCE_DATA")):
        pytest.skip("needs EVALBOOK_REFERENCE_DATA")
    models = json.loads(Path(folder, "wild/07_evalplus/results.json").read_bytes())
    board = pd.DataFrame({name: each["pass@1"] for name, each in models.items()}, dtype=float).T
    assert assert_no_skipper_on_top(from_board(board).dropna(subset="score")) > 100
