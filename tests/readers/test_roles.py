"""What a table's columns are, by their headings and their numbers together."""

import json

import numpy as np
import pandas as pd
import pytest

import evalbook as eb
from evalbook.scores import headline
from harness_files import board

RNG = np.random.default_rng(0)
LEVELS = np.linspace(80, 45, 12)
TASKS = pd.DataFrame(
    {name: (LEVELS + RNG.normal(0, 4, 12)).round(1) for name in ("Otters", "Moths", "Kelp", "Lichen")}
)
BOARD = TASKS.assign(model=[f"net-{letter}" for letter in "abcdefghijkl"])
MEAN = TASKS.mean(axis=1)
NO_SCORES = {
    "an average by another name": {"Index of merit": MEAN.round(1)},
    "a sum": {"Tally": TASKS.sum(axis=1).round(1)},
    "a complement": {"Missed otters": (100 - TASKS["Otters"]).round(1)},
    "a count on another scale": {"Ballots": RNG.integers(200, 9000, 12)},
    "a constant": {"Budget": 32.5},
    "a cost": {"Latency p95 (s)": RNG.uniform(1, 9, 12).round(2)},
    "a speed with markers": {"RTFx": [-1, *RNG.uniform(10, 900, 11).round(1)]},
    "a length": {"Mean answer length": RNG.uniform(20, 90, 12).round(1)},
    "a deviation": {"Prompt Standard Deviation": RNG.uniform(1, 9, 12).round(1)},
    "a gain": {"Gain over base": (MEAN - 60).round(1)},
    "a setting": {"Context length": [8, 32, 64] * 4},
}


def leader(scores):
    return eb.leaderboard(scores, resamples=100).table.index[0]


@pytest.mark.parametrize("extra", NO_SCORES.values(), ids=NO_SCORES)
def test_a_column_that_is_no_score_changes_nothing(reading, extra):
    found = reading(BOARD.assign(**extra).to_csv(index=False))
    assert board(found.scores) == board(eb.read_scores(BOARD))
    assert found.left_out == tuple(extra)


def _latex(frame):
    lines = [" & ".join(map(str, row)) + r" \\" for row in [frame.columns, *frame.to_numpy()]]
    return "\n".join([r"\begin{tabular}{lcccccc}", *lines, r"\end{tabular}"])


def _markdown(frame):
    lines = ["|".join(map(str, row)) for row in [frame.columns, ["-"] * frame.shape[1], *frame.to_numpy()]]
    return "\n".join(f"|{line}|" for line in lines)


