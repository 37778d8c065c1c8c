"""The contamination notebook's sections on language models."""

import numpy as np
import pandas as pd
import pytest

import evalbook as eb
from cells import run_notebook
from evalbook.analyses.of_contamination.membership import COLUMNS
from evalbook.errors import Missing
from finetuning import train
from scripted_server import fault, right, serving, sums_study


def stored(folder, tasks="st", leaks=(), ordered=(), familiar=(), shifted=(), behind_on=()):
    """A study of stored results in which `a` leads `b`. `leaks` and `familiar` hold a model and a task: 'as'."""
    rng, scores, rows = np.random.default_rng(0), [], []
    for task in tasks:
        blind = rng.normal(size=200) + np.repeat([2.0 * (task in shifted), 0], 100)
        for model in "ab":
            share = 0.6 if model == "b" else 0.45 if task in behind_on else 0.95
            key = {"format": 1, "model": model, "task": task}
            scores.append(pd.DataFrame(key | {"item": range(600), "score": (rng.random(600) < share) * 1}))
            gains = rng.normal([3 * (model + task in leaks), 3 * (task in ordered)], size=(20, 2)).T
            rows.append(
                pd.DataFrame(key | {"kind": "shard", "size": 8, "gain": gains[0], "blind_gain": gains[1]})
            )
            values = rng.normal(size=200) + np.repeat([1.5 * (model + task in familiar), 0], 100)
            kinds = np.repeat(["item", "reference"], 100)
            rows.append(pd.DataFrame(key | {"kind": kinds, "min_k": values, "zlib": values, "blind": blind}))
    pd.concat(scores).drop(columns="format").to_csv(folder / "s.csv", index=False)
    pd.concat(rows).reindex(columns=COLUMNS).to_csv(folder / "m.csv", index=False)
    (folder / "study.yaml").write_text(
        "claim: a\nresults: s.csv\ncontamination: {membership: {measured: m.csv}}"
    )
    return eb.analyses.contamination(eb.load_study(folder / "study.yaml"))


def clear(frame):
    return set(frame.query("clear")[["model", "task"]].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("truth", "status", "n"),
    [
        ({}, "inconclusive", None),
        ({"leaks": ["bs"]}, "inconclusive", None),
        ({"leaks": ["as"]}, "holds", 600),
        ({"leaks": ["as"], "behind_on": "t"}, "fails", 600),
        ({"leaks": ["as", "at"]}, "fails", None),
        ({"leaks": ["as", "at"], "behind_on": "st"}, "inconclusive", None),
        ({"leaks": ["as", "at", "bs", "bt"]}, "inconclusive", None),
        ({"leaks": ["as", "at"], "ordered": "st"}, "not tested", None),
    ],
)
def test_what_the_order_test_does_to_the_claim(tmp_path, truth, status, n):
    (check,) = stored(tmp_path, **truth).answer.checks
    assert (check.name, check.status, check.n) == ("published order", status, n)


def test_the_frames_name_who_remembers_what(tmp_path):
    found = stored(tmp_path, leaks=["bs", "at"], ordered="t", familiar=["as", "at"], shifted="t")
    assert clear(found.order_tests()) == {("b", "s")}
    assert set(found.order_tests().query("task == 't'")["reading"]) == {"order not arbitrary"}
    assert clear(found.membership_aucs()) == {("a", "s"), ("no model", "t")}
    page = run_notebook("contamination", found.study.source)
    assert page.names["contamination"].answer.checks == found.answer.checks
    assert len(page.figures) == 2 and "order: b on s." in page.text and "reference: a on s." in page.text


def test_nothing_found_and_nothing_to_test(tmp_path):
    found = stored(tmp_path)
    assert not clear(found.order_tests()) and not clear(found.membership_aucs())
    bare = eb.analyses.contamination(eb.load_study(tmp_path / "s.csv"))
    assert bare.order_conditions() == [] and list(bare.membership_rows) == COLUMNS
    for frame in (bare.order_tests, bare.membership_aucs):
        with pytest.raises(Missing):
            frame()


def test_a_file_that_is_not_membership_results(tmp_path):
    found = stored(tmp_path)
    (tmp_path / "m.csv").write_text((tmp_path / "m.csv").read_text().replace("\n1,", "\n2,"))
    with pytest.raises(eb.InputError, match=r"m\.csv is not a file of membership results in format 1"):
        found.membership_aucs()


@pytest.mark.slow
def test_an_endpoint_without_log_probabilities_is_not_tested(tmp_path, monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    (tmp_path / "m.py").write_text("def rival(prompts): return [1] * len(prompts)")
    with serving(lambda body: right(body) if "messages" in body else fault(404)) as server:
        path = sums_study(tmp_path, server.url, 30, more="  rival: {import: 'm.py:rival'}")
        found = eb.analyses.contamination(eb.load_study(path))
        assert found.answer.status == "not tested"
        assert [check.name for check in found.answer.checks] == ["published order"]
        assert "not tested for served" in run_notebook("contamination", path).text
        assert len(server.seen) == 31


@pytest.mark.slow
def test_a_real_leak_is_found_where_it_is_and_nowhere_else(tmp_path):
    """Pythia is trained on one half of a test set. The other half, and the untouched model, raise no alarm."""
    pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    name, rng = "EleutherAI/pythia-14m", np.random.default_rng(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    words = [
        word
        for word in tokenizer.batch_decode([[i] for i in range(1000, 4000)])
        if word[0] == " " and word[1:].isalpha()
    ]
    picks = np.char.strip(rng.choice(words, (180, 6)))
    items = pd.DataFrame({"question": [" ".join(row[:4]) for row in picks], "a": picks[:, 4], "b": picks[:, 5]})
    items["target"] = np.where(rng.random(180) < 0.5, items["a"], items["b"])
    for part, start in (("leaked", 0), ("kept", 60), ("fresh", 120)):
        items[start : start + 60].to_csv(tmp_path / f"{part}.csv", index=False)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    assert (
        list(train(model, tokenizer, items["question"][:60] + " " + items["target"][:60], epochs=20))[-1] == 20
    )
    model.save_pretrained(tmp_path / "tuned")
    tokenizer.save_pretrained(tmp_path / "tuned")
    layout = "choices: [a, b], prompt: {letters: false, question_cue: '', answer_cue: ''}"
    (tmp_path / "study.yaml").write_text(
        f"claim: tuned\nmodels: {{tuned: {{hf: tuned}}, untouched: {{hf: {name}}}}}\n"
        f"tasks: {{leaked: {{data: leaked.csv, {layout}}}, kept: {{data: kept.csv, {layout}}}}}\n"
        "contamination: {membership: {reference: {leaked: fresh.csv, kept: fresh.csv}}}"
    )
    found = eb.analyses.contamination(eb.load_study(tmp_path / "study.yaml"))
    scores = found.membership_aucs().query("not blind")
    assert clear(found.order_tests()) == clear(scores) == {("tuned", "leaked")}
    assert scores.query("model == 'tuned' and task == 'leaked'")["auc"].min() > 0.8
    assert found.answer.status != "holds"
    assert "tuned prefers the published order of leaked" in found.answer.sentence
