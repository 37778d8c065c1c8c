"""Studies whose truth is known reach the verdict that they deserve."""

import json

import numpy as np
import pandas as pd
import pytest

import evalbook as eb
from evalbook.analyses.overview import decide
from evalbook.checks import judge
from evalbook.verdict import changes, outcomes
from synthetic import answers, study_file, verdict_of

CLAIM = "claim: {model: ours, over: [rival]}"


@pytest.mark.parametrize(
    ("skills", "settings", "name"),
    [
        ({"ours": 1.5, "rival": 0}, CLAIM, "supported"),
        ({"ours": 1.5, "rival": 0}, "", "supported"),
        ({"ours": 0, "rival": 0}, CLAIM, "unsupported"),
        ({"ours": 1.5, "rival": 0}, "claim: {model: ours, margin: 0.3}", "unsupported"),
        ({"ours": 0, "rival": 1.5}, CLAIM, "refuted"),
        ({"a": 1.5, "b": 1.5, "c": -1}, "", "no clear leader"),
        ({"alone": 1}, "", None),
    ],
)
def test_each_verdict(tmp_path, skills, settings, name):
    assert verdict_of(study_file(tmp_path, answers(skills), settings)).name == name


def test_supported_comes_with_its_reach(tmp_path):
    verdict = verdict_of(study_file(tmp_path, answers({"ours": 1.5, "rival": 0})))
    tested = [
        name
        for name, pillar in json.loads(verdict.to_json())["pillars"].items()
        if pillar["status"] != "not tested"
    ]
    assert tested == []  # on one task, ranking has only a copy of the headline
    assert verdict.title == "supported (0 of 4 pillars held)"


def test_a_tie_at_the_top_names_those_beaten_and_those_not(tmp_path):
    verdict = verdict_of(study_file(tmp_path, answers({"a": 1.5, "b": 1.5, "c": -1})))
    assert verdict.beaten == ("c",)
    assert "a could be first too; 1 other could not" in verdict.sentence


def test_a_crashed_pillar_leaves_the_verdict_incomplete(tmp_path):
    study = eb.load_study(study_file(tmp_path, answers({"ours": 1.5, "rival": 0})))
    verdict = decide(study, {}, {"scaling": "It crashed."})
    assert (verdict.name, verdict.status("scaling")) == ("incomplete", "error")


@pytest.mark.parametrize(("under_typos", "name"), [(-1.5, "qualified"), (1.0, "supported")])
def test_a_planted_fragility_demotes_the_claim(tmp_path, under_typos, name):
    clean = answers({"ours": 1.5, "rival": 0}, variant="clean", severity=0)
    typos = answers({"ours": under_typos, "rival": -0.5}, seed=1, variant="typos", severity=0.3)
    verdict = verdict_of(study_file(tmp_path, pd.concat([clean, typos]), CLAIM))
    assert verdict.name == name
    assert ("behind rival" in verdict.sentence) == (name == "qualified")


def test_a_lead_bought_with_more_data_demotes_the_claim(tmp_path):
    sizes = {100: (-1.5, -0.5), 1000: (-0.7, 0.3), 10_000: (1.5, None)}
    parts = [
        answers({"ours": ours} | ({} if rival is None else {"rival": rival}), seed=size, train_size=size)
        for size, (ours, rival) in sizes.items()
    ]
    verdict = verdict_of(study_file(tmp_path, pd.concat(parts), CLAIM))
    assert (verdict.name, verdict.status("scaling")) == ("qualified", "fails")


MODELS = """
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

memory, plain = KNeighborsClassifier(1), LogisticRegression()
"""


def test_a_planted_leak_demotes_the_claim(tmp_path):
    # Labels are noisy, so only a model that has seen a test row can be sure of it.
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1200, 8)).round(4)).add_prefix("x")
    table["target"] = (table["x0"] + rng.normal(size=1200) > 0).astype(int)
    table["split"] = np.repeat(["train", "test"], 600)
    leaked = table[table["split"] == "test"].head(400).assign(split="train")
    pd.concat([table, leaked]).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "models.py").write_text(MODELS)
    (tmp_path / "study.yaml").write_text(
        "claim: memory\ntasks: {noisy: {data: data.csv, split: split}}\n"
        "models: {memory: {import: 'models.py:memory'}, plain: {import: 'models.py:plain'}}"
    )
    study = eb.load_study(tmp_path)
    verdict = decide(study, {"contamination": eb.analyses.contamination(study).answer.checks}, {})
    assert (verdict.headline.status, verdict.name) == ("holds", "qualified")


@pytest.mark.slow
def test_random_slices_of_a_true_lead_do_not_demote_it(tmp_path):
    demoted, runs = 0, 60
    for seed in range(runs):
        scores = answers({"ours": 0.7, "rival": 0}, seed=seed)
        study = eb.load_study(study_file(tmp_path, scores, CLAIM))
        side = np.tile(np.random.default_rng(seed).integers(8, size=400), 2)
        slices = [study.condition(f"slice {i}", scores[side == i]) for i in range(8)]
        demoted += any(check.status == "fails" for check in judge(study.claim, slices))
    assert demoted <= 0.05 * runs + 2 * (0.05 * 0.95 * runs) ** 0.5


def test_a_stored_verdict_is_compared_by_its_statuses_and_not_its_numbers(tmp_path):
    def of(skill, seed):
        path = study_file(tmp_path, answers({"ours": skill, "rival": 0}, seed=seed), CLAIM)
        return outcomes(verdict_of(path).to_json())

    assert changes(of(2, 0), of(2, 1)) == []
    assert "the verdict: refuted, stored as supported" in changes(of(2, 0), of(-2, 0))


def test_a_model_within_a_negative_margin_is_not_called_ahead(tmp_path):
    scores = answers({"ours": 0, "rival": 0.2}, 2000)
    verdict = verdict_of(study_file(tmp_path, scores, "claim: {model: ours, margin: -0.2}"))
    assert verdict.headline.gap < 0
    assert verdict.sentence.startswith("ours trails rival by 3.5 points (0.7 to 6.4), which is within")
