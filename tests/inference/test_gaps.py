"""Gaps against statsmodels, scipy and scikit-learn, and the small cases that other tools got wrong."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

import evalbook as eb
from evalbook.inference import build_panel, gap_table, shift_table
from evalbook.inference.omissions import without_each_task
from evalbook.inference.skipping import win_rates
from evalbook.prompts import CUT_OFF, UNPARSED
from evalbook.scores import as_scores
from synthetic import from_board


def long(columns=None, **models):
    frames = [
        pd.DataFrame({"model": name, "item": range(len(x)), "score": x, **(columns or {})})
        for name, x in models.items()
    ]
    return pd.concat(frames, ignore_index=True)


def only_row(scores):
    return eb.leaderboard(scores).table.iloc[0]


def test_continuous_scores_give_the_paired_t_interval():
    a, b = np.random.default_rng(0).normal(size=(2, 40))
    gap, expected = eb.compare(long(a=a + b, b=b), "a", "b", level=0.9), stats.ttest_rel(a + b, b)
    assert (gap.low, gap.high) == pytest.approx(tuple(expected.confidence_interval(0.9)))
    assert (gap.p_value, gap.n) == (pytest.approx(expected.pvalue), 40)


def test_right_or_wrong_items_give_mcnemars_exact_p():
    a, b = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [20, 11, 3, 16], axis=1)
    assert eb.compare(long(a=a, b=b), "a", "b").p_value == pytest.approx(mcnemar([[20, 11], [3, 16]]).pvalue)


def test_clusters_give_the_cluster_robust_error():
    random = np.random.default_rng(1)
    cluster = random.integers(15, size=120)
    difference = random.normal(size=15)[cluster] + random.normal(size=120)
    gap = eb.compare(long({"cluster": cluster}, a=difference, b=np.zeros(120)), "a", "b")
    fit = sm.OLS(difference, np.ones(120)).fit(cov_type="cluster", cov_kwds={"groups": cluster})
    assert gap.stderr == pytest.approx(fit.bse[0])


def test_aggregates_give_welchs_interval():
    scores = pd.DataFrame({"model": ["a", "b"], "score": [-3.0, -3.5], "n": [12, 30], "stderr": [0.2, 0.1]})
    expected = stats.ttest_ind_from_stats(-3, 0.2 * 12**0.5, 12, -3.5, 0.1 * 30**0.5, 30, equal_var=False)
    assert eb.compare(scores, "a", "b").p_value == pytest.approx(expected.pvalue)


def test_a_bare_board_gives_the_t_interval_over_tasks():
    board = pd.DataFrame(np.random.default_rng(2).uniform(60, 80, (2, 9)), ["a", "b"])
    gap = eb.compare(from_board(board), "a", "b")
    assert (gap.low, gap.high) == pytest.approx(tuple(stats.ttest_rel(*board.to_numpy()).confidence_interval()))
    assert gap.scope == "new tasks like these"


def test_seeds_alone_give_welchs_interval():
    a, b = [0.81, 0.84, 0.82, 0.86], [0.78, 0.80, 0.79]
    scores = pd.DataFrame({"model": list("aaaabbb"), "seed": [0, 1, 2, 3, 0, 1, 2], "score": a + b})
    assert eb.compare(scores, "a", "b").p_value == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)


def test_tasks_weigh_equally_and_keep_their_own_error():
    right = np.repeat([1, 0, 1, 0], [5, 5, 900, 100])
    by_task = only_row(long({"task": np.repeat(["small", "large"], [10, 1000])}, a=right))
    pooled = only_row(long(a=right))
    assert (by_task.score, by_task.stderr) == pytest.approx((0.700, 0.083), abs=6e-4)
    assert (pooled.score, pooled.stderr) == pytest.approx((0.896, 0.0096), abs=5e-5)


def test_a_published_error_of_zero_is_not_believed():
    row = only_row(pd.DataFrame({"model": ["a"], "score": [14 / 307], "n": [307], "stderr": [0.0]}))
    assert row.stderr == pytest.approx(0.0119, abs=5e-5)
    assert (row.low, row.high) == pytest.approx(proportion_confint(14, 307, method="wilson"))


def test_passages_are_the_unit_of_noise():
    row = only_row(long({"cluster": np.repeat(range(4), 5)}, a=np.repeat([1, 1, 0, 0], 5)))
    assert row.stderr == pytest.approx(0.289, abs=5e-4)


def test_identical_epochs_add_nothing():
    row = only_row(pd.concat(long({"repeat": epoch}, a=[1, 1, 0, 0]) for epoch in range(5)))
    assert (row.n, row.stderr) == (4, pytest.approx(0.289, abs=5e-4))


def test_five_of_five_is_not_certainty():
    gap = eb.compare(long(a=[1] * 5, b=[1] * 5), "a", "b")
    assert gap.low < -0.3 and gap.high > 0.3
    assert only_row(long(a=[1] * 5)).low < 0.6


def test_skipping_a_hard_task_lifts_nobody():
    scores = from_board(pd.DataFrame([[60, 40], [58, np.nan]], ["a", "b"]))
    assert list(eb.leaderboard(scores).table.index) == ["a", "b"]
    assert eb.compare(scores, "a", "b").gap == 2


def test_the_lowest_latency_is_first():
    scores = pd.DataFrame({"model": list("bac"), "metric": "latency", "score": [1.4, 1.0, 1.8]})
    assert list(eb.leaderboard(scores).table.index) == list("abc")
    assert eb.compare(scores, "a", "c").gap == pytest.approx(0.8)


@pytest.mark.parametrize("order", ["abc", "cba", "bca"])
def test_tied_scores_share_a_win_and_a_rank(order):
    board = pd.DataFrame({"t": {"a": 0.347, "b": 0.347, "c": 0.2}}).loc[list(order)]
    assert win_rates(board)["t"].to_dict() == {"a": 0.75, "b": 0.75, "c": 0}
    assert eb.leaderboard(from_board(board)).table["rank"].to_dict() == {"a": 1, "b": 1, "c": 3}


def test_macro_f1_has_its_value_and_its_bootstrap_error():
    random = np.random.default_rng(3)
    target = random.choice(3, 400, p=[0.8, 0.15, 0.05])
    guess = np.where(random.random(400) < 0.7, target, random.integers(3, size=400))
    row = only_row(
        long({"metric": "macro_f1", "target": target, "prediction": guess}, a=1.0 * (guess == target))
    )
    draws = [f1_score(target[i], guess[i], average="macro") for i in random.integers(400, size=(300, 400))]
    assert row.score == pytest.approx(f1_score(target, guess, average="macro"))
    assert row.stderr == pytest.approx(np.std(draws), rel=0.12)


def test_a_reply_without_an_answer_is_a_miss_and_no_class():
    target, guess = np.repeat(["yes", "no"], 10), ["yes"] * 10 + ["no"] * 8 + [CUT_OFF, UNPARSED]
    row = only_row(
        long({"metric": "macro_f1", "target": target, "prediction": guess}, a=1.0 * (target == guess))
    )
    assert row.score == pytest.approx(f1_score(target, guess, labels=["yes", "no"], average="macro"))


def test_a_task_that_only_one_model_has_does_not_change_the_unit():
    other = pd.DataFrame({"model": ["a"], "task": "text", "metric": "perplexity", "score": 12.0})
    gap = eb.compare(pd.concat([long(a=[1] * 40, b=[1] * 32 + [0] * 8), other]), "a", "b")
    assert (gap.gap, gap.n, gap.p_value) == (0.2, 40, pytest.approx(2 / 2**8))


def test_perplexity_is_weighted_by_tokens_and_has_its_bootstrap_error():
    random = np.random.default_rng(4)
    tokens, loss = random.integers(5, 200, 300), random.normal(3, 0.5, 300)
    row = only_row(long({"metric": "perplexity", "weight": tokens}, a=np.exp(loss)))
    draws = [np.exp(np.average(loss[i], weights=tokens[i])) for i in random.integers(300, size=(2000, 300))]
    assert row.score == pytest.approx(np.exp(np.average(loss, weights=tokens)))
    assert row.stderr == pytest.approx(np.std(draws), rel=0.06)


def test_a_shift_on_the_same_items_is_the_paired_error_of_the_change():
    a, b, change = np.random.default_rng(5).normal(size=(3, 60))
    panels = [build_panel(as_scores(long(a=x, b=b))) for x in (a, a + change / 4)]
    shift = shift_table(*panels, "a", *(gap_table(panel, "a", ["b"]) for panel in panels)).iloc[0]
    assert shift["change"] == pytest.approx(change.mean() / 4)
    assert shift["stderr"] == pytest.approx(stats.sem(change / 4))


@pytest.mark.parametrize("per_item", [True, False])
def test_leaving_tasks_out_together_equals_leaving_each_out_alone(per_item):
    random = np.random.default_rng(6)
    scores = long(
        {"task": np.repeat(list("wxyz"), 30)},
        **dict(zip("abc", 1.0 * (random.random((3, 120)) < 0.6), strict=True)),
    )
    panel = build_panel(
        as_scores(scores if per_item else scores.groupby(["model", "task"])["score"].mean().reset_index())
    )
    whole, seen = gap_table(panel, "a", ["b", "c"]), []
    for task, gaps, shifts in without_each_task(panel, "a", ["b", "c"]):
        expected = gap_table(panel.only(set("wxyz") - {task}), "a", ["b", "c"])
        pd.testing.assert_frame_equal(gaps, expected)
        change = (expected["gap"] - whole["gap"]).to_numpy() if per_item else [np.nan] * 2
        np.testing.assert_allclose(shifts["change"], change, atol=1e-12)
        seen.append(task)
    assert seen == list("wxyz")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.sampled_from([0, 0.5, 1])] * 2), min_size=1, max_size=12), st.randoms())
def test_a_gap_is_antisymmetric_and_blind_to_the_order_of_rows(items, random):
    a, b = np.array(items, float).T
    scores = long(a=a, b=b)
    gap, back = (
        eb.compare(scores, "a", "b"),
        eb.compare(scores.sample(frac=1, random_state=random.randrange(99)), "b", "a"),
    )
    assert (gap.gap, gap.low, gap.p_value) == pytest.approx((-back.gap, -back.high, back.p_value))
    assert gap.low <= gap.gap <= gap.high and gap.low < gap.high


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("a", "a"), "with itself"),
        (("a", "bb"), "Did you mean 'b'"),
        (("a", "b"), "no scored task or item in common"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(names, message):
    with pytest.raises(eb.InputError, match=message):
        eb.compare(long(a=[1, np.nan], b=[np.nan, 1]), *names)
