"""`--set`, and which YAML files are studies."""

import json
import shlex
import subprocess

import nbformat
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import evalbook as eb
from evalbook.errors import as_settings, flags
from evalbook.study.loading import is_study_file, open_study
from evalbook.study.settings import parse
from evalbook.study.spec import Spec
from synthetic import answers, evalbook, study_file

ODD = [
    "Top-1 (%)",
    "pass@1",
    "a: b",
    "#Params",
    "*",
    "007",
    "no",
    "1.10",
    "a, b",
    "a #b",
    "x=1",
    "- a",
    "!x",
    "&y",
]
ODD += ["[ours] 7B", "{model}-{params}", "'tis", '"big" one', "C:\\new", "None", "↓ WER", "%", "|", "[a] #b"]
HOSTILE = [
    *ODD,
    "null",
    "~",
    "",
    " a ",
    "a  b",
    "[a]",
    "{a}",
    '"a"',
    "'a'",
    "$(id)",
    "`id`",
    "a\nb",
    "\x1b[2J",
    "v1.5",
]
NAMES = st.sampled_from(HOSTILE) | st.text(max_size=6) | st.text("[]{}\"'\\.,=: #a\n\xa0😀", max_size=6)


@pytest.mark.parametrize("name", ODD)
def test_a_plain_value_is_taken_as_typed(name):
    assert parse([f"claim.model={name}"]) == {"claim": {"model": name}}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["claim.over=[a, 007, no]"], {"claim": {"over": ["a", "007", "no"]}}),
        (
            ['tasks."v1.5".input=x', "tasks={v1.5: {target: y}}"],
            {"tasks": {"v1.5": {"input": "x", "target": "y"}}},
        ),
        (["claim=a", "claim.margin=2"], {"claim": {"model": "a", "margin": "2"}}),
        (["metric=a", "metric=b", "seed="], {"metric": "b", "seed": None}),
        (["read.ignore=a", "read.ignore=[b, a]", "read.ignore=c"], {"read": {"ignore": ["b", "a", "c"]}}),
        (["higher_is_better=[a, b]", "lower_is_better=a"], {"higher_is_better": ["b"], "lower_is_better": "a"}),
    ],
)
def test_flags_add_up(typed, expected):
    assert parse(typed) == expected


@pytest.mark.parametrize("typed", ["seed", "=1", "a..b=1", "metric=[a, b", "metric=[*a]", "a=" + "[" * 5000])
def test_a_flag_that_cannot_be_read_is_refused(typed):
    with pytest.raises(eb.InputError, match="--set"):
        parse([typed])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(NAMES, min_size=1, max_size=3), NAMES)
@example(HOSTILE, "v1.5")
@pytest.mark.slow
def test_printed_flags_give_the_same_choice_through_a_shell(names, name):
    choice = {
        "metric": name,
        "lower_is_better": names,
        "task_groups": dict.fromkeys([name, *names], names),
        "columns": {"model": names},
        "ignore": [],
    }
    printed = flags(choice)
    assert printed.isprintable()
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {printed}"]).decode().split("\0")[:-1]
    assert set(words[::2]) == {"--set"}
    found, meant = parse(words[1::2]), as_settings(choice)
    assert found.pop("task_groups") == meant.pop("task_groups")
    assert Spec(results="x", **found) == Spec(results="x", **meant)  # where one name is a list of it


@pytest.mark.parametrize("name", HOSTILE)
def test_each_hostile_name_comes_back(name):
    assert parse(shlex.split(flags({"metric": name}))[1::2]) == {"metric": name}


