"""The stored results of the shipped study `language-models` are those of its tasks and models."""

import shutil

import pandas as pd
import pytest
import yaml

import evalbook as eb
from evalbook.study import SHIPPED

FOLDER = SHIPPED / "studies" / "language-models"


@pytest.fixture
def stored():
    return pd.read_csv(FOLDER / "scores.csv.gz", dtype={"item": str})


@pytest.fixture
def smallest(tmp_path):
    """live.yaml with its smallest model alone."""
    spec = yaml.safe_load((FOLDER / "live.yaml").read_text())
    spec |= {"claim": None, "models": {"pythia-14m": spec["models"]["pythia-14m"] | {"device": "cpu"}}}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    shutil.copy(FOLDER / "tasks.py", tmp_path)
    return eb.load_study(tmp_path)


def test_every_model_has_a_score_for_every_generated_item(stored, smallest):
    assert (stored["score"] == (stored["prediction"] == stored["target"])).all()
    assert set(stored.groupby(["model", "task", "variant", "severity"], dropna=False).size()) == {200}
    for task, dataset in smallest.datasets.items():
        rows = stored[stored["task"] == task]
        assert set(zip(rows["item"], rows["target"], strict=True)) == set(
            zip(dataset.items, dataset.target, strict=True)
        )


def test_the_membership_results_are_read_without_a_model():
    found = eb.analyses.contamination(eb.load_study("language-models"))
    assert len(found.order_tests()) == 15
    assert len(found.membership_aucs().query("not blind")) == 45


@pytest.mark.slow
def test_the_smallest_model_gives_its_stored_results_again(stored, smallest):
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    key = ["model", "task", "variant", "severity", "item"]
    both = eb.analyses.robustness(smallest).all_scores().merge(stored, on=key)
    assert len(both) == (stored["model"] == "pythia-14m").sum()
    # A near tie can tip on another processor.
    assert (both["prediction_x"].astype(str) == both["prediction_y"]).mean() > 0.995, "run make.py again"
    job = eb.analyses.contamination(smallest).membership_jobs()[0]
    (now,), then = smallest.run([job]), pd.read_csv(FOLDER / "membership.csv.gz")
    then = then[(then["model"] == job.model) & (then["task"] == job.task)].reset_index(drop=True)
    columns = ["kind", "gain", "min_k", "min_k_plus", "zlib"]
    pd.testing.assert_frame_equal(now[columns], then[columns], atol=0.05, rtol=0.01)
