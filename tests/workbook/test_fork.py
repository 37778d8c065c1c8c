import re
import subprocess

import pandas as pd
import pytest
import yaml

import evalbook as eb
from evalbook.workbook.fork import plan, write
from evalbook.workbook.fork.origin import from_record
from evalbook.workbook.fork.saving import with_settings
from evalbook.workbook.notebooks import notebooks_for
from evalbook.workbook.output import staging
from evalbook.workbook.refresh import refresh
from synthetic import answers, study_file


def forked(folder, source=None):
    write(folder, plan(folder, source and str(source)))
    return eb.load_study(folder)


def test_without_a_source_the_starter_study_runs(tmp_path):
    assert set(forked(tmp_path / "new").board.table.index) == {"logistic regression", "naive Bayes"}
    workflow = yaml.safe_load((tmp_path / "new/.github/workflows/verdict.yml").read_bytes())
    assert any("--expect" in step.get("run", "") for step in workflow["jobs"]["verdict"]["steps"])


def test_the_commented_claim_works_once_uncommented(tmp_path):
    answers({'a: "b" #c': 2, "no": 0, "007": -1}).to_csv(tmp_path / "scores.csv", index=False)
    path = forked(tmp_path / "new", tmp_path / "scores.csv").source
    path.write_text(path.read_text().replace("# claim:", "claim:").replace("#   ", "  "))
    claim = eb.load_study(path).claim
    assert (claim.model, claim.over, claim.stated) == ('a: "b" #c', ("no", "007"), True)


@pytest.mark.parametrize("column", [["a fine film, and a good one", "a dull film, and a bad one"], [1.5, -1.5]])
def test_labelled_examples_get_models_to_start_from(tmp_path, column):
    examples = pd.DataFrame({"Label": [1, 0] * 40, "x": column * 40, "split": ["train"] * 50 + ["test"] * 30})
    examples.to_csv(tmp_path / "films.csv", index=False)
    study = forked(tmp_path / "new", tmp_path / "films.csv")
    assert len(study.datasets["films"].test) == 30
    assert study.board.table["score"].tolist() == [1, 1]


def test_a_shipped_study_can_be_copied(tmp_path):
    assert forked(tmp_path / "new", "classic").spec == eb.load_study("classic").spec


def test_nothing_is_written_if_one_file_exists(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(eb.InputError, match="never overwrites"):
        forked(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("README.md", "mine")]


def test_a_notebook_that_came_with_bare_results_is_not_run(tmp_path, monkeypatch):
    study = forked(tmp_path / "theirs")
    answers({"a": 1}).to_csv(tmp_path / "theirs" / "scores.csv", index=False)
    monkeypatch.chdir(tmp_path)
    assert notebooks_for(study)["ranking"].is_relative_to(tmp_path)
    assert not notebooks_for(eb.load_study("theirs/scores.csv"))["ranking"].is_relative_to(tmp_path)
    (tmp_path / "theirs" / "study.yaml").unlink()
    monkeypatch.chdir(tmp_path / "theirs")
    assert not notebooks_for(eb.load_study("scores.csv"))["ranking"].is_relative_to(tmp_path)


def test_results_called_outputs_are_committed_and_old_reports_are_not_copied(tmp_path):
    with staging(tmp_path / "outputs") as stage:
        (stage / "report.html").write_text("old")
    answers({"a": 1, "b": 0}).to_csv(tmp_path / "outputs" / "scores.csv", index=False)
    folder = forked(tmp_path / "new", tmp_path / "outputs").folder
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    listed = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard", "results"], cwd=folder)
    assert listed.split() == [b"results/outputs/scores.csv"]


def test_a_copied_study_keeps_its_own_history_and_needs_its_evidence_beside_it(tmp_path):
    for name in ("history/theirs.jsonl", "other-history/ours.jsonl"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    answers({"a": 1}).to_csv(tmp_path / "scores.csv", index=False)
    (source := tmp_path / "other.yaml").write_text("results: scores.csv")
    assert [name for name in plan(tmp_path / "new", str(source)).files if "history" in name] == [
        "history/ours.jsonl"
    ]
    source.write_text("results: ../scores.csv")
    with pytest.raises(eb.InputError, match="would lack"):
        plan(tmp_path / "new", str(source))


def test_refresh_leaves_a_verdict_that_is_not_evalbooks(tmp_path):
    (theirs := forked(tmp_path).folder / "notebooks" / "verdict.json").write_text('{"guilty": false}')
    with pytest.raises(eb.InputError, match="stays"):
        refresh(theirs.parent, 1)
    assert theirs.read_text() == '{"guilty": false}'


def test_a_git_install_is_pinned_to_its_commit_without_its_token():
    record = {
        "url": "https://me:token@example.org/evalbook.git",
        "vcs_info": {"vcs": "git", "commit_id": "abc"},
    }
    assert from_record(record).requirement(["hf"]) == "evalbook[hf] @ git+https://example.org/evalbook.git@abc"


def test_a_wheel_travels_with_the_fork(tmp_path):
    (wheel := tmp_path / "evalbook-1-py3-none-any.whl").touch()
    found = from_record({"url": wheel.as_uri(), "archive_info": {}})
    assert (found.requirement(), found.files) == (f"./vendor/{wheel.name}", {f"vendor/{wheel.name}": wheel})


def test_a_checkout_is_pinned_to_its_remote_once_the_commit_is_there(tmp_path):
    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *who, *words], cwd=tmp_path, text=True).strip()

    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    git("remote", "add", "origin", "git@example.org:team/evalbook.git")
    record, commit = {"url": tmp_path.as_uri(), "dir_info": {"editable": True}}, git("rev-parse", "HEAD")
    assert from_record(record).place == f"git+{tmp_path.as_uri()}@{commit}"
    assert "CI can reach" in from_record(record).notes[0]
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert from_record(record).place == f"git+ssh://git@example.org/team/evalbook.git@{commit}"


