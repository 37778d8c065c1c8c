"""The contamination pillar on studies with a known truth."""

import random
import re

import numpy as np
import pandas as pd
import pytest

import evalbook as eb
from cells import run_notebook
from evalbook.analyses.of_contamination import prepare
from evalbook.errors import Missing
from prose import among_filler, benchmark, json_lines, paragraph, sentence
from synthetic import answers, study_file

ITEMS = benchmark(400)
LEAKED = ITEMS["item"][:150]
CORPUS = "contamination: {items: items.csv, corpus: web.jsonl}"


def pillar(folder, scores, settings, leaked=150, items=ITEMS):
    path = study_file(folder, scores, settings)
    items.to_csv(folder / "items.csv", index=False)
    (folder / "web.jsonl").write_bytes(json_lines(among_filler([*ITEMS["text"][:leaked], "nothing"])))
    (folder / "other.jsonl").write_bytes(json_lines(["nothing at all"]))
    return eb.analyses.contamination(eb.load_study(path))


def page_of(analysis):
    """The shipped notebook on the study. It must test just what the library does without it."""
    study = analysis.study
    page = run_notebook("contamination", study.source, study.folder / "out")
    assert page.names["contamination"].answer.checks == analysis.answer.checks
    assert not re.search(r"\b(nan|None)\b", page.text) and str(study.folder) not in page.text
    return page


def memorised(skills=None, **columns):
    scores = answers(skills or {"ours": 0, "rival": 0, "third": -0.2}, **columns)
    scores.loc[(scores["model"] == "ours") & scores["item"].isin(LEAKED), "score"] = 1
    return scores


def test_a_lead_made_of_leaked_items_fails(tmp_path):
    analysis = pillar(tmp_path, scores := memorised(), CORPUS.replace("web.jsonl", f"'{tmp_path}/web.jsonl'"))
    (check,) = analysis.answer.checks
    assert (check.status, check.n) == ("fails", 250) and "without the 150 items" in check.sentence
    assert check.gap == pytest.approx(eb.compare(scores[~scores["item"].isin(LEAKED)], "ours", check.rival).gap)
    assert analysis.item_statuses()["flagged"].sum() == 150
    assert analysis.overlaps().set_index("status")["share"].to_dict() == {"copy": 37.5, "not found": 62.5}
    assert analysis.flagged_gains().query("clear")["model"].tolist() == ["ours"]
    assert analysis.published_rules()["flagged"].iloc[0] == 37.5
    page = page_of(analysis)
    assert len(page.figures) == 3 and "<mark>" in str(page.outputs)
    assert not any(str(tmp_path) in path.read_text() for path in (tmp_path / "out/tables").iterdir())


@pytest.mark.parametrize(
    ("more", "tiers"), [("", "and rewordings"), (", reworded: false", "not for rewordings")]
)
def test_the_sentence_says_how_little_was_searched_and_for_what(tmp_path, more, tiers):
    sentence = pillar(tmp_path, PLAIN, CORPUS.replace("web.jsonl", f"other.jsonl{more}")).answer.sentence
    assert "Searched 1 document (" in sentence and tiers in sentence


def test_no_frame_quotes_an_item_when_quotes_are_off(tmp_path):
    items = ITEMS.assign(item="a secret " + ITEMS["item"])
    items.loc[10, "text"] = items["text"][1]
    scores = PLAIN.assign(item="a secret " + PLAIN["item"])
    analysis = pillar(tmp_path, scores, f"quotes: false\n{CORPUS}", items=items)
    shown = page_of(analysis).text
    for name in ("item_statuses", "matches", "repeated_items"):
        shown += getattr(analysis, name)().to_csv()
    shown += analysis.searches[0].found.matches["excerpt"].to_csv()
    assert "a secret" not in shown and ITEMS["text"][0][:30] not in shown
    for frame in (analysis.matched_pairs, analysis.image_pairs, lambda: analysis.texts):
        with pytest.raises(Missing):
            frame()


