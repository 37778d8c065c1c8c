"""How many items a gap needs, and which check stands for a family."""

import math

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import TTestPower

from evalbook.checks import Check, Claim, condition, detectable, judge, size_for, worst
from evalbook.inference import build_panel, gap_table
from evalbook.scores import as_scores


def row(gap, n=20):
    return pd.Series({"gap": gap, "stderr": n**-0.5, "n": n, "df": n - 1})


@pytest.mark.parametrize("gap", [0.05, 0.2, 0.5])
def test_the_items_needed_give_four_in_five(gap):
    exact = TTestPower().solve_power(gap, alpha=0.05, power=0.8)
    assert exact <= size_for(row(gap), gap) <= 1.1 * exact


def test_the_detectable_gap_gives_four_in_five():
    assert TTestPower().power(detectable(row(0)), 20, 0.05) == pytest.approx(0.8, abs=0.005)


def test_no_number_of_items_settles_a_lead_that_seeds_hide():
    noise = np.random.default_rng(0).normal(size=500)
    runs = [("a", seed, level + noise - noise.mean()) for seed, level in enumerate([-0.2, 0.1, 0.4])] + [
        ("b", 0, 0 * noise)
    ]
    frames = (
        pd.DataFrame({"model": model, "seed": seed, "item": range(500), "score": x}) for model, seed, x in runs
    )
    panel, claim = build_panel(as_scores(pd.concat(frames))), Claim("a", ("b",))
    gap = gap_table(panel, "a", ["b"]).iloc[0]
    assert gap["fixed"] == pytest.approx(0.3 / 3**0.5) and size_for(gap, gap["gap"]) == math.inf
    assert "more seeds, not only more items" in judge(claim, [condition(claim, "all", "", panel)])[0].sentence


def test_a_family_is_as_good_as_its_worst_check():
    checks = [
        Check(name, status, "", gap=gap, low=gap - 1)
        for name, status, gap in [
            ("a", "holds", 3),
            ("b", "holds", 2),
            ("c", "inconclusive", -1),
            ("d", "fails", 0.5),
        ]
    ]
    assert [worst(checks[:n]).name for n in (2, 3, 4)] == ["b", "c", "d"]