COMMENTED = """# why
results: scores.csv  # where
claim:
  # whose
  model: a  # ours
  over:
    - b
  # how far
read: {missing: x}  # gaps
description: |
  Two
  lines
seed:
# the end"""


@pytest.mark.parametrize(
    "settings",
    [
        {"claim": {"over": ["007", "a: #b"], "margin": "0.1"}, "seed": "4", "quotes": False},
        {"claim": {"model": "007", "over": None}, "read": {"missing": ["no", "*"], "decimal": "point"}},
        {"description": "null", "lower_is_better": "score", "ranking": {}},
    ],
)
def test_a_copied_study_keeps_its_comments_and_gains_the_settings(tmp_path, settings):
    source = study_file(tmp_path / "old", answers({"a": 1, "b": 0, "007": 0, "a: #b": 0}))
    source.write_text(COMMENTED.replace("\n", "\r\n"), "utf-16", newline="")
    write(tmp_path / "old copy", plan(tmp_path / "old copy", str(source), settings))
    copy = eb.load_study(tmp_path / "old copy")
    assert copy.spec == eb.load_study(source, **settings, name="old copy").spec
    assert all(comment in copy.source.read_text() for comment in re.findall("#.*", COMMENTED))


def test_a_setting_does_not_spread_through_an_alias():
    saved = with_settings("tasks:\n  a: &same\n    data: x\n  b: *same\n", {"tasks": {"a": {"data": "y"}}})
    assert yaml.safe_load(saved) == {"tasks": {"a": {"data": "y"}, "b": {"data": "x"}}}


def test_a_study_with_an_open_question_is_not_copied(tmp_path):
    source = study_file(tmp_path / "old", answers({"a": 1, "b": 0}, metric="wobble"))
    with pytest.raises(eb.InputError) as error:
        plan(tmp_path / "new", str(source))
    assert {"lower_is_better": ["wobble"]} in error.value.choices


def test_results_that_need_the_studys_own_models_do_not_stop_a_copy(tmp_path):
    own = "tasks: {quiz: {data: q.csv}}\nmodels: {a: {import: 'm.py:a'}}"
    source = study_file(tmp_path / "old", answers({"a": 1}, variant="typos", severity=0.1), own)
    assert plan(tmp_path / "new", str(source)).files["study.yaml"] == source
