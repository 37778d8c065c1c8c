"""Directions, ranges, units and costs come from the catalogue of metrics."""

import numpy as np
import pandas as pd
import pytest

import evalbook as eb
from evalbook import metrics
from synthetic import answers, from_board, study_file, verdict_of


def measured(metric, sizes=(1, 1, 1), scores=(0.4, 0.5)):
    board = pd.DataFrame(np.outer(scores, sizes) * np.linspace(1, 1.1, len(sizes)), ["a", "b"])
    return from_board(board).assign(metric=metric)


@pytest.mark.parametrize(
    ("metric", "size", "unit"),
    [
        *[(name, 1, "raw") for name in ("absolute_error", "MAE", "neg_mean_squared_error", "MASE", "logloss")],
        *[(name, 50, "raw") for name in ("absolute_error", "PSNR", "reward", "latency")],
        *[(name, 1, "share") for name in ("score", "acc", "time_series_f1", "loss_event_recall", "wer")],
        *[(name, 100, "percent") for name in ("score", "BLEU", "rating_accuracy")],
    ],
)
def test_only_fractions_and_percentages_are_in_points(metric, size, unit):
    assert eb.compare(measured(metric, [size] * 3), "a", "b").unit == unit


def test_an_unknown_metric_is_a_question_and_then_has_no_range():
    scores = measured("wobble", [1]).assign(n=1000)
    with pytest.raises(eb.InputError) as asked:
        eb.compare(scores, "a", "b")
    assert {"lower_is_better": ["wobble"]} in asked.value.choices
    gap = eb.compare(scores.assign(lower_is_better=True), "a", "b")
    assert (gap.gap, gap.unit) == (pytest.approx(0.1), "raw") and np.isnan(gap.stderr)


def test_a_word_error_rate_above_one_on_an_item_is_no_percentage():
    scores = pd.DataFrame(
        {"model": list("aaabbb"), "item": [1, 2, 3] * 2, "score": [0, 0.1, 0.2, 0.1, 0.2, 1.5]}
    )
    assert eb.compare(scores.assign(metric="wer"), "a", "b").unit == "raw"


@pytest.mark.parametrize("metric", ["MAE", "rmse", "absolute_error"])
def test_one_task_on_a_larger_scale_does_not_pick_the_leader(metric):
    scores = measured(metric, [1, 2, 3, 4, 5, 400])
    scores.loc[(scores["task"] == "5") & (scores["model"] == "a"), "score"] = 230
    board = eb.leaderboard(scores)
    assert (board.unit, board.table.index[0]) == ("tasks won", "a")
    assert eb.leaderboard(scores[scores["task"] != "5"]).unit == "raw"
    assert eb.leaderboard(scores.assign(metric="MASE")).unit == "raw"


def test_a_model_that_diverged_does_not_make_the_scales_differ():
    board = pd.DataFrame({"x": [1.0, 1.2, 900], "y": [2.0, 2.1, 2.5]}, list("abc"))
    assert eb.leaderboard(from_board(board).assign(metric="rmse")).unit == "raw"


def test_the_studys_own_metrics_have_a_direction():
    own = ["accuracy", "exact_match", "macro_f1", "roc_auc", "absolute_error", "rmse", "macro-F1", "win share"]
    assert [name for name in own if metrics.find(name).lower] == ["absolute_error", "rmse"]


def test_which_other_metrics_give_a_check(tmp_path):
    names = ["accuracy", "memory_recall", "step_reward", "latency_ms", "train_accuracy", "wobble", "flutter"]
    scores = pd.concat(answers({"a": 1, "b": 0}, seed=k, metric=name) for k, name in enumerate(names))
    checks = verdict_of(study_file(tmp_path, scores, "higher_is_better: flutter")).checks["ranking"]
    found = {check.name.removeprefix("metric ") for check in checks if check.name.startswith("metric ")}
    assert found == {"memory_recall", "step_reward", "flutter"}