WRITERS = {
    "t.csv": lambda frame: frame.to_csv(index=False),
    "t.md": _markdown,
    "t.tex": _latex,
    "t.html": lambda frame: frame.to_html(index=False),
    "t.json": lambda frame: frame.to_json(orient="records"),
    "nested.json": lambda frame: frame.set_index("model").to_json(orient="index"),
    "t.yaml": lambda frame: "\n".join(f"- {json.dumps(row)}" for row in frame.to_dict("records")),
    "turned.csv": lambda frame: frame.set_index("model").T.rename_axis("Benchmark").to_csv(),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_table_gets_the_same_roles(reading, name):
    frame = BOARD[["model", *TASKS]].assign(Merit=MEAN.round(1), Votes=range(500, 512))
    assert board(reading(WRITERS[name](frame), name).scores) == board(eb.read_scores(BOARD))


def test_a_dataframe_is_read_as_a_file_is_and_stays_as_it_was():
    frame = BOARD.rename(columns={"model": "Classifier Name"}).set_index("Classifier Name")
    before = frame.copy()
    assert board(eb.read_scores(frame)) == board(eb.read_scores(BOARD))
    pd.testing.assert_frame_equal(frame, before)


def test_a_subtotal_makes_its_parts_a_group():
    weighted = (0.7 * TASKS["Otters"] + 0.3 * TASKS["Moths"]).round(2)
    scores = eb.read_scores(pd.concat([weighted.rename("Fauna Acc"), BOARD], axis=1))
    groups = scores.drop_duplicates("task").set_index("task")["task_group"].dropna().to_dict()
    assert groups == {"Otters": "Fauna", "Moths": "Fauna"} and scores["task"].nunique() == 4


def test_a_heading_above_tasks_is_their_group():
    frame = BOARD.set_index("model")
    frame.columns = pd.MultiIndex.from_arrays([["Fauna", "Fauna", "Fauna", "Flora"], frame.columns])
    gap = eb.compare(eb.read_scores(frame), "net-a", "net-b").gap
    gaps = TASKS.iloc[0] - TASKS.iloc[1]
    assert gap == pytest.approx((gaps[:3].mean() + gaps.iloc[3]) / 2)


def test_a_score_between_the_ends_of_its_interval_is_no_average():
    frame = BOARD[["model"]].assign(score=MEAN, worse=MEAN - 2, better=MEAN + 2)
    assert list(headline(eb.read_scores(frame))["score"]) == list(MEAN)


@pytest.mark.parametrize("name", ["DELTA", "GAIN", "Median", "InceptionTime", "MAE"])
@pytest.mark.parametrize("turned", [False, True])
def test_a_model_may_be_named_like_anything(name, turned):
    frame = BOARD.replace({"net-a": name}).set_index("model")
    scores = eb.read_scores(frame.T.rename_axis("dataset") if turned else frame)
    assert scores["model"].nunique() == 12 and eb.compare(scores, name, "net-l").gap > 20


def test_cells_overrule_a_heading(reading):
    scores = reading(
        "task,framework,fold,result,models\nx,a,0,0.9,12\nx,a,1,0.8,3\nx,b,0,0.6,7\nx,b,1,0.5,9"
    ).scores
    assert board(scores) == {"a": {"x": 0.85}, "b": {"x": 0.55}} and scores["fold"].nunique() == 2


def test_a_result_that_copies_other_metrics_names_each_tasks_main_one(reading):
    rows = "a,x,0.9,0.9,,0.5\nb,x,0.8,0.8,,0.6\na,y,0.2,,0.2,0.5\nb,y,0.4,,0.4,0.6"
    scores = reading("model,task,result,auc,logloss,acc\n" + rows).scores
    assert set(headline(scores)["metric"]) == {"auc", "logloss"} and leader(scores) == "a"


def test_iterations_that_are_runs_all_count(reading):
    rows = [
        f"{model},{i},{score + (-1) ** i / 100}" for model, score in (("a", 0.7), ("b", 0.8)) for i in range(10)
    ]
    scores = reading("\n".join(["classifier_name,iteration,accuracy", *rows])).scores
    assert board(scores) == {"a": {"all": 0.7}, "b": {"all": 0.8}} and scores["seed"].nunique() == 10


def test_a_log_counts_at_its_last_step_even_if_it_was_resumed(reading):
    log = "epoch,loss,val_loss,lr\n1,2,2.5,0.1\n2,1,1.9,0.05\n2,1,1.8,0.05\n3,0.5,,0.01"
    assert board(reading(log, "run.csv").scores) == {"run": {"all": 1.8}}


def test_a_grid_search_has_its_candidates_as_models_and_its_splits_as_folds():
    from sklearn.datasets import load_iris
    from sklearn.model_selection import GridSearchCV
    from sklearn.tree import DecisionTreeClassifier

    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 4]}, cv=3)
    results = pd.DataFrame(search.fit(*load_iris(return_X_y=True)).cv_results_)
    scores = eb.read_scores(results)
    assert scores["fold"].nunique() == 3
    assert sorted(row["all"] for row in board(scores).values()) == pytest.approx(
        sorted(results["mean_test_score"])
    )


def test_items_nested_under_models(reading):
    runs = {
        model: {f"bug-{i}": {"resolved": i < solved, "cost": 0.1 * i, "api_calls": 9 - i} for i in range(4)}
        for model, solved in (("keen", 3), ("thrifty", 1))
    }
    scores = reading(json.dumps(runs), "runs.json").scores
    assert board(scores) == {"keen": {"all": 0.75}, "thrifty": {"all": 0.25}} and scores["item"].nunique() == 4


def test_a_failure_marker_is_missing_and_a_timeout_is_a_failure(reading):
    judged = reading("model,item,score\na,1,9\na,2,-1\na,3,7\nb,1,6\nb,2,6\nb,3,6").scores
    assert board(judged) == {"a": {"all": 8}, "b": {"all": 6}}
    assert board(reading("model,item,reward\na,1,9\na,2,-1").scores) == {"a": {"all": 4}}
    tested = reading("task_id,status\nt/0,pass\nt/1,timeout\nt/2,failed: boom\nt/3,pass", "ours.csv").scores
    assert board(tested) == {"ours": {"all": 0.5}}


def test_samples_of_one_problem_are_repeats(reading):
    scores = reading("task_id,passed\np,true\np,true\np,false\nq,false\nq,false\nq,false", "ours.csv").scores
    assert scores["repeat"].nunique() == 3 and board(scores)["ours"]["all"] == pytest.approx(1 / 3)


def test_a_word_error_rate_is_a_ratio_of_sums(reading):
    scores = reading("model,id,wer,ref_words\na,1,0.5,2\na,2,0.05,40\nb,1,0,2\nb,2,0.25,40").scores
    assert board(scores) == {"a": {"all": pytest.approx(3 / 42)}, "b": {"all": pytest.approx(10 / 42)}}


