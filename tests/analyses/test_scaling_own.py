"""Curves of the models that evalbook trains, and the grid of runs behind them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import evalbook as eb
from evalbook.analyses import of_scaling
from evalbook.analyses.of_scaling.evidence import budget_rows
from evalbook.cli import application
from evalbook.models import ModelSpec
from evalbook.scaling.splits import subset_hash
from evalbook.study import Job

MODELS = """
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
bayes, stump, crowd = GaussianNB(), DecisionTreeClassifier(max_depth=1), KNeighborsClassifier(40)
"""


def examples():
    rng = np.random.default_rng(0)
    target = np.repeat([0, 1, 2], [200, 190, 10])
    return pd.DataFrame(rng.normal(size=(400, 3)) + 2.5 * np.eye(3)[target], columns=list("xyz")).assign(
        target=target
    )


def study(folder, models=("bayes", "stump"), settings="sizes: [32, 64]", data=None, code=MODELS):
    folder.mkdir(exist_ok=True)
    (examples() if data is None else data).to_csv(folder / "data.csv", index=False)
    (folder / "models.py").write_text(code)
    lines = ["tasks: {blobs: {data: data.csv}}", f"scaling: {{draws: 3, {settings}}}", "models:"]
    (folder / "study.yaml").write_text(
        "\n".join(lines + [f"  {m}: {{import: 'models.py:{m}'}}" for m in models])
    )
    return eb.load_study(folder)


@pytest.fixture
def fits(monkeypatch):
    """The model and the training size of every fit that is made."""
    made, load = [], ModelSpec.load

    def counted(spec, folder, dataset, rows, seed):
        made.append((spec.import_.split(":")[1], len(rows)))
        return load(spec, folder, dataset, rows, seed)

    monkeypatch.setattr(ModelSpec, "load", counted)
    return made


def exported(folder):
    result = CliRunner().invoke(application(), ["splits", str(folder), "--out", str(folder / "out")])
    assert result.exit_code == 0, result.output
    return [(folder / "out" / name).read_bytes() for name in ("splits.json", "rows.json")]


def test_the_curve_is_what_a_harness_gets_from_the_exported_splits(tmp_path):
    from sklearn.naive_bayes import GaussianNB

    points = of_scaling.curves(study(tmp_path)).query("curve == 'bayes'").set_index("budget")["score"] / 100
    splits, rows = map(json.loads, exported(tmp_path))
    data, task, scores = examples().set_axis(rows["tasks"]["blobs"]), splits["tasks"]["blobs"], []
    test = data.loc[task["test"]["items"]]
    for draw in task["draws"]:
        subset = draw["subsets"][0]
        train = data.loc[draw["order"][: subset["rows"]]]
        assert subset_hash(train.index) == subset["sha256"] and not set(train.index) & set(test.index)
        scores.append(
            GaussianNB().fit(train[list("xyz")], train["target"]).score(test[list("xyz")], test["target"])
        )
    assert splits["format"] == rows["format"] == 1 and len(scores) == 3
    assert list(points.index) == [32, 64, 280] and points[32] == pytest.approx(np.mean(scores))


def test_the_export_ignores_the_order_of_rows(tmp_path):
    study(tmp_path / "a"), study(tmp_path / "b {é}", data=examples().sample(frac=1, random_state=0))
    (first, first_rows), (second, second_rows) = exported(tmp_path / "a"), exported(tmp_path / "b {é}")
    assert first == second and first_rows != second_rows


def test_bare_results_have_no_splits(tmp_path):
    (tmp_path / "s.csv").write_text("model,score\na,1\n")
    result = CliRunner().invoke(application(), ["splits", str(tmp_path / "s.csv")])
    assert "has no `tasks`" in str(result.exception)


def test_adding_a_size_or_a_model_fits_only_that(tmp_path, fits):
    def new_fits(**changes):
        fits.clear()
        assert len(of_scaling.budget_gaps(study(tmp_path, **changes)))
        return sorted(fits)

    assert len(new_fits()) == 2 * (2 * 3 + 1)
    assert new_fits() == []
    assert new_fits(settings="sizes: [32, 48, 64]") == [("bayes", 48)] * 3 + [("stump", 48)] * 3
    code = MODELS + "other = DecisionTreeClassifier(max_depth=1, criterion='entropy')"
    assert {name for name, _ in new_fits(models=("bayes", "stump", "other"), code=code)} == {"other"}


def test_each_draw_trains_with_its_own_seed(tmp_path):
    code = MODELS + "from sklearn.dummy import DummyClassifier\ndice = DummyClassifier(strategy='uniform')"
    rows = budget_rows(study(tmp_path, ("bayes", "dice"), code=code))
    assert rows.query("model == 'dice' and train_size == 32").groupby("seed")["score"].mean().nunique() > 1


def test_a_model_that_fails_on_a_small_subset_loses_only_that_point(tmp_path):
    found = eb.analyses.scaling(study(tmp_path, ("crowd", "stump"), "sizes: [32, 64, 5000]"))
    assert found.curves().query("curve == 'crowd'")["budget"].tolist() == [64, 280]
    _, failed, skipped = found.curve_notes()
    assert "32 examples: model 'crowd' failed" in failed and "5000" in skipped
    with pytest.raises(eb.InputError, match="model 'crowd' failed on task 'blobs'"):
        found.study.run([Job("crowd", "blobs", rows=found.study.datasets["blobs"].train[:10])])


def test_costs_are_recorded_and_stay_out_of_the_checks(tmp_path):
    first, second = (eb.analyses.scaling(study(tmp_path / name)) for name in "ab")
    costs = first.run_costs()
    assert (costs[["fit_seconds", "predict_seconds", "numbers_learned"]] > 0).all(axis=None) and costs[
        "hardware"
    ].all()
    assert not costs["fit_seconds"].equals(second.run_costs()["fit_seconds"])
    assert first.answer.checks == second.answer.checks
    assert sorted(first.timed_runs()["budget"]) == pytest.approx(sorted(costs["seconds"].clip(lower=1e-4)))


@pytest.mark.parametrize("resource", ["seconds", "params"])
def test_own_runs_along_another_resource(resource, tmp_path):
    found = eb.analyses.scaling(study(tmp_path, ("crowd", "bayes"), f"sizes: [64, 128], resource: {resource}"))
    assert set(found.curves()["resource"]) == {resource} and (found.curves()["curve"] == "crowd").sum() == 3
    assert found.answer.checks and found.frontier()["on_frontier"].any()


def test_a_heavy_model_does_all_of_its_work_in_one_stretch(tmp_path, fits, monkeypatch):
    monkeypatch.setattr(ModelSpec, "heavy", True)
    opened = study(tmp_path)
    opened.jobs = 2
    opened.run(of_scaling.jobs(opened))
    assert [name for name, _ in fits] == ["bayes"] * 7 + ["stump"] * 7


@pytest.mark.slow
def test_workers_give_the_same_runs(tmp_path):
    one, two = study(tmp_path / "a"), study(tmp_path / "b")
    two.jobs = 2
    jobs = [replace(job, costs=False) for job in of_scaling.jobs(one)]
    pd.testing.assert_frame_equal(pd.concat(one.run(jobs)), pd.concat(two.run(jobs)))
