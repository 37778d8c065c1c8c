"""Which of a harness's figures are scores, which way they point, and which is the main one."""

import pytest

from evalbook.errors import InputError
from evalbook.readers.run_settings import brief
from harness_files import (
    board,
    eee,
    eee_result,
    helm,
    inspect_log,
    lines,
    lm_eval,
    lm_figures,
    lm_sample,
    lower,
    mteb,
    said,
    write,
)

ONE = [("id1", "test", None, 1), ("id2", "valid", None, 0)]


def test_the_catalogue_beats_a_flag_and_a_flag_directs_the_rest(tmp_path, reading):
    flags = {"ter": True, "oddness": False, "score": False, "rudeness_score": False, "bleu": True}
    lm_figures(tmp_path, "a", {"t": {f"{name},none": 30.0 for name in flags}}, higher_is_better={"t": flags})
    found = reading()
    assert lower(found.scores) == {name: name != "bleu" for name in flags}
    assert found.scores.query("main")["metric"].tolist() == ["bleu"]
    assert said(found).count("flags") == 1 and "flags ter" in said(found)


def test_other_harnesses_flags_are_weighed_alike(tmp_path, reading):
    config = {"t|0": {"metrics": [{"metric_name": "wer", "higher_is_better": True}]}}
    results = {"config_general": {"model_name": "a"}, "results": {"t|0": {"wer": 0.2}}, "config_tasks": config}
    assert lower(reading(results, "results_1.json").scores) == {"wer": True}
    guessed = {"additional_details": {"polarity": "unknown"}}
    eee(
        tmp_path / "e.json",
        "a",
        [eee_result("u", 9, "ter"), eee_result("u", 1, "oddness", config=guessed)],
        "helm",
    )
    assert lower(reading().scores) == {"wer": True, "ter": True, "oddness": None}


@pytest.mark.parametrize("logged", [True, False])
def test_a_length_that_was_not_run_is_no_score(tmp_path, reading, logged):
    lengths = [("8192", 1.0), ("8192", 0.5), ("16384", 0.5), ("16384", 0.0)]
    samples = [
        lm_sample(at, str(at), **{"4096": -1.0, name: score}) for at, (name, score) in enumerate(lengths)
    ]
    figures = {"4096,none": -1, "8192,none": 0.75, "16384,none": 0.25}
    flags = {"quiz": dict.fromkeys(("4096", "8192", "16384"), True)}
    path = lm_eval(tmp_path, "a", samples=samples, figures=figures, higher_is_better=flags)
    if not logged:
        next(path.parent.glob("samples*")).unlink()
    scores = reading().scores
    assert board(scores) == {"a": {"quiz": 0.75}} and not said(reading(), "warning")
    assert scores.groupby("metric")["score"].mean().to_dict() == {"8192": 0.75, "16384": 0.25}
    assert (scores["item"].count() if logged else scores["n"].sum()) == 4


def test_minus_one_is_a_score_only_where_the_metric_reaches_it(tmp_path, reading):
    lm_figures(tmp_path, "a", {"t": {"acc,none": -1, "mcc,none": -1, "f1,none": 0.5}})
    assert reading().scores.set_index("metric")["score"].to_dict() == {"mcc": -1, "f1": 0.5}


@pytest.mark.parametrize(
    "key",
    ["add_bos_token", "think_end_token", "answer_key", "keyword", "author", "kv_cache_dtype", "dialog_style"],
)
def test_a_setting_named_like_a_secret_is_kept(key):
    assert brief({key: "x1"}) == f"{key}=x1"


@pytest.mark.parametrize(
    "key",
    [
        *("api_key", "apiKey", "aws_access_key_id", "token", "hf_token", "use_auth_token", "Authorization"),
        *("credentials", "client_secret", "password", "extra_headers", "base_url", "batch_size", "device"),
    ],
)
def test_secrets_and_plumbing_are_not(key):
    assert brief({key: "x1"}) == brief({"client": {key: "x1"}}) == ""


def test_runs_that_differ_in_one_switch_are_two_models(tmp_path, reading):
    for day, switch in enumerate((True, False), 1):
        lm_eval(tmp_path, "a", [switch, 1], args=f",add_bos_token={switch},token=hidden{day}", day=day)
        write(
            tmp_path / f"{day}.json",
            inspect_log("b", ["C"], about={"task": "t", "model_args": {"think": switch}}),
        )
    found = reading()
    assert found.scores["model"].nunique() == 4 and "hidden" not in found.settings.to_csv()
    assert board(found.scores)["a (arguments add_bos_token=False)"] == {"quiz": 0.5}