def test_a_confidence_is_never_the_score(reading):
    rows = [
        f"{model},{i},{i % 2},{p}"
        for i in range(8)
        for model, p in (("keen", 0.2 + 0.6 * (i % 2)), ("flat", 0.9))
    ]
    assert leader(reading("\n".join(["model,id,y_true,y_score", *rows])).scores) == "keen"
    with pytest.raises(eb.InputError, match="nothing can be scored"):
        reading("file,true_class,pred_class\na.png,-1,3\nb.png,-1,4")


def test_votes_for_numbered_sides(reading):
    votes = reading("generator_1,generator_2,preference\nx,y,1\nx,y,2\nx,y,1.9\nx,y,1.5").votes
    assert list(votes["winner"]) == ["model_a", "model_b", "model_b", "tie"]


def test_a_count_of_parameters_without_a_unit(reading):
    assert list(reading("model,acc,param_count\ns,70,22.05\nl,80,305.5").scores["params"]) == [22.05e6, 305.5e6]
    assert list(reading("model,acc,size\nx-7B,70,6.7\nx-13B,80,13").scores["params"]) == [6.7e9, 13e9]


def test_cells_of_two_numbers_follow_their_heading(reading):
    assert board(reading("model,Dev/Test WER\na,5.1 / 6.2\nb,4.0 / 7.5").scores) == {
        "a": {"all": 6.2},
        "b": {"all": 7.5},
    }


def test_training_scores_of_a_tracker_never_lead(reading):
    head = (
        "run_id,status,start_time,metrics.training_accuracy_score,metrics.f1_score_X_test,tags.mlflow.runName\n"
    )
    assert leader(reading(head + "1,FINISHED,0,1.0,0.6,deep\n2,FINISHED,0,0.8,0.7,shallow").scores) == "shallow"


@pytest.mark.parametrize(
    "table",
    [
        "|Model|Otters|Moths|\n|-|-|-|\n|a|**41.5**|**52.5**|\n|b|61.5|72.5|\n|c|71.5|62.5|",
        "|Rank|Model|Otters|Moths|\n|-|-|-|-|\n|1|a|41.5|42|\n|2|b|51.5|52|\n|3|c|61.5|62|\n|4|d|71.5|72|",
        "|RMSE|Otters|Moths|\n|-|-|-|\n|ours a|41.5|42|\n|ours b|51.5|52|",
        "|Model|Avg. WER|Otters|Moths|\n|-|-|-|-|\n|a|42|41.5|42.5|\n|b|52|51.5|52.5|",
    ],
    ids=["bold", "ranks", "corner", "average"],
)
def test_a_table_shows_that_lower_is_better(reading, table):
    assert leader(reading(table, "t.md").scores).endswith("a")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "model,accuracy\na,71.5\nb,about 60.5"),
        ("t.csv", "name,accuracy,model\na,71.5,link\nb,60.5,link"),
        ("t.csv", "Method,Top-20\na,71.5\nb,60.5"),
        (
            "t.tex",
            "\\begin{tabular}{lr}\nModel & Accuracy (%) \\\\\na & 71.5% \\\\\n% c & 99 \\\\\nb & 60.5% \\\\\n"
            "\\end{tabular}",
        ),
    ],
    ids=["a rounded number", "links to weights", "top k", "bare percent signs"],
)
def test_a_loosely_written_board_keeps_every_model(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    scores = eb.read_scores(tmp_path / name)
    assert dict(zip(scores["model"], scores["score"], strict=True)) == {"a": 71.5, "b": 60.5}


@pytest.mark.parametrize(
    "columns",
    [{"AMI": [10.2, 15.1], "Earnings22": [8.2, 9.1]}, {"AMI": [0.5, 0.4], "ARI": [0.6, 0.5]}],
    ids=["a corpus of speech", "a metric of clusterings"],
)
def test_a_name_with_two_meanings_takes_that_of_its_neighbours(columns):
    assert leader(eb.read_scores(pd.DataFrame({"model": ["b", "a"], **columns}))) == "b"


def test_a_cost_with_a_unit_is_no_member_of_a_lettered_series():
    tasks = {f"set_{letter}": [71.5 + at, 60.5 + at] for at, letter in enumerate("abcdef")}
    scores = eb.read_scores(pd.DataFrame({"model": ["a", "b"], **tasks, "inference_latency": [3.5, 99.5]}))
    beside = eb.read_scores(pd.DataFrame({"model": ["a", "b"], **tasks, "memory_g": [3.5, 99.5]}))
    assert set(beside["task"]) == set(scores["task"]) == set(tasks)
