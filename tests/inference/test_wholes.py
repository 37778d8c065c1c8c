"""Groups of tasks, and weights: against the same scores averaged by hand, and by simulation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import evalbook as eb
from evalbook.inference import Panel, Task, build_panel, gap_table, rank_panel, shift_table
from evalbook.inference.intervals import quantile
from evalbook.inference.omissions import merits_without_each, without_each_task
from evalbook.inference.pairs import ITEMS, SCOPES, SEEDS, TASKS, pairs
from evalbook.inference.ranks import whole_board
from evalbook.ranking import aggregation
from evalbook.ranking.influence import fewest_in
from evalbook.scores import as_scores
from synthetic import answers, from_board

PARTS = [f"exam_{k}" for k in range(6)]


def grouped(scores):
    return as_scores(
        scores.assign(task_group=scores["task"].map(lambda task: "exam" if task in PARTS else None))
    )


def board_of(seed=0, alone="uvwx"):
    values = np.random.default_rng(seed).uniform(0.3, 0.9, (4, 6 + len(alone)))
    return pd.DataFrame(values, list("abcd"), [*PARTS, *alone])


def by_hand(board):
    return board.drop(columns=PARTS).assign(exam=board[PARTS].mean(axis=1))


def items_of(skill=0.5, seed=0):
    tasks = enumerate([*PARTS, "u", "v"])
    return pd.concat(answers({"a": skill, "b": 0}, 300 + 40 * k, 10 * seed + k, task) for k, task in tasks)


def test_a_group_is_one_task_of_a_bare_board():
    board = board_of()
    parts, whole = build_panel(grouped(from_board(board))), build_panel(from_board(by_hand(board)))
    pd.testing.assert_frame_equal(gap_table(parts, "a", list("bcd")), gap_table(whole, "a", list("bcd")))
    pd.testing.assert_frame_equal(*(rank_panel(each).table.drop(columns="tasks") for each in (parts, whole)))
    pd.testing.assert_frame_equal(whole_board(parts), whole.board)
    pd.testing.assert_frame_equal(merits_without_each(parts)[1], merits_without_each(whole)[1])
    rules = [aggregation.MEDIAN, aggregation.IQM]
    pd.testing.assert_frame_equal(*(aggregation.aggregated(each)[["mean", *rules]] for each in (parts, whole)))
    trimmed = [
        aggregation.averaged_gaps(each, "a", ["b"], rules)["median"][0]["gap"] for each in (parts, whole)
    ]
    pd.testing.assert_series_equal(*trimmed)


def test_parts_do_not_outvote_wholes():
    board = pd.DataFrame({**dict.fromkeys(PARTS, (0.7, 0.6)), "u": (0.5, 0.7), "v": (0.4, 0.6)}, ["a", "b"])
    assert eb.leaderboard(from_board(board)).table.index[0] == "a"
    assert eb.leaderboard(grouped(from_board(board))).table.index[0] == "b"
    assert eb.compare(grouped(from_board(board)), "a", "b").gap == pytest.approx(-0.1)
    mixed = grouped(from_board(board)).assign(lower_is_better=lambda rows: rows["task"] == "v")
    assert eb.compare(mixed, "a", "b").gap == pytest.approx(1 / 3)


def test_one_group_of_all_tasks_is_no_group():
    for scores in (from_board(board_of()), items_of()):
        assert eb.compare(scores.assign(task_group="all of them"), "a", "b") == eb.compare(scores, "a", "b")


def test_a_model_is_placed_by_its_share_of_the_wholes():
    board = board_of(alone="uv")
    board.loc["a", PARTS], board.loc["b", ["u", "v"]], board.loc["c", PARTS[:3]] = np.nan, np.nan, np.nan
    panel = build_panel(grouped(from_board(board)))
    assert panel.placed.tolist() == [True, False, True, True]
    gaps, leads = gap_table(panel, "d", list("abc")), board.loc["d"] - board.loc["c"]
    assert gaps["tasks"].tolist() == [2, 1, 2.5]
    assert gaps.loc["c", "gap"] == pytest.approx((leads[PARTS].mean() + leads["u"] + leads["v"]) / 3)


def test_a_group_is_left_out_as_one():
    panel = build_panel(grouped(items_of()), weights={"u": 3})
    old, found = gap_table(panel, "a", ["b"]), list(without_each_task(panel, "a", ["b"]))
    assert [name for name, *_ in found] == ["exam", "u", "v"]
    for name, gaps, shifts in found:
        rest = panel.only([task.name for task in panel.tasks if (task.group or task.name) != name])
        new = gap_table(rest, "a", ["b"])
        shift = shift_table(panel, rest, "a", old, new).iloc[0]
        assert gaps["gap"].item() == pytest.approx(new["gap"].item())
        assert shifts["change"].item() == pytest.approx(shift["change"])
        assert shifts["stderr"].item() == pytest.approx(shift["stderr"], rel=0.06)


def test_a_group_of_translations_has_the_noise_of_one_test():
    once, random = answers({"a": 0.3, "b": 0}, 300), np.random.default_rng(0)
    flipped = [np.where(random.random(600) < 0.02, 1 - once["score"], once["score"]) for _ in PARTS]
    scores = pd.concat(once.assign(task=task, score=each) for task, each in zip(PARTS, flipped, strict=True))
    others = [answers({"a": 0.3, "b": 0}, 301, 1, "u"), answers({"a": 0.3, "b": 0}, 302, 2, "v")]
    merged = scores.groupby(["model", "item"], as_index=False)["score"].mean().assign(task="exam")
    parts, whole = (build_panel(grouped(pd.concat([each, *others]))) for each in (scores, merged))
    for panels in ([parts, whole], [parts.only([*PARTS, "u"]), whole.only(["exam", "u"])]):
        errors = [gap_table(each, "a", ["b"])["stderr"].item() for each in panels]
        assert errors[0] == pytest.approx(errors[1], rel=0.06)
    errors = [
        [gaps["stderr"].item() for _, gaps, _ in without_each_task(p, "a", ["b"])] for p in (parts, whole)
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.06)


def test_a_weight_of_two_is_the_task_given_twice():
    board = board_of(alone="u").iloc[:, 3:]
    panel, twice = build_panel(from_board(board), weights={"u": 2}), board.assign(again=board["u"])
    rules = ["mean", "median", "normalised mean", "mean win rate"]
    np.testing.assert_allclose(aggregation.aggregated(panel)[rules], eb.ranking.aggregate(twice)[rules])
    moved = eb.ranking.reweighting(board, weights={"u": 2})
    assert moved.moved == pytest.approx(eb.ranking.reweighting(twice).moved)
    found = eb.ranking.sensitivity(board, weights={"u": 2})
    assert found.table["before"].to_dict() == twice.mean(axis=1).rank(ascending=False).to_dict()
    assert found.table["after"].to_dict() == (board @ found.witness).rank(ascending=False).to_dict()


def test_the_fewest_items_overturn_the_weighted_gap():
    scores = grouped(items_of(0.8))
    found = fewest_in(build_panel(scores), "a", ["b"])
    gone = pd.MultiIndex.from_frame(found.table[["task", "item"]])
    keys = pd.MultiIndex.from_frame(scores[["task", "item"]])
    gaps = [eb.compare(scores[~keys.isin(each)], "a", "b").gap for each in (gone, gone[1:])]
    assert gaps[0] < 0 <= gaps[1] + 1e-9


BLANK = Task(
    "", "", 1.0, np.nan, 0.0, pd.Index([]), np.empty((2, 0)), None, None, np.full((2, 3), np.nan), None
)


def simulated(scope, weights, random):
    """Two models on a group of six tasks and four more, whose true gap is 0.1 on each."""
    tasks, luck, copies = [], random.normal(0, 0.05, 5), random.normal(0, 0.02, (2, 4))
    for k, whole in enumerate([0] * 6 + [1, 2, 3, 4]):
        task = replace(BLANK, name=str(k), group="exam" * (whole == 0), weight=weights[whole])
        if scope == ITEMS:
            values = 1.0 * (random.random((2, size := 15 + 10 * (k % 3))) < [[0.8], [0.7]])
            task = replace(task, ceiling=1.0, step=1.0, values=values, items=pd.RangeIndex(size) + 100 * k)
        elif scope == SEEDS:
            seeds = pd.DataFrame(copies + np.array([[0.8], [0.7]]) + random.normal(0, 0.03, (2, 4)))
            task = replace(task, seeds=seeds, reported=seeds.to_numpy().mean(1)[:, None] * [1, np.nan, np.nan])
        else:
            scores = np.array([[0.8 + luck[whole] + random.normal(0, 0.01)], [0.7]])
            task = replace(task, reported=scores * [1, np.nan, np.nan])
        tasks.append(task)
    return Panel(pd.Index(["a", "b"]), tuple(tasks), False)


def coverage(scope, weights, runs):
    random, inside = np.random.default_rng(0), 0
    for _ in range(runs):
        found = pairs(simulated(scope, weights, random), np.array([0]))
        assert SCOPES[found.scope[0, 1]] == scope
        inside += abs(found.centre[0, 1] - 0.1) <= quantile(found.df[0, 1], 0.95) * found.stderr[0, 1]
    return inside / runs


@pytest.mark.parametrize("scope", [ITEMS, SEEDS, TASKS])
@pytest.mark.parametrize("weights", [(1, 1, 1, 1, 1), (2, 3, 1, 1, 0.5)])
def test_weighted_intervals_cover(scope, weights):
    assert 0.92 <= coverage(scope, weights, 300) <= 0.995
