"""The settings that several pillars share, under each of their spellings."""

import pandas as pd
import pytest

import evalbook as eb
from synthetic import study_file


def study(folder, settings, scores=(0.8, 0.6), **columns):
    table = pd.DataFrame({"model": ["a", "b"], "task": "t", "score": scores, "n": 100, **columns})
    return eb.load_study(study_file(folder, table, settings))


@pytest.mark.parametrize(
    ("settings", "scores", "metric", "level"),
    [
        ("chance: 0.25", (80, 60), "accuracy", 0.25),
        ("chance: {t: 0.25}", (0.8, 0.6), "accuracy", 0.25),
        ("robustness: {chance: 0.25}", (80, 60), "accuracy", 0.25),
        ("scaling: {chance: 25}", (80, 60), "accuracy", 0.25),
        ("scaling: {chance: 0.75}", (0.2, 0.4), "error_rate", 0.25),
        ("scaling: {chance: 0.5}\nrobustness: {chance: 0.25}", (0.8, 0.6), "accuracy", 0.25),
        ("chance: 6.9", (2.5, 3.5), "loss", 6.9),
    ],
)
def test_chance(settings, scores, metric, level, tmp_path):
    assert study(tmp_path, settings, scores, metric=metric).chance == {"t": level}


def test_chance_is_a_share(tmp_path):
    with pytest.raises(eb.InputError, match="`chance` is 25"):
        _ = study(tmp_path, "chance: 25", (80, 60), metric="accuracy").chance


@pytest.mark.parametrize("form", ["released: %s", "scaling: {released: %s}", "contamination: {released: %s}"])
def test_stated_dates_come_before_those_of_the_scores(form, tmp_path):
    found = study(tmp_path, form % "{a: 2020-02-02}", date=["2024-01-01", "2023-01-01"]).released
    assert found.to_dict() == {"a": pd.Timestamp("2020-02-02"), "b": pd.Timestamp("2023-01-01")}


def test_the_days_of_one_evaluation_are_no_releases(tmp_path):
    assert study(tmp_path, "", date=["2024-01-01", "2024-01-09"]).released.empty
