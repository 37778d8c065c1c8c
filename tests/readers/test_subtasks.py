"""Wholes and parts in each harness's files."""

import numpy as np
import pytest

from harness_files import board, eee, eee_result, groups, helm, lm_figures, mteb, said, write

REVISION = "a" * 40
FORUMS = [f"CQADupstack{name}Retrieval" for name in ("Gis", "Tex")]
HUB = {"source_data": {"source_type": "hf_dataset"}}


def test_subjects_carry_their_outermost_benchmark_and_a_suite_is_none(tmp_path, reading):
    tree = {"suite": ["exam", "puzzles", "sums"], "exam": ["arts", "law"], "arts": ["art", "music"]}
    tree |= {"puzzles": ["maze", "riddle"], "sums": []}
    results = dict.fromkeys(["suite", "exam", "arts", "art", "music", "law", "maze", "riddle"], 0.5)
    # The suite's accuracy does not cover `sums`. `puzzles` reports nothing, and is one data set.
    results |= {"sums": {"exact_match,none": 0.1}, "puzzles": {" ": " "}}
    configs = {task: {"dataset_path": "o/puzzles"} for task in tree["puzzles"]}
    lm_figures(tmp_path, "a", results, group_subtasks=tree, configs=configs)
    lm_figures(tmp_path, "b", {"law": 0.5})
    expected = dict.fromkeys(["art", "music", "law"], "exam") | dict.fromkeys(tree["puzzles"], "puzzles")
    assert groups(reading().scores) == expected | {"sums": None}


def test_older_files_of_lm_eval_have_groups_too(tmp_path, reading):
    results = dict.fromkeys(["exam", "exam_arts", "exam_art", "exam_law", "sums"], 0.5)
    configs = {"exam_art": {"group": "exam_arts"}, "exam_law": {"group": ["exam_other"]}}
    lm_figures(tmp_path, "a", results, groups={"exam": {}, "exam_arts": {}}, configs=configs)
    assert groups(reading().scores) == {"exam_art": "exam", "exam_law": "exam", "sums": None}
    for spelling, group in (("{}", "hendrycksTest"), ("harness|{}|5", "harness|hendrycksTest")):
        tasks = [spelling.format(name) for name in ("hendrycksTest-law", "hendrycksTest-art", "piqa")]
        tasks += ["all"] if "|" in spelling else []
        old = {"results": {task: {"acc": 0.5} for task in tasks}, "versions": {}, "config": {"model_name": "a"}}
        assert list(groups(reading(old, "old/r.json").scores).values()) == [group, group, None]


def test_a_benchmark_run_under_two_settings_is_two(tmp_path, reading):
    for shots in (0, 5):
        more = {"group_subtasks": {"exam": ["art", "law"]}, "config": {"num_fewshot": shots}}
        lm_figures(tmp_path / str(shots), "a", {"exam": 0.5, "art": 0.4, "law": 0.6}, **more)
    assert set(groups(reading().scores).values()) == {"exam (few-shot count 0)", "exam (few-shot count 5)"}


def test_an_aggregate_task_of_mteb_counts_once(tmp_path, reading):
    def add(model, tasks):
        for task, score in tasks.items():
            mteb(tmp_path, model, REVISION, task, {("test", "default"): score})

    add("o/a", {FORUMS[0]: 0.2, FORUMS[1]: 0.4, "CQADupstackRetrieval": 0.3, "Other": 0.9})
    add("o/b", {FORUMS[0]: 0.1, FORUMS[1]: 0.3})
    assert groups(reading().scores) == dict.fromkeys(FORUMS, "CQADupstackRetrieval") | {"Other": None}
    add("o/c", {"CQADupstackRetrieval": 0.5, "Other": 0.1})
    assert board(reading().scores)["o/c"] == {"Other": 0.1} and "left out for o/c" in said(reading(), "warning")
    add("o/b", {"CQADupstackRetrieval": 0.2})
    found = board(reading().scores)
    assert {model: tasks["CQADupstackRetrieval"] for model, tasks in found.items()} == {
        "o/a": 0.3,
        "o/b": 0.2,
        "o/c": 0.5,
    }
    assert groups(reading().scores) == {"CQADupstackRetrieval": None, "Other": None}


