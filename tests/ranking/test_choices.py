"""Aggregations, task weights and influential items, against scipy and brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import evalbook as eb
from evalbook.inference import build_panel
from evalbook.ranking.aggregation import IQM, MEDIAN, NORMALISED, averaged_gaps, rescaled_gaps
from evalbook.scores import as_scores
from synthetic import from_board


def long(values):
    """Models × tasks × items as a scores table."""
    index = pd.MultiIndex.from_product(
        [list("abcdef")[: len(values)], *map(range, values.shape[1:])], names=["model", "task", "item"]
    )
    return as_scores(pd.Series(values.ravel(), index, name="score").reset_index())


def test_aggregates_are_scipys():
    values = np.random.default_rng(0).random((5, 9))
    found = eb.ranking.aggregate(pd.DataFrame(values))
    expected = [
        values.mean(1),
        np.median(values, 1),
        stats.trim_mean(values, 0.25, axis=1),
        ((values - values.min(0)) / np.ptp(values, axis=0)).mean(1),
        (stats.rankdata(values, axis=0) - 1).mean(1) / 4,
    ]
    np.testing.assert_allclose(found.to_numpy().T, expected)


def test_skipping_the_hard_task_wins_no_aggregation():
    found = eb.ranking.aggregate(pd.DataFrame([[60, 70, 20], [58, 69, np.nan], [50, 60, 15]], list("abc")))
    assert set(found.idxmax()) == {"a"}


def test_the_normalised_gap_is_the_gap_of_normalised_means():
    panel = build_panel(long(np.random.default_rng(1).random((3, 4, 20))))
    means = eb.ranking.aggregate(panel.board)[NORMALISED]
    gaps = rescaled_gaps(panel, "a", ["b", "c"], NORMALISED)
    np.testing.assert_allclose(gaps["gap"], means["a"] - means[["b", "c"]])


@pytest.mark.parametrize("runs", [40, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("scope", ["items", "tasks"])
def test_median_and_interquartile_intervals_cover_the_truth(scope, runs):
    random, missed = np.random.default_rng(2), np.zeros(2)
    chance = np.array([[0.3, 0.5, 0.52, 0.55, 0.6, 0.8, 0.9], [0.45, 0.3, 0.5, 0.7, 0.48, 0.5, 0.6]])
    truth = [np.subtract(*np.median(chance, 1)), np.subtract(*stats.trim_mean(chance, 0.25, axis=1))]
    for _ in range(runs):
        if scope == "items":
            scores = long(
                1.0
                * (
                    np.where(random.random((2, 7, 60)) < 0.5, random.random((7, 60)), random.random((2, 7, 60)))
                    < chance[..., None]
                )
            )
        else:
            scores, truth = (
                from_board(pd.DataFrame(random.normal(50, 5, 7) + random.normal(size=(2, 7)), list("ab"))),
                [0, 0],
            )
        found = averaged_gaps(build_panel(scores), "a", ["b"], [MEDIAN, IQM])
        missed += [
            not gaps["low"].iloc[0] <= true <= gaps["high"].iloc[0]
            for (gaps, _), true in zip(found.values(), truth, strict=True)
        ]
    assert missed.max() <= stats.binom.ppf(0.99, runs, 0.05)


@pytest.mark.parametrize("seed", range(5))
def test_the_least_reweighting_is_the_linear_programs(seed):
    board = pd.DataFrame(np.random.default_rng(seed).random((4, 6)), list("abcd"))
    found = eb.ranking.reweighting(board)
    assert found.model == board.mean(axis=1).idxmax()
    for rival, moved in found.table["moved"].items():
        leads = (board.loc[found.model] - board.loc[rival]).to_numpy()
        # The variables are the weight added to each task, then the weight taken from it.
        best = optimize.linprog(
            [1] * 6 + [0] * 6,
            [[*leads, *-leads]],
            [-leads.mean()],
            [[1] * 6 + [-1] * 6],
            [0],
            [(0, 1)] * 6 + [(0, 1 / 6)] * 6,
        )
        assert moved == pytest.approx(best.fun if best.success else np.inf)
    scores = board.to_numpy() @ found.weights.to_numpy()
    assert scores[board.index.get_loc(found.table.index[0])] == pytest.approx(
        scores[board.index.get_loc(found.model)]
    )


def test_no_weights_dethrone_a_model_that_wins_every_task():
    found = eb.ranking.reweighting(pd.DataFrame([[2, 2], [1, 2]], ["a", "b"]))
    assert found.moved == np.inf and str(found).startswith("No weighting")


def test_the_fewest_right_or_wrong_items_are_the_net_wins_and_one_more():
    values = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [50, 9, 4, 20], axis=1)[:, None].astype(float)
    found = eb.ranking.fewest_items(long(values))
    assert (found.count, found.rival, found.exact, set(found.table["lead"])) == (6, "b", True, {1})


@pytest.mark.parametrize("seed", range(8))
def test_the_fewest_items_over_tasks_match_brute_force(seed):
    values = np.random.default_rng(seed).random((3, 3, 5)) ** 3 + [[[0.25]], [[0]], [[0]]]
    counts = [np.inf]
    for leads in np.sort(values[0] - values[1:]):
        for gone in itertools.product(range(5), repeat=3):
            if sum(lead[: 5 - n].mean() for lead, n in zip(leads, gone, strict=True)) < 0:
                counts.append(sum(gone))
    scores = long(values)
    found = eb.ranking.fewest_items(scores, "a")
    assert (found.count if found.rival else np.inf) == min(counts)
    if found.rival:
        gone = pd.MultiIndex.from_frame(scores[["task", "item"]]).isin(
            pd.MultiIndex.from_frame(found.table[["task", "item"]])
        )
        assert eb.compare(scores[~gone], "a", found.rival).gap < 0