def test_settings_lie_over_the_study_file(tmp_path):
    own = "claim: {model: a, over: [b, c]}\nhigher_is_better: score\nseed: 3\nread: {missing: x}"
    path = study_file(tmp_path, answers({"a": 2, "b": -2, "c": 0}), own)
    study = open_study(
        path, settings=parse(["claim=b", "lower_is_better=score", "seed=", "read.decimal=point"])
    )
    assert (study.claim.model, study.claim.over, study.standing.check.status) == ("b", ("c",), "holds")
    assert (study.spec.seed, study.spec.read.missing, study.spec.read.decimal) == (0, ["x"], "point")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("metrc=a", "Did you mean 'metric'"),
        ("ignore=a", "Did you mean 'read.ignore'"),
        ("read.ignor=a", "settings: read: unknown key 'ignor'. Did you mean 'ignore'"),
        ("seed=many", "settings: seed: "),
        ("read.runs.x=1", "settings: read.runs: "),
    ],
)
def test_a_bad_setting_is_named_and_no_line_of_the_file_is_blamed(tmp_path, typed, message):
    path = study_file(tmp_path, answers({"a": 1}), "seed: 1\nread:\n  runs: 3")
    with pytest.raises(eb.InputError) as error:
        open_study(path, settings=parse([typed]))
    assert message in str(error.value)


def test_a_path_in_the_command_shows_no_folder_of_the_machine(tmp_path):
    path = study_file(tmp_path / "own", answers({"a": 1}))
    study = eb.load_study(path, contamination={"corpus": [str(tmp_path / "a.txt"), str(path.parent / "b.txt")]})
    assert str(tmp_path) not in study.command and "b.txt" in study.command


@pytest.mark.slow
def test_settings_reach_every_output_and_a_stored_notebook_runs_alone(tmp_path, monkeypatch):
    pd.DataFrame({"model": list("abc"), "score": [1.0, 2.5, 9.0]}).to_csv(tmp_path / "s.csv", index=False)
    words = ["--set", "lower_is_better=score", "--claim", "b", "--over", "c"]
    done = evalbook("run", "s.csv", *words, "--only", "scaling", "--jobs", "1", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    read, verdict, sentence = done.stdout.splitlines()[:3]
    assert read.startswith("Read: 3 models, 1 task;") and "lower is better" in read and "Verdict" in verdict
    out = tmp_path / "outputs" / "s"
    manifest = json.loads((out / "manifest.json").read_bytes())
    assert manifest["settings"] == {"lower_is_better": "score", "claim": {"model": "b", "over": ["c"]}}
    assert "--set lower_is_better=score" in manifest["command"]
    assert manifest["command"] in (out / "report.html").read_text("utf-8")
    cells = [c.source for c in nbformat.read(out / "notebooks/summary.ipynb", 4).cells if c.cell_type == "code"]
    monkeypatch.chdir(out / "notebooks")
    exec("\n".join(cells[: 1 + next(n for n, cell in enumerate(cells) if "load_study(" in cell)]), names := {})
    assert eb.analyses.summary(names["study"]).verdict.sentence == sentence


@pytest.mark.parametrize(
    "content",
    [
        "results: a.csv",
        "reslts: [a.csv]\nsede: 3",
        "results: [2024]",
        "{results: a.csv, clame: 7}",
        "name: x\nseed: 3",
        "results: [a.csv",
        "results: a.csv\nresults: b.csv",
        "taks:\n  t: {data: a.csv, test_share: 0.2}",
        "models:\n  a: {hf: x, seeds: 2}",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_file_is_one_in_spite_of_its_faults(tmp_path, content, encoding):
    (tmp_path / "mine.yml").write_text(content, encoding)
    assert is_study_file(tmp_path / "mine.yml")


@pytest.mark.parametrize(
    "content",
    [
        "# board\n- {model: a, name: x, results: a.csv, acc: 1}",
        "a: {acc: 0.9}\nb: {acc: 0.8}",
        "name: board\nresults:\n  - {model: a, acc: 0.9}",
        "name: board\nmetric: acc\nmodels: {a: 90%, b: 80%}",
        "tasks:\n  quiz: {a: 0.9, b: 0.8}",
        "model: a\nseed: 1\naccuracy: 0.9",
        "resnets: 0.9\nvit: 0.8",
        "model: a\nacc: 0.9\n---\nmodel: b\nacc: 0.8",
    ],
)
def test_other_yaml_is_results(tmp_path, content):
    (tmp_path / "board.yml").write_text(content)
    assert open_study(tmp_path / "board.yml").spec.results == ["board.yml"]
