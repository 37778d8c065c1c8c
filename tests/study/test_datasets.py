"""Tasks: files of examples, splits, prompts and grading."""

import json

import numpy as np
import pandas as pd
import pytest

from evalbook import InputError
from evalbook.prompts import CUT_OFF, UNPARSED
from evalbook.study import examples
from evalbook.study.datasets import TaskSpec, load_dataset

TABLE = "id,width,town,target,split\n007,1.5,Köln,1,train\nNA,2.25,,0,test\n9,,Oslo,1,Test \n"
CHOICES = "q,a,b,c,target\nSky?,red,blue,green,{}\nBlood?,red,blue,,{}\nGrass?,red,blue,green,{}\n"


@pytest.fixture
def load(tmp_path):
    def loaded(content, name="d.csv", seed=0, **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_dataset("t", TaskSpec(data=name, **settings), tmp_path, seed)

    return loaded


def test_a_table_keeps_its_ids_and_types_its_numbers(load):
    found = load(TABLE, item="id", split="split")
    assert (found.kind, found.items.tolist(), found.target.tolist()) == ("table", ["007", "NA", "9"], [1, 0, 1])
    np.testing.assert_equal(found.inputs["width"].to_numpy(), [1.5, 2.25, np.nan])
    assert (found.train.tolist(), sorted(found.test)) == ([0], [1, 2])


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.replace(",", ";").replace(".", ",").encode("cp1252"),
        TABLE.replace(",", "\t").encode("utf-16"),
        ("My data\n\n" + TABLE + "\n,,,,\n").replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace("id,", " ID,").replace("target", "Target ").encode(),
        TABLE.replace(",1,", ",1.0,").encode(),
    ],
)
def test_a_file_as_people_save_it_is_the_same_task(load, saved):
    assert load(saved, item="id", split="split").key == load(TABLE, item="id", split="split").key


def test_the_split_is_stratified_and_ignores_the_order_of_the_rows(load):
    rows = [f"text {i},{'rare' if i < 10 else 'common'}\n" for i in range(100)]
    first, second = (load("text,target\n" + "".join(each)) for each in (rows, rows[::-1]))
    assert first.kind == "text"
    assert first.items[first.test].tolist() == second.items[second.test].tolist()
    assert first.items[first.train].tolist() == second.items[second.train].tolist()
    assert (len(first.test), (first.target[first.test] == "rare").sum()) == (30, 3)
    assert set(load("text,target\n" + "".join(rows), seed=1).test) != set(first.test)