def test_inspect_drops_only_spreads_and_bounds(reading):
    log = inspect_log("a", ["C", "I"])
    spreads = (
        "stderr",
        "std",
        "var",
        "bootstrap_stderr",
        "lower",
        "upper2",
        "ci_low",
        "accuracy_ci_95",
        "mean",
    )
    kept = ("cider", "citation_recall", "ci_pass_rate", "sem_score", "wer")
    log["results"]["scores"][0]["metrics"] |= {name: {"value": 0.5} for name in (*spreads, *kept)}
    assert lower(reading(log, "a.json").scores) == {"match": False} | {
        f"match,{name}": name == "wer" for name in kept
    }


def test_one_group_of_samples_is_not_inspects_score(reading):
    log, params = (
        inspect_log("a", ["C", "I", "I", "I"]),
        {"group_key": "passage", "metric": {"name": "x/accuracy"}},
    )
    figures = {"art": 1.0, "law": 0.0, "all": 0.25}
    log["results"]["scores"][0]["metrics"] = {
        name: {"value": each, "params": params} for name, each in figures.items()
    }
    scores = reading(log, "a.json").scores
    assert board(scores) == {"a": {"quiz": 0.25}} and set(scores["metric"]) == {"match"}


def test_epochs_without_a_reducer_are_repeats(reading):
    log = inspect_log(
        "a", ["C", "C", "I"] * 20, epochs=3, about={"config": {"epochs": 3, "epochs_reducer": []}}
    )
    log["results"]["scores"][0]["scored_samples"] = 60
    found = reading(log, "a.json")
    assert found.scores[["item", "repeat"]].nunique().tolist() == [20, 3] and not said(found, "warning")
    assert reading(log | {"samples": []}, "a.json").scores["n"].tolist() == [20]


def test_a_trimmed_older_log_gives_its_reported_score(reading):
    log = inspect_log("a", ["I"], reported=0.4)
    log["results"]["completed_samples"] = 50
    assert board(reading(log, "a.json").scores) == {"a": {"quiz": 0.4}}


def test_helms_own_schemas_give_main_metric_split_and_direction(tmp_path, reading):
    others = {"medec_error_flag_accuracy": 0.9, "toxic_frac": 0.1, "bbq_metric_ambiguous_bias": 0.2}
    others |= {"edit_similarity": 0.3, "perplexity": 2.0, "num_references": 4, "accuracy_ci_low": 0.1}
    helm(tmp_path / "1", "o/a", ONE[:1], "medec:x=1", others=others, groups=["clinical", "medec"])
    helm(tmp_path / "2", "o/a", ONE, "truthful_qa:x=1", groups=["truthful_qa"])
    scores = reading().scores
    assert board(scores) == {"o/a": {"medec:x=1": 0.9, "truthful_qa:x=1": 0}}
    assert {name for name, low in lower(scores).items() if low} == {
        "toxic_frac",
        "bbq_metric_ambiguous_bias",
        "edit_similarity",
    }
    assert not {"perplexity", "num_references", "accuracy_ci_low"} & set(scores["metric"])


@pytest.mark.parametrize("place", ["runs/v1", "releases/v1.0"])
def test_a_schema_beside_the_runs_comes_first_and_its_tables_are_skipped(tmp_path, reading, place):
    helm(tmp_path / "runs/v1/r", "o/a", ONE, others={"slips": 0.25}, groups=["mmlu"])
    environment = {"main_name": "slips", "main_split": "valid"}
    schema = {"metrics": [{"name": "slips", "lower_is_better": True}]}
    write(
        tmp_path / place / "schema.json",
        schema | {"run_groups": [{"name": "mmlu", "environment": environment}]},
    )
    write(tmp_path / place / "groups_metadata.json", {})
    write(
        tmp_path / place / "groups/latex/t.tex",
        "\\begin{tabular}{lr}\nModel & EM \\\\\nA & 0.5 \\\\\nB & 0.6 \\\\\n\\end{tabular}",
    )
    write(tmp_path / place / "costs.json", {"a": {"num_prompt_tokens": 5}, "b": {"num_prompt_tokens": 6}})
    write(tmp_path / "scenarios/quiz/data.csv", "model,score\nstray,1")
    found = reading()
    assert board(found.scores) == {"o/a": {"quiz:subject=art": 0.25}} and lower(found.scores)["slips"]
    assert {note.file for note in found.notes} == {"runs/v1/r/run_spec.json"}


def test_other_harnesses_derived_files_are_skipped(tmp_path, reading):
    stray = {"x": {"d1": 0.5, "d2": 0.1}, "y": {"d1": 0.2, "d2": 0.3}}
    folder = mteb(tmp_path, "o/a", "a" * 40, "T", {("test", "default"): 0.4}).parent
    write(folder / "model_meta.json", {"name": "o/a"})
    write(folder / "T_predictions.json", stray)
    write(tmp_path / "logs/2025-01-01T10-00-00_quiz_x.json", inspect_log("b", ["C"]))
    write(tmp_path / "logs/logs.json", stray)
    write(tmp_path / "logs/run_evaluation/1/a/x-1/run_instance.log", "")
    write(tmp_path / "logs/run_evaluation/1/a/x-1/report.json", stray)
    assert board(reading().scores) == {"o/a": {"T": 0.4}, "b": {"quiz": 1}} and not reading().notes


