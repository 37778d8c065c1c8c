import json

import numpy as np
import pandas as pd
import pytest
import yaml

from evalbook import InputError
from evalbook.checks import judge
from evalbook.cli.perturb import command
from evalbook.models.usercode import imported
from stressed import OWN, TASK, analysis, films

SETTINGS = (
    "claim: exact\nrobustness: {perturbations: [keyboard, contractions, names], severities: [0.2, 0.7]}\n"
)


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def as_table(folder, model, docs, answers):
    rows = [
        {
            "model": model,
            "task": "films",
            "id": doc["id"],
            "score": int(answer == doc["target"]),
            **doc["metadata"],
        }
        for doc, answer in zip(docs, answers, strict=True)
    ]
    pd.DataFrame(rows).to_csv(folder / f"{model}.csv", index=False)


def as_bare_table(folder, model, docs, answers):
    as_table(folder, model, [doc | {"metadata": {}} for doc in docs], answers)


def as_lm_eval(folder, model, docs, answers):
    (folder / model).mkdir()
    stamp, right = (
        "2026-01-01T00-00-00.000000",
        [float(a == doc["target"]) for doc, a in zip(docs, answers, strict=True)],
    )
    results = {
        "results": {"films": {"acc,none": np.mean(right)}},
        "model_name": model,
        "config": {"model": "hf"},
    }
    results |= {"versions": {"films": 1}, "configs": {}, "n-samples": {"films": {"effective": len(docs)}}}
    (folder / model / f"results_{stamp}.json").write_text(json.dumps(results))
    rows = (
        {
            "doc_id": i,
            "doc": doc,
            "doc_hash": str(i),
            "target": doc["label"],
            "filter": "none",
            "metrics": ["acc"],
            "acc": score,
        }
        for i, (doc, score) in enumerate(zip(docs, right, strict=True))
    )
    (folder / model / f"samples_films_{stamp}.jsonl").write_text("\n".join(map(json.dumps, rows)))


def as_inspect(folder, model, docs, answers):
    samples = [
        {"id": doc["id"], "epoch": 1, "input": doc["input"], "target": doc["target"], "metadata": doc["metadata"],
         "scores": {"match": {"value": "C" if answer == doc["target"] else "I"}}}
        for doc, answer in zip(docs, answers, strict=True)
    ]  # fmt: skip
    about = {"model": model, "task": "films", "created": "2026-01-01T00:00:00", "config": {}, "dataset": {}}
    (folder / f"{model}.json").write_text(
        json.dumps({"version": 2, "status": "success", "eval": about, "samples": samples})
    )


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return analysis(films(tmp_path_factory.mktemp("own"), OWN + SETTINGS))


@pytest.mark.parametrize("harness", [as_table, as_bare_table, as_lm_eval, as_inspect])
def test_scores_from_another_harness_give_the_same_analysis(tmp_path, own, harness):
    path = films(tmp_path / "é {x}", SETTINGS)
    command(str(path), tmp_path / "out")
    docs, runs = records(tmp_path / "out" / "films.jsonl"), path.parent / "runs"
    assert len({doc["input"] for doc in docs}) == len(docs)
    runs.mkdir()
    for model in ("exact", "fuzzy"):
        harness(runs, model, docs, imported(f"models.py:{model}", path.parent)([doc["input"] for doc in docs]))
    path.write_text(f"{TASK}{SETTINGS}results: runs\n")
    theirs = analysis(path)
    assert [check.to_json() for check in theirs.answer.checks] == [
        check.to_json() for check in own.answer.checks
    ]
    pd.testing.assert_frame_equal(theirs.drops(), own.drops())
    assert theirs.broken_examples()["perturbed"].equals(own.broken_examples()["perturbed"])