def test_a_real_lead_survives_a_leak_and_no_benchmark_is_called_clean(tmp_path):
    scores = answers({"ours": 1.5, "rival": 0})
    assert pillar(tmp_path / "a", scores, CORPUS).answer.status == "holds"
    analysis = pillar(tmp_path / "b", scores, CORPUS, leaked=0)
    assert analysis.answer.status == "holds" and "no overlap found in the corpus" in analysis.answer.sentence
    assert not analysis.item_statuses()["flagged"].any() and analysis.matches().empty


def test_each_pair_drops_what_either_of_its_models_saw(tmp_path):
    settings = (
        "claim: ours\ncontamination: {items: items.csv, model_corpus: {ours: other.jsonl, rival: web.jsonl}}"
    )
    analysis = pillar(tmp_path, answers({"ours": 2, "rival": 0, "third": 0}), settings)
    sizes = analysis.unflagged_gaps().query("items == 'unflagged'").set_index("rival")["n"]
    assert (
        sizes.to_dict() == {"rival": 250, "third": 400}
        and "training data of third was not searched" in analysis.answer.sentence
    )


def test_the_share_by_threshold_counts_an_item_in_any_corpus(tmp_path):
    analysis = pillar(tmp_path, PLAIN, CORPUS.replace("}", ", model_corpus: {ours: other.jsonl}}"), leaked=100)
    assert analysis.threshold_curves().query("threshold == 1")["flagged"].tolist() == [25, 25, 0]


def test_a_rivals_corpus_cannot_clear_the_claimed_model(tmp_path):
    settings = "claim: ours\ncontamination: {items: items.csv, model_corpus: {rival: web.jsonl}}"
    assert pillar(tmp_path, answers({"ours": 2, "rival": 0}), settings).answer.status == "inconclusive"


def totals(scores):
    return scores.groupby(["model", "task"], as_index=False)["score"].mean().assign(n=400)


PLAIN = answers({"ours": 1.5, "rival": 0})