def test_groups_stay_together_and_become_clusters(load):
    found = load(
        "x,g,n,target\n" + "".join(f"{i},g{i // 7},{i % 2},{i % 3}\n" for i in range(70)),
        group="g",
        attributes="n",
    )
    assert not set(found.train // 7) & set(found.test // 7)
    graded = found.grade(found.target[found.test])
    assert graded["cluster"].tolist() == [f"g{row // 7}" for row in found.test]
    assert graded["item n"].tolist() == (found.test % 2).tolist()


def test_rows_of_another_split_are_not_used_and_need_no_target(load):
    found = load("text,target,s\na,1,test\nb,,dev\nc,0,train\n", split="s")
    assert found.inputs.tolist() == ["a", "c"]
    assert found.grade(np.array([1]))["score"].tolist() == [1]


def test_grading(load):
    found = load("text,target\na,TRUE\nb,FALSE\nc,TRUE\n", test_share=1)
    graded = found.grade(np.array([True, 0, 0.0, None, CUT_OFF], object), np.array([0, 1, 2, 2, 2]))
    np.testing.assert_equal(graded["score"].to_numpy(), [1, 1, 0, np.nan, 0])
    assert graded["truncated"].tolist() == [0, 0, 0, 0, 1]
    found = load("x,target\n1,0.5\n2,4\n", metric="absolute_error", test_share=1)
    np.testing.assert_equal(
        found.grade(np.array([1.5, None], object), np.arange(2))["score"].to_numpy(), [1, np.nan]
    )


def test_short_answers(load):
    found = load('q,target\nOne?,12\nTwo?,"6 + 6 = 12\n#### 1,200"\nThree?,3\n', metric="exact_match")
    graded = found.grade(np.array(["for example #### 7 … so #### 12", "$1200.00", "No idea."]), np.arange(3))
    assert (found.kind, len(found.test), graded["score"].tolist()) == ("prompt", 3, [1, 1, 0])
    assert (graded["prediction"].iloc[2], graded["unparsed"].tolist()) == (UNPARSED, [0, 0, 1])


@pytest.mark.parametrize("targets", [("blue", "red", "green"), "BAC", ("(b)", "a", "c."), "102", "213"])
def test_the_right_option_by_text_letter_or_number(load, targets):
    found = load(CHOICES.format(*targets), choices=["a", "b", "c"])
    assert found.target.tolist() == ["blue", "red", "green"]
    assert found.inputs[1].text == "Question: Blood?\nA. red\nB. blue\nAnswer:"


def test_targets_that_can_be_read_in_two_ways_are_not_guessed(load):
    content = "q,a,b,target\nOne?,1,0,0\nTwo?,0,1,1\n"
    with pytest.raises(InputError, match=r"can be read as text and index .* `target_is`"):
        load(content, choices=["a", "b"])
    assert load(content, choices=["a", "b"], target_is="index").target.tolist() == ["1", "1"]


def test_options_in_one_column_of_any_format(load, tmp_path):
    frame = pd.DataFrame(
        {"q": ["Sky?", "Sum?"], "options": [["it's", "blue"], ["007", "2.0", "2"]], "target": ["B", "B"]}
    )
    frame.to_parquet(tmp_path / "made.parquet")
    files = {
        "a.jsonl": frame.to_json(orient="records", lines=True),
        "b.csv": frame.to_csv(index=False),
        "c.csv": frame.assign(options=frame["options"].map(json.dumps)).to_csv(index=False),
        "d.parquet": (tmp_path / "made.parquet").read_bytes(),
    }
    for name, content in files.items():
        found = load(content, name, choices="options")
        assert [each.options for each in found.inputs] == [("it's", "blue"), ("007", "2.0", "2")]
        assert found.grade(np.array(["blue", "2"], object), np.arange(2))["score"].tolist() == [1, 0]


def test_the_prompt_s_wording_does_not_rename_the_items(load):
    content, prompt = CHOICES.format(*"BAC"), {"instruction": "Pick.", "answer_cue": "So:", "letters": False}
    plain, worded = (
        load(content, choices=["a", "b", "c"]),
        load(content, choices=["a", "b", "c"], prompt=prompt),
    )
    assert (worded.inputs[1].text, worded.inputs[1].continuations) == (
        "Pick.\nQuestion: Blood?\nSo:",
        (" red", " blue"),
    )
    assert plain.items.tolist() == worded.items.tolist()
    assert plain.key != worded.key


def test_a_question_from_several_columns(load):
    found = load("p,h,target\n{h},007,yes\n", prompt={"question": '{p} so {h}? {"a": 1}'}, test_share=1)
    assert found.inputs.tolist() == ['{h} so 007? {"a": 1}']


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "empty"),
        ("text,target\n", {}, "no examples|empty|no rows"),
        ("text,target\n,1\n,0\n", {}, "the input is empty in every example"),
        ("text,label\na,1\n", {}, "unknown column 'target'"),
        ("text,target\na,1\nb,\n", {}, "example 2 has no 'target'"),
        ("text,target\na,1\n", {"input": "target"}, "gives the answer away"),
        ("text,target\na,1\n", {"prompt": {"question": "{text} {target}"}}, "gives the answer away"),
        ("text,target\na,1\n", {"prompt": {"question": "{text.__class__}"}}, "unknown column"),
        ("text,target\na,1\n", {"item": "text"}, "no column is left"),
        ("id,text,target\n1,a,1\n1,b,0\n", {"item": "id"}, "the id '1' names more than one"),
        ("text,target,s\na,1,val\n", {"split": "s"}, "no row has 'test' in column 's', which holds val"),
        ("x,target\n1,0.5\n2,0.7\n3,1.1\n", {"metric": "accuracy"}, "set `metric: rmse`"),
        ("x,target\n1,0.5\n2,high\n", {"metric": "absolute_error"}, "example 2: the target is not a number"),
        ("x,y,target\n" + "1,2,0\n" * 20 + "1,2o,1\n", {}, "row 21, column 'y': '2o' is not a number"),
        (CHOICES.format(*"BCC"), {"choices": ["a", "b", "c"]}, "example 2: the target 'C' names none"),
        (CHOICES.format(*"BAA"), {"choices": ["a", "b"]}, "say which column holds the question"),
        ("q,o,target\nSky?,['red' 'blue'],A\n", {"choices": "o"}, "example 1: 'o' is not a list"),
        ("q,a,b,target\nSky?,,blue,B\n", {"choices": ["a", "b"]}, "example 1 has an empty option"),
        ('{"q": "a", "target": ["x", "y"]}\n' * 2, {"name": "d.jsonl"}, "example 1 has several values"),
        (b"\x00\x01\x02\xff" * 50, {}, "binary|not text|not a"),
    ],
)
def test_bad_files_get_a_message_with_the_file_and_the_cause(load, content, settings, message):
    with pytest.raises(InputError, match=rf"^task 't' \(d\.\w+\): .*({message})"):
        load(content, **settings)


def test_a_file_that_is_absent_or_too_large(load, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="there is no such file"):
        load_dataset("t", TaskSpec(data="absent.csv"), tmp_path, 0)
    monkeypatch.setattr(examples, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="may hold at most"):
        load(TABLE)