@pytest.mark.parametrize(
    ("task", "splits", "expected"),
    [
        ("MSMARCO", "train dev test", 0.2),
        ("MassiveIntentClassification", "train validation test", 0.35),
        ("Unlisted", "train validation test", 0.4),
        ("Unlisted", "train validation", 0.3),
        ("Unlisted", "train", 0.1),
    ],
)
def test_mteb_is_scored_on_its_evaluation_splits(tmp_path, reading, task, splits, expected):
    scores = {"train": 0.1, "dev": 0.2, "validation": 0.3, "test": 0.4}
    mteb(tmp_path, "o/a", "a" * 40, task, {(split, "default"): scores[split] for split in splits.split()})
    assert board(reading().scores) == {"o/a": {task: expected}}


def test_converted_runs_pair_by_document_and_keep_filters_as_metrics(tmp_path, reading):
    for model, shots in (("a", ""), ("b", "An example. ")):
        results, samples = [], []
        for name, scores in (("strict", [1, 0]), ("loose", [1, 1])):
            keys = {"evaluation_name": f"sums/{name}", "evaluation_result_id": f"em:{name}"}
            results.append(eee_result("", sum(scores) / 2, "em", 2) | keys)
            for at, score in enumerate(scores):
                about = {"doc_hash": f"d{at}", "filter": name, "lm_eval_metrics": "{}"}
                sample = {"model_id": model, "sample_id": at, "sample_hash": f"{shots}{at}", "metadata": about}
                samples.append(
                    keys | sample | {"input": {"raw": f"{shots}{at}?"}, "evaluation": {"score": score}}
                )
        eee(tmp_path / f"{model}.json", model, results)
        write(tmp_path / f"{model}_samples.jsonl", lines(samples))
    scores = reading().scores
    assert board(scores) == {"a": {"sums": 0.5}, "b": {"sums": 0.5}} and scores["item"].nunique() == 2
    assert set(scores["metric"]) == {"em,strict", "em,loose"} and "lm_eval_metrics" not in scores


def test_converted_helm_runs_keep_their_subject_split_and_main_metric(tmp_path, reading):
    for subject in ("art", "law"):
        data, results = {"additional_details": {"scenario_args": f'{{"subject": "{subject}"}}'}}, []
        cells = [("f1_score", "test", "", 0.1), ("exact_match", "valid", "", 0.2)]
        for metric, split, perturbation, score in [
            *cells,
            ("exact_match", "test", "robustness", 0.3),
            ("exact_match", "test", "", 0.4),
        ]:
            results.append(eee_result("mmlu", score, metric, source_data=data))
            results[-1]["score_details"]["details"] = {"split": split, "perturbation": perturbation}
        eee(tmp_path / f"{subject}.json", "a", results, "helm")
    scores = reading().scores
    assert board(scores) == {"a": {"mmlu:subject=art": 0.4, "mmlu:subject=law": 0.4}}
    assert set(scores["task_group"]) == {"mmlu"}


def report(total, **outcomes):
    ids = {f"{name}_ids": [f"org__repo-{at}" for at in numbers] for name, numbers in outcomes.items()}
    return {"total_instances": total, "resolved_instances": len(outcomes["resolved"]), **ids}


def test_swebench_counts_all_that_is_not_resolved_against_a_model(tmp_path, reading):
    write(
        tmp_path / "o__a-1.5.first.json",
        report(5, resolved=[0], unresolved=[1], empty_patch=[2], error=[3], incomplete=[4]),
    )
    write(tmp_path / "b.second.json", report(5, resolved=[0, 2, 3], unresolved=[1, 4]))
    found, task = reading(), "SWE-bench (5 instances)"
    assert board(found.scores) == {"o/a-1.5": {task: 0.2}, "b": {task: 0.6}}
    assert found.scores.groupby("item")["score"].sum().tolist() == [2, 0, 1, 1, 0] and found.settings.empty
    write(tmp_path / "b.third.json", report(5, resolved=[0], unresolved=[1, 2, 3, 4]))
    assert set(board(reading().scores)) == {"o/a-1.5", "b (run second)", "b (run third)"}


def test_a_trial_of_swebench_is_scored_on_what_was_tried(reading):
    found = reading(report(50, resolved=[0], unresolved=[1, 2, 3], incomplete=range(4, 50)), "a.trial.json")
    assert board(found.scores) == {"a": {"SWE-bench (50 instances)": 0.25}} and "only 4" in said(
        found, "warning"
    )
    partial = reading(report(50, resolved=range(10)), "a.listed.json").scores
    assert partial[["score", "n"]].to_numpy().tolist() == [[0.2, 50]]
    with pytest.raises(InputError, match="not a count"):
        reading(report(float("inf"), resolved=[0]), "a.broken.json")
