"""The scores table, and the rows of it that a claim is about."""

import numpy as np
import pandas as pd
import pytest

from evalbook import scores
from evalbook.errors import InputError


def table(**columns):
    return scores.as_scores(pd.DataFrame({"model": "a", **columns}))


def test_defaults_are_filled_and_ids_match_across_types():
    joined = scores.join([table(item=[7.0], score=[1]), table(item=["7"], score=[0], task=["t"], seed=[1])])
    assert joined[["task", "metric", "variant", "item"]].to_numpy().tolist() == [
        ["all", "score", "clean", "7"],
        ["t", "score", "clean", "7"],
    ]
    assert joined["seed"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"model": ["a"]}, "needs a 'score'"),
        ({"model": [], "score": []}, "no rows"),
        ({"model": ["a"], "score": ["x"]}, "must hold numbers"),
        ({"model": ["a"], "score": [np.inf]}, "infinite"),
        ({"model": [None], "score": [1]}, "no model"),
    ],
)
def test_a_bad_frame_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        scores.as_scores(pd.DataFrame(frame))


def test_codes_tell_combinations_apart_as_pandas_does():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice([*range(40), np.nan], (3000, 5)), columns=list("abcde")).astype(
        {"a": "category"}
    )
    for columns in (["a"], ["a", "b"], list("abcde")):
        groups = frame.groupby(columns, dropna=False, sort=False).ngroup()
        assert (pd.factorize(scores.codes(frame, columns)[0])[0] == pd.factorize(groups)[0]).all()
        assert scores.distinct(frame, [*columns, "absent"]) == groups.nunique()


def test_a_repeated_row_counts_once_and_a_contradiction_is_refused():
    assert scores.unique_rows(table(item=["x"] * 3, score=[np.nan, 1, 1]))["score"].tolist() == [1]
    with pytest.raises(InputError, match="two different scores for model 'a', item 'x'"):
        scores.unique_rows(table(item=["x", "x"], score=[0, 1]))


@pytest.mark.parametrize(
    ("task", "metric", "lower"),
    [
        ("x", "word_perplexity", True),
        ("Pile (BPB)", "score", True),
        ("FID ↓", "score", True),
        ("loss ↑", "score", False),
        ("x", "neg_mean_squared_error", False),
        ("salient_translation_error_detection", "score", False),
        ("glossary", "score", False),
        ("cost", "accuracy", False),
    ],
)
def test_direction_by_name(task, metric, lower):
    assert scores.lower_is_better(task, metric) == lower


def test_the_study_overrides_a_direction():
    rows = scores.with_directions(
        table(metric=["loss,strict", "acc"], score=[1, 2]), higher=["loss"], lower=["acc"]
    )
    assert rows["lower_is_better"].tolist() == [False, True]
    with pytest.raises(InputError, match="Did you mean 'acc'"):
        scores.with_directions(rows, ["ac"])


def test_the_main_metric_follows_the_stated_order():
    def main(metrics, prefer=(), **columns):
        return set(scores.main_metric(table(metric=metrics, score=1, **columns), prefer)["metric"])

    assert main(["f1", "acc"]) == {"acc"}
    assert main(["f1", "acc"], main=[True, False]) == {"f1"}
    assert main(["f1", "acc", "acc"], main=[True, False, False], model=["a", "a", "b"]) == {"acc"}
    assert main(["em,strict", "em,flexible", "acc"], ["flexible"]) == {"em,flexible"}
    assert main(["acc", "acc_norm"], ["acc_norm,none"]) == {"acc_norm"}
    assert main(["acc_train", "acc_valid", "loss", "f1_test"]) == {"f1_test"}
    assert main(["accuracy", "loss", "val_accuracy", "val_loss"]) == {"val_accuracy"}
    assert main(["training_accuracy_score", "test_loss"]) == {"test_loss"}
    assert main(["aardvark", "latency", "wer"]) == {"wer"}


def test_the_headline_is_clean_largest_and_latest():
    rows = table(
        variant=["clean"] * 3 + ["blur"],
        train_size=[10, 20, 20, 20],
        date=["2024-03-01", "2024-01-01", "2024-02-01", "2024-04-01"],
        score=[1, 2, 3, 4],
    )
    assert scores.headline(rows)["score"].tolist() == [3]
    with pytest.raises(InputError, match="no row has the variant 'clean'"):
        scores.headline(rows[3:])


def test_a_time_stamp_or_token_count_of_each_item_drops_no_item():
    rows = table(item=range(50), tokens=range(50), date=pd.date_range("2024", periods=50), score=1)
    assert len(scores.headline(rows)) == 50