def test_helms_subjects_are_one_benchmark_and_its_data_sets_are_not(tmp_path, reading):
    runs = {"mmlu:subject=art": "mmlu_art", "mmlu:subject=law": "mmlu", "own:part=1": "", "own:part=2": ""}
    runs |= {"commonsense:dataset=hellaswag": "hellaswag", "commonsense:dataset=openbookqa": "openbookqa"}
    for at, (name, group) in enumerate(runs.items()):
        helm(tmp_path / str(at), "o/a", [("id1", "test", None, 1)], name, groups=[group])
    found = groups(reading().scores)
    assert [found[name] for name in runs] == ["mmlu", "mmlu", "own", "own", None, None]


def test_lightevals_subsets_are_one_benchmark(reading):
    tasks = ("s|exam:art|5", "s|exam:law|5", "s|exam:_average|5", "s|arc:easy|0", "all")
    results = {"config_general": {"model_name": "a"}, "results": {task: {"acc": 0.5} for task in tasks}}
    expected = {"s|exam:art": "s|exam", "s|exam:law": "s|exam", "s|arc:easy": None}
    assert groups(reading(results, "results_1.json").scores) == expected


def test_converted_groups_are_told_by_their_numbers(tmp_path, reading):
    tasks = {"exam_art": (0.2, 10), "exam_law": (0.6, 30), "exam_math": (0.9, 60)}
    tasks |= {"exam_pro_art": (0.1, 10), "exam_pro_law": (0.4, 20), "sums": (0.5, 9)}
    tasks |= {"sums_cot": (0.4, 9), "sums_hard": (0.6, 9)}  # whose mean is `sums` by chance
    wholes = {"exam": (0.74, 100), "exam_humanities": (0.5, 40), "exam_pro": (0.25, 30)}
    items = sum(n for _, n in tasks.values())
    wholes["suite"] = (sum(score * n for score, n in tasks.values()) / items, items)
    for name, (score, n) in (tasks | wholes).items():
        eee(tmp_path / f"{name}.json", "o/a", [eee_result(name, score, n=n, **(HUB if name in tasks else {}))])
    found = groups(reading().scores)
    assert set(found) == set(tasks)
    assert [found[task] for task in tasks] == ["exam"] * 3 + ["exam_pro"] * 2 + [None] * 3


@pytest.mark.parametrize("spelling", ["board.exam.{}", "board/exam/{}", "Exam ({})"])
def test_a_leaderboards_overall_score_names_its_parts(tmp_path, reading, spelling):
    results = [
        eee_result(spelling.format(name), score)
        for name, score in (("overall", 0.3), ("art", 0.2), ("law", 0.6))
    ]
    results += [eee_result("sums", 0.1), eee_result("board.price", 3, metric="Price per 1M tokens")]
    eee(tmp_path / "a.json", "o/a", results, library="unknown")
    group = spelling.partition("{")[0].rstrip("./ (")
    assert groups(reading().scores) == {
        spelling.format("art"): group,
        spelling.format("law"): group,
        "sums": None,
    }


def test_an_average_under_any_name_is_left_out_and_a_task_near_it_is_not(tmp_path, reading):
    rng = np.random.default_rng(0)
    for shift, kept in ((0, False), (0.01, True)):
        for model in "abc":
            scores = dict(zip("wxyz", rng.random(4).round(3).tolist(), strict=True))
            scores["Index"] = round(sum(scores.values()) / 4 + shift * (model == "c"), 3)
            eee(tmp_path / f"{model}.json", model, [eee_result(*each) for each in scores.items()], "unknown")
        assert set(groups(reading().scores)) == {*"wxyz", *["Index"] * kept}


def test_a_group_alone_is_a_task(tmp_path, reading):
    lm_figures(tmp_path, "a", {"exam": 0.5, "sums": 0.1}, group_subtasks={"exam": ["art", "law"]})
    write(tmp_path / "notes.txt", "Only the group's row was kept.")
    assert board(reading().scores) == {"a": {"exam": 0.5, "sums": 0.1}}
