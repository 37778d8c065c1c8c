"""Files that the real tools wrote, against those tools' own figures."""

import re
from functools import cache

import pandas as pd
import pytest

import evalbook as eb
from evalbook.errors import InputError
from evalbook.inference import build_panel
from evalbook.readers import read, scores_csv
from harness_files import said, write

pytestmark = pytest.mark.reference


def ours(row, scores):
    """The rows that stand for one of the tools' figures, under evalbook's names."""
    tool, model, task, metric = row.path.split("/")[0], row.model, row.task, row.metric
    first, *rest = metric.split("/")
    keep = {"variant": "clean"}
    if tool == "lm_eval":
        model, metric = re.sub("^pretrained=|,revision.*", "", model), metric.removesuffix(",none")
    elif tool == "inspect":
        metric = "multi," + first if "dict" in row.path else first + (",max" if "max" in rest else "")
    elif tool == "helm":
        metric, keep = first, {"variant": "typos" if "perturbed" in rest else "clean"}
    elif tool == "lighteval":
        task = task.removesuffix("|0")
    elif tool == "mteb":
        model, metric = model or "legacy", ",".join([first, *rest]) if scores["metric"].nunique() > 1 else first
    elif tool in ("arena", "wandb", "mlflow"):
        keep, task = keep | ({"seed": task[-1]} if tool == "mlflow" else {}), "all"
    else:
        metric = "score"
    keep |= {"model": model, "task": task, "metric": metric}
    return scores[(scores[list(keep)].astype("str") == pd.Series(keep)).all(axis=1)]


def reason(row):
    """What must be said of a figure that is left out; None for one that must be reproduced."""
    rules = {
        "a group": row.note == "group row",
        "an average": row.note.startswith("derived") or row.task == "average",
        "minima": row.metric.endswith("/worst"),
        "the split valid": "mmlu" in row.task and row.metric == "exact_match/valid",
        "did not finish": row.note == "FAILED",
    }
    return next((words for words, applies in rules.items() if applies), None)


def test_every_figure_is_reproduced_or_left_out_with_a_reason(reference):
    folder, reading = reference / "formats", cache(lambda path: read([path]))
    reproduced = left_out = 0
    for row in pd.read_csv(folder / "expected.csv", dtype="str", keep_default_na=False).itertuples():
        if "status=error" in row.note:
            with pytest.raises(InputError, match="status is 'error'"):
                reading(folder / row.path)
            left_out += 1
            continue
        found = reading(folder / row.path)
        if words := reason(row):
            assert words.removeprefix("an ") in said(found, "left out"), row
            assert "helm" in row.path or ours(row, found.scores).empty, row
            left_out += 1
            continue
        rows, reproduced = ours(row, found.scores), reproduced + 1
        if not row.mean:
            assert rows["score"].isna().tolist() == [True], row
            continue
        task = build_panel(rows).tasks[0]
        assert task.mean[0] == pytest.approx(float(row.mean), rel=1e-9), row
        assert not row.n_items or task.n[0] == float(row.n_items), row
        if row.stderr and not task.values.size:
            assert task.reported[0, 2] == float(row.stderr), row
        elif row.stderr and task.starts is None:
            assert pd.Series(task.values[0]).sem() == pytest.approx(float(row.stderr)), row
    print(f"{reproduced} reproduced, {left_out} left out")
    assert reproduced > 4 * left_out > 0


def test_a_shuffled_dataset_is_paired_by_content(reference):
    paths = [
        reference / "formats/lm_eval" / name for name in ("two_models/toy-org__model-a", "shuffled_dataset")
    ]
    # Two of the 40 questions have one text and are one cluster. McNemar's test, without it, gives 0.008 and 0.057.
    for settings, p_value in (({}, 0.011), ({"pair_by": "id"}, 0.05)):
        gap = eb.compare(
            eb.read_scores(paths, **settings),
            "toy-org/model-b",
            "toy-org/model-a",
        )
        assert (gap.n, round(gap.p_value, 3)) == (40, p_value)


def test_the_leaderboard_average_is_the_mean_of_the_tasks_that_are_read(reference):
    path = reference / "formats/open_llm_leaderboard/huggingface_v2_orgs.csv"
    means = eb.leaderboard(eb.read_scores(path), resamples=100).table["score"]
    assert sorted(means) == pytest.approx(sorted(pd.read_csv(path)["model_average_score"]))


def test_pythia_checkpoints_get_their_budgets(reference):
    settings = {"names": "*/{model}-v1.1-{params}-deduped@step{step}", "tokens_per_step": 2**21}
    scores = eb.read_scores(reference / "formats/lm_eval/legacy_v03_pythia", **settings)
    assert set(scores["model"]) == {"pythia"} and set(scores["tokens"]) == {143_000 * 2**21}
    assert sorted(set(scores["params"])) == pytest.approx([7e7, 1.6e8, 4.1e8, 1e9, 1.4e9, 2.8e9, 6.9e9, 1.2e10])


@pytest.mark.parametrize(
    "name",
    ["lm_eval", "inspect", "helm", "lighteval", "mteb", "mlflow", "arena", "paper_tables/deepseek_v3_base.md"],
)
def test_what_is_written_reads_back(reference, tmp_path, name):
    scores = eb.read_scores(reference / "formats" / name)
    pd.testing.assert_frame_equal(
        eb.read_scores(write(tmp_path / "a.csv", scores_csv(scores))), scores, check_exact=True
    )