HOSTILE = {"ours": "_$x^$ <b>", "rival": "=1+1 \\frac{"}
CROWD = answers({"ours": 2} | {f"m{k}": -k / 1000 for k in range(999)})
LOSSES = totals(answers({"ours": -2, "rival": 0}, task="exam")).assign(metric="loss", score=[3.0, 9.0])
AWKWARD = {
    "no evidence": (PLAIN, "", 0, "not tested", None),
    "all leaked": (PLAIN, CORPUS, 400, "inconclusive", None),
    "totals with a leak": (totals(PLAIN), CORPUS, 150, "not tested", None),
    "totals without": (totals(PLAIN), CORPUS, 0, "holds", 400),
    "one model": (answers({"ours": 0}), CORPUS, 150, "not tested", None),
    "lower is better": (PLAIN.assign(metric="error", score=1 - PLAIN["score"]), CORPUS, 150, "holds", 250),
    "missing cells": (PLAIN.drop(PLAIN.index[100:200]), CORPUS, 150, "holds", 200),
    "ten items": (answers({"ours": 1, "rival": 0}, items=10), CORPUS, 3, "inconclusive", 7),
    "a task without items": (
        pd.concat([PLAIN, totals(answers({"ours": 2, "rival": 0}, task="exam"))]),
        CORPUS,
        150,
        "holds",
        250,
    ),
    "mixed units": (pd.concat([PLAIN.assign(metric="accuracy"), LOSSES]), CORPUS, 150, "not tested", 1),
    "hostile names": (PLAIN.replace(HOSTILE).assign(task="$t$ <i>"), CORPUS, 150, "holds", 250),
    "1,000 models": (CROWD, CORPUS, 150, "holds", 250),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_every_kind_of_study_gets_an_answer(tmp_path, name):
    *study, status, n = AWKWARD[name]
    assert [(check.status, check.n) for check in pillar(tmp_path, *study).answer.checks] == [(status, n)]


@pytest.mark.slow
@pytest.mark.parametrize("name", AWKWARD)
def test_the_notebook_runs_on_every_kind_of_study(tmp_path, name):
    page = page_of(pillar(tmp_path, *AWKWARD[name][:3]))
    assert "<b>" not in str([output.get("text/html") for output in page.outputs])


def test_a_check_on_mostly_too_short_items_cannot_hold(tmp_path):
    items = ITEMS.assign(text=ITEMS["text"].where(ITEMS.index < 50, "why " + ITEMS["item"]), answer="")
    analysis = pillar(tmp_path, PLAIN, CORPUS, leaked=0, items=items)
    assert analysis.answer.status == "inconclusive" and "350 are too short" in analysis.answer.sentence
    assert analysis.overlaps().set_index("status")["items"].to_dict() == {"not found": 50, "too short": 350}
    assert repr(analysis.searches[0].found).startswith("No overlap with 50 items")


@pytest.mark.parametrize("scores", [PLAIN, totals(PLAIN)], ids=["items", "totals"])
@pytest.mark.parametrize(("known", "status"), [(150, "inconclusive"), (390, "holds")])
def test_items_without_text_are_counted_and_cannot_be_cleared(tmp_path, scores, known, status):
    answer = pillar(tmp_path, scores, CORPUS, leaked=0, items=ITEMS[:known]).answer
    assert answer.status == status and f"text of {400 - known} items is unknown" in answer.sentence


def test_a_search_for_one_task_in_three_cannot_hold(tmp_path):
    others = [answers({"ours": 2, "rival": 0}, 400, seed, task) for seed, task in enumerate(["exam", "test"])]
    scores = pd.concat([PLAIN, *others])
    answer = pillar(tmp_path, scores, CORPUS, leaked=0, items=ITEMS.assign(task="quiz")).answer
    assert answer.status == "inconclusive" and "exam and test were not searched" in answer.sentence


def test_items_that_are_all_too_short_test_nothing(tmp_path):
    analysis = pillar(tmp_path, PLAIN, CORPUS, items=ITEMS.assign(text="why " + ITEMS["item"], answer=""))
    assert analysis.answer.status == "not tested" and set(analysis.item_statuses()["status"]) == {"too short"}
    page_of(analysis)


@pytest.mark.parametrize(
    ("settings", "items", "message"),
    [
        ("contamination: {corpus: web.jsonl}", ITEMS, "no item's text is known"),
        (CORPUS.replace("web", "no*"), ITEMS, "no file matches"),
        (CORPUS, ITEMS.assign(item="x" + ITEMS["item"]), "are not those of the scores"),
        ("contamination: {items: items.csv, model_corpus: {our: web.jsonl}}", ITEMS, "Did you mean 'ours'"),
        ("contamination: {twins: {quiz: quiss}}", ITEMS, "Did you mean 'quiz'"),
        ("contamination: {twins: {quiz: quiz}}", ITEMS, "as a public task and as a fresh one"),
        ("contamination: {cutoffs: {ours: 2024-01-01}}", ITEMS, "needs each item's date"),
        (
            "contamination: {items: items.csv, cutoffs: {ours: 2024-01-01}}",
            ITEMS.assign(date="01/02/2024"),
            "YYYY-MM-DD",
        ),
    ],
    ids=range(8),
)
def test_bad_settings_are_refused_before_any_notebook_runs(tmp_path, settings, items, message):
    with pytest.raises(eb.InputError, match=message):
        prepare(pillar(tmp_path, PLAIN, settings, items=items).study)


def test_ids_that_count_from_another_start_are_refused(tmp_path):
    scores = PLAIN.assign(item=PLAIN["item"].str[1:].astype(int) + 1)
    with pytest.raises(eb.InputError, match="are not those of the scores"):
        prepare(pillar(tmp_path, scores, CORPUS, items=ITEMS.drop(columns="item")).study)


def test_repeats_and_conflicting_answers(tmp_path):
    items = ITEMS.copy()
    items.loc[10, "text"] = items["text"][1].upper()
    items.loc[20, ["text", "answer"]] = items.loc[2, ["text", "answer"]].tolist()
    items.loc[30, "text"] = items["text"][3].replace("coins", "pence")
    table = pillar(tmp_path, PLAIN, CORPUS, items=items).repeated_items().query("kind != 'not found'")
    assert table.drop(columns="task").to_numpy().tolist() == [
        ["q10", "q1", "copy", True],
        ["q20", "q2", "copy", False],
        ["q30", "q3", "near copy", False],
    ]


@pytest.mark.parametrize("in_scores", [False, True])
def test_a_lead_on_items_from_before_the_cutoff_alone_fails(tmp_path, in_scores):
    dates = pd.Series(np.where(ITEMS.index < 150, "2023-05-01", "2024-06-01"), ITEMS["item"])
    scores = memorised().assign(**{"item_date": lambda rows: rows["item"].map(dates)} if in_scores else {})
    settings = "contamination: {cutoffs: {ours: 2024-01-01, rival: 2023-12-01}" + (
        "}" if in_scores else ", items: items.csv}"
    )
    analysis = pillar(tmp_path, scores, settings, items=ITEMS.assign(date=dates.to_numpy()))
    (check,) = analysis.answer.checks
    assert (check.name, check.status, check.n) == ("items after the cutoff", "fails", 250)
    assert analysis.older_gains().query("clear")["model"].tolist() == ["ours"]
    assert in_scores or len(page_of(analysis).figures) == 1


def test_the_check_is_shown_when_every_item_is_newer_than_the_cutoff(tmp_path):
    settings = "contamination: {items: items.csv, cutoffs: {ours: 2024-01-01}}"
    analysis = pillar(tmp_path, PLAIN, settings, items=ITEMS.assign(date="2024-05-01"))
    assert analysis.answer.status == "holds" and page_of(analysis).text.count(analysis.answer.sentence) == 3


def test_a_lead_that_a_fresh_twin_does_not_repeat_fails(tmp_path):
    skills = {f"m{k}": k / 6 - 1 for k in range(10)}
    scores = [
        answers(skills | {"ours": skill}, 1000, seed, task)
        for seed, (task, skill) in enumerate({"public": 2, "fresh": -0.5}.items())
    ]
    analysis = pillar(
        tmp_path,
        pd.concat(scores),
        "claim: {model: ours, tasks: public}\ncontamination: {twins: {public: fresh}}",
    )
    assert [(check.name, check.status) for check in analysis.answer.checks] == [("fresh twins", "fails")]
    assert analysis.twin_excesses().query("clear")["model"].tolist() == ["ours"]
    assert len(page_of(analysis).figures) == 1


def test_newer_models_at_equal_compute_are_described_and_not_judged(tmp_path):
    rng = np.random.default_rng(0)
    compute, newer = rng.uniform(21, 24, 30), np.arange(30) % 2
    scores = pd.DataFrame({"model": [f"m{k}" for k in range(30)], "task": "quiz", "flops": 10**compute})
    scores = scores.assign(
        date=np.where(newer, "2024-03-01", "2023-03-01"),
        score=0.1 * (compute - 19) + 0.1 * newer + rng.normal(0, 0.003, 30),
    )
    analysis = pillar(tmp_path, scores, "")
    assert analysis.release_gains()["gain"].item() == pytest.approx(10, abs=0.5)
    assert analysis.release_scores()["score"].tolist() == pytest.approx(
        100 * scores.set_index("model")["score"][analysis.release_scores()["model"]]
    )
    assert analysis.answer.status == "not tested" and len(page_of(analysis).figures) == 1


MODELS = """
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

rows = KNeighborsClassifier(1)
words = make_pipeline(TfidfVectorizer(), KNeighborsClassifier(1))
guess = DummyClassifier()
"""


def own_study(folder, inputs, model, leaked, settings=""):
    """Labels are random, so only memory can lead."""
    table = inputs.assign(
        target=np.random.default_rng(0).integers(0, 4, 400), split=["test"] * 200 + ["train"] * 200
    )
    pd.concat([table, table[:leaked].assign(split="train")]).to_csv(folder / "data.csv", index=False)
    (folder / "models.py").write_text(MODELS)
    (folder / "study.yaml").write_text(
        f"claim: memory\ntasks: {{quiz: {{data: data.csv, split: split}}}}\n{settings}\n"
        f"models: {{memory: {{import: 'models.py:{model}'}}, guess: {{import: 'models.py:guess'}}}}"
    )
    return eb.analyses.contamination(eb.load_study(folder))


@pytest.mark.parametrize("kind", ["table", "text", "short text"])
def test_a_tasks_own_training_split_is_searched(tmp_path, kind):
    rng = random.Random(0)
    texts = [paragraph(rng) if kind == "text" else sentence(rng, 5) for _ in range(400)]
    inputs = (
        pd.DataFrame(np.random.default_rng(2).normal(size=(400, 9))).add_prefix("x")
        if kind == "table"
        else pd.DataFrame({"text": texts})
    )
    analysis = own_study(tmp_path, inputs, "rows" if kind == "table" else "words", 80)
    assert analysis.study.standing.check.status == "holds"
    assert [(check.status, check.n) for check in analysis.answer.checks] == [("fails", 120)]
    assert (
        analysis.matches()["complete"].sum() == 80
        and "Searched 280 training examples" in analysis.answer.sentence
    )
    assert len(analysis.matched_pairs()) == (6 if kind == "table" else 2)


def doubted(analysis):
    return [doubt.status for doubt in analysis.unflagged_conditions()[0].doubts] == ["holds"]


def test_a_training_split_clears_only_a_model_that_was_trained_on_it(tmp_path):
    analysis = own_study(tmp_path, pd.DataFrame({"text": ITEMS["text"]}), "words", 0)
    assert not doubted(analysis)
    analysis.study.learners = ["guess"]  # the other is a function, a pretrained model or a file of scores
    assert doubted(analysis)


def test_a_training_split_cannot_clear_items_that_are_too_short(tmp_path):
    rng = random.Random(0)
    analysis = own_study(tmp_path, pd.DataFrame({"text": [sentence(rng, 5) for _ in range(400)]}), "words", 2)
    assert doubted(analysis) and (analysis.item_statuses()["status"] == "too short").sum() == 198


def test_the_control_finds_its_leak_and_stays_out_of_the_verdict(tmp_path):
    inputs = pd.DataFrame(np.random.default_rng(2).normal(size=(400, 9))).add_prefix("x")
    analysis = own_study(tmp_path, inputs, "rows", 0)
    assert analysis.planted_finds()["flagged"].tolist() == [30, 30, 0]
    assert analysis.planted_gains().set_index("model").loc["memory", "low"] > 50
    page_of(analysis)
    without = own_study(tmp_path, inputs, "rows", 0, "contamination: {control: false}")
    assert without.answer.checks == analysis.answer.checks
    with pytest.raises(Missing):
        without.planted_finds()


@pytest.mark.reference
def test_a_harness_log_supplies_the_items_text(tmp_path, reference):
    from evalbook.readers import read_items

    logs = reference / "formats/inspect/public_json"
    (tmp_path / "web.txt").write_text((text := read_items([logs])["text"]).loc[text.str.len().idxmax()])
    (tmp_path / "study.yaml").write_text(f"results: '{logs}'\ncontamination: {{corpus: web.txt}}")
    assert eb.analyses.contamination(eb.load_study(tmp_path)).searches[0].flagged.sum() == 1