def test_the_share_changed_is_printed_and_an_lm_eval_task_written(tmp_path, capsys):
    command(str(films(tmp_path, SETTINGS)), tmp_path / "out")
    assert "changes 0% at 0.2, 0% at 0.7" in capsys.readouterr().out
    task = yaml.safe_load((tmp_path / "out" / "films.yaml").read_text())
    doc = records(tmp_path / "out" / "films.jsonl")[0]
    assert doc[task["doc_to_choice"]][doc[task["doc_to_target"]]] == doc["target"]


def test_the_target_moves_with_its_option(tmp_path):
    pd.DataFrame({"q": ["One?", "Two?"], "a": "right", "b": "no", "c": "never", "target": "right"}).to_csv(
        tmp_path / "q.csv", index=False
    )
    (tmp_path / "study.yaml").write_text(
        "tasks: {a/b: {data: q.csv, input: q, choices: [a, b, c]}}\nrobustness: {severities: 1}"
    )
    command(str(tmp_path), tmp_path / "out")
    docs = records(tmp_path / "out" / "a_b.jsonl")
    assert len({doc["target"] for doc in docs}) > 2
    for doc in docs:
        assert any(f"{doc['target']}{mark}right" in doc["input"] for mark in (". ", ") ", ": ", " - "))


def test_images_and_tables(tmp_path):
    code = "import numpy as np\nx = np.random.default_rng(0).random((6, 5, 5))\n"
    code += "images, rows = (x, [0, 1] * 3), (x[:, 0], [0, 1] * 3)"
    (tmp_path / "d.py").write_text(code)
    (tmp_path / "study.yaml").write_text("tasks: {i: {import: 'd.py:images'}, t: {import: 'd.py:rows'}}")
    command(str(tmp_path), tmp_path / "out")
    assert np.load(tmp_path / "out" / "i.npy").shape == (
        records(tmp_path / "out" / "i.jsonl")[-1]["input"] + 1,
        5,
        5,
    )
    assert list(records(tmp_path / "out" / "t.jsonl")[0]["input"]) == list("01234")


def test_nothing_of_the_users_is_overwritten(tmp_path):
    path = films(tmp_path, "")
    (tmp_path / "films.yaml").write_text("my own task")
    with pytest.raises(InputError, match="was not written by this command"):
        command(str(path), tmp_path)
    assert (tmp_path / "films.yaml").read_text() == "my own task"
    for _ in range(2):
        command(str(path), tmp_path / "out")
    (tmp_path / "r.csv").write_text("model,score\na,1\n")
    with pytest.raises(InputError, match="has no `tasks`"):
        command(str(tmp_path / "r.csv"), tmp_path / "out")


@pytest.mark.parametrize(
    "reported", [{}, {"target": lambda table: table["label"]}], ids=["left out", "by number"]
)
def test_chance_and_rare_classes_come_from_the_task_whatever_the_harness_reports(tmp_path, reported):
    n = np.arange(400)
    data = {"text": [f"film number {i}" for i in n], "target": np.where(n % 10, "common", "rare")}
    pd.DataFrame(data | {"split": np.where(n < 200, "train", "test")}).to_csv(tmp_path / "d.csv", index=False)
    settings = "tasks: {t: {data: d.csv, split: split}}\nrobustness: {perturbations: [swap], severities: [1]}\n"
    (path := tmp_path / "study.yaml").write_text(settings)
    command(str(path), tmp_path / "out")
    docs = pd.DataFrame(records(tmp_path / "out" / "t.jsonl"))[["id", "label"]].assign(task="t", **reported)
    both = pd.concat([docs.assign(model="a", score=1), docs.assign(model="b", score=1 - docs["label"])])
    both.drop(columns="label").to_csv(tmp_path / "scores.csv", index=False)
    path.write_text(settings + "results: scores.csv")
    found = analysis(path)
    assert found.study.chance == {"t": pytest.approx(0.9)}
    rare = next(
        check for check in judge(found.study.claim, found.group_conditions()) if check.name == "rare classes"
    )
    assert (rare.n, rare.gap) == (20, pytest.approx(1))
