"""Long and wide tables, and what their headings and cells mean."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evalbook as eb
from evalbook.errors import InputError
from harness_files import board, said, write

TWO = {"a": {"mmlu": 85.3, "arc": 70.0}, "b": {"mmlu": 79.1, "arc": 65.5}}


@pytest.mark.parametrize(
    "content",
    [
        "model,mmlu,arc\na,85.3,70\nb,79.1,65.5",
        ",mmlu,arc\na,85.3,70\nb,79.1,65.5",
        ",Method,mmlu,arc\n0,a,85.3,70\n1,b,79.1,65.5",
        "id,model,mmlu,arc\n1,a,85.3,70\n2,b,79.1,65.5",
        "Rank,Model,Average ⬆️,mmlu,arc,License,Open,Year\n1,a,77.7,85.3,70,MIT,TRUE,2024\n2,b,72,79.1,65.5,-,FALSE,2023",
        "model,Score,mmlu,arc\na,77.7,85.3,70\nb,72.3,79.1,65.5",
        "model,mmlu,arc\nOpen models,,\na,85.3,70\nb,79.1,65.5\nAverage,82.2,67.8\nSource: us,,",
        "Benchmark,a,b\nmmlu,85.3,79.1\narc,70,65.5\nAvg.,77.7,72.3",
        ",a,b\nmmlu,85.3,79.1\narc,70,65.5",
        "Model,a,b\nmmlu,85.3,79.1\narc,70,65.5",
        "model,task,score\na,mmlu,85.3\na,arc,70\nb,mmlu,79.1\nb,arc,65.5\na,average,77.7",
        "System,Dataset,Accuracy (%),latency\na,mmlu,85.3,2\na,arc,70,2\nb,mmlu,79.1,1\nb,arc,65.5,1",
        "model,benchmark,metric,value\na,mmlu,acc,85.3\na,arc,acc,70\nb,mmlu,acc,79.1\nb,arc,acc,65.5\nb,arc,f1,3",
        "model,metric,mmlu,arc\na,acc,85.3,70\nb,acc,79.1,65.5\na,f1,50,50\nb,f1,60,60",
        "task,metric,a,b\nmmlu,acc,85.3,79.1\narc,acc,70,65.5",
        "model;mmlu;arc\na;85,3 %;70 %\nb;79,1 %;65,5 %",
        "model,mmlu,arc\na,85.3†,70 ± 1\nb,79.1*,65.5 (+1.2)",
    ],
)
def test_each_layout_gives_the_same_board(reading, content):
    assert board(reading(content).scores) == TWO


@pytest.mark.parametrize(
    "content",
    [
        "model,example_id,pass1\na,007,1\na,NA,0\nb,007,1\nb,NA,1",
        "Model Name,Question ID,Correct,tokens used\na,007,TRUE,51\na,NA,FALSE,7\nb,007,TRUE,9\nb,NA,TRUE,8",
        "item,a,b,length\n007,1,1,40\nNA,0,1,52",
        "model,item,label,prediction\na,007,x,x\na,NA,y,x\nb,007,x,x\nb,NA,y,y",
    ],
)
def test_items_keep_their_ids(reading, content):
    scores = reading(content).scores
    assert board(scores) == {"a": {"all": 0.5}, "b": {"all": 1}}
    assert set(scores["item"]) == {"007", "NA"}


def test_the_study_maps_other_columns(reading):
    content = "who,q,outer,inner,points,length\na,1,0,0,3,9\na,1,0,1,5,8\n"
    mapping = {"model": "who", "item": "q", "score": "points", "seed": ["outer", "inner"]}
    assert list(reading(content, columns=mapping).scores["seed"]) == ["0/0", "0/1"]
    with pytest.raises(InputError, match="Did you mean 'length'"):
        reading(content, columns=mapping | {"cluster": "lenght"})


def test_sizes_and_dates_become_columns(reading):
    scores = reading(
        "model,#Params (B),Tokens,Cost,Release date,mmlu,arc\na,7,1.4T,$0.11,25 Mar 2024,1,2\n"
        "b,410M,300B,$154,2023-07-18,3,4"
    ).scores.drop_duplicates("model")
    assert scores[["params", "tokens", "cost"]].to_numpy().tolist() == [[7e9, 1.4e12, 0.11], [4.1e8, 3e11, 154]]
    assert list(scores["date"]) == [pd.Timestamp("2024-03-25"), pd.Timestamp("2023-07-18")]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25",
        "25/03/2024",
        "3/25/2024",
        "25.03.2024",
        "March 25, 2024",
        "25-Mar-24",
        "20240325",
        "45376",
        "1711324800",
        "2024-03-25T02:00:00+02:00",
        "2024/03/25",
    ],
)
def test_spellings_of_a_date(reading, cell):
    assert reading(f'model,date,score\na,"{cell}",1').scores["date"][0] == pd.Timestamp("2024-03-25")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("model,date,score\na,01/02/2024,1", r"row 2, column 'date'.*read\.dates"),
        ("model,date,score\na,13/02/2024,1\nb,02/13/2024,1", "row 3.*not a date like the others"),
        ('model,x,y\na,"1,234",5', r"row 2, column 'x'.*read\.decimal"),
        ("model,x,y\na,1,2\nb,abc,3\nc,4,5", r"row 3, column 'x': 'abc'.*read\.missing"),
        ("model,x,y\na,85.3/71.2,2\nb,80.1/70.0,3", "row 2, column 'x'.*not one number"),
        ("model,score\na,inf", "row 2.*infinite"),
        ("model,item,score\na,1,1\n,2,0", "row 3.*name the model"),
        (
            "model,task,score\na,x,1\nb,x,1\na,x,2",
            "rows 2 and 4 give two different scores for model 'a', task 'x'",
        ),
        ("model,x,y\na,85.3,70\nb,0.791,0.655", r"b scores 0.791.*read\.fractions"),
        ("model,score,n\na,0.5,-3", "column 'n'.*negative"),
        ("model,score\na,\nb,n/a", "no row has a score|no column of scores"),
    ],
)
def test_what_is_unclear_gets_a_message(reading, content, message):
    with pytest.raises(InputError, match=f"results.csv: .*({message})"):
        reading(content)


def test_settings_settle_what_is_unclear(reading):
    assert reading("model,date,score\na,01/02/2024,1", dates="day_first").scores["date"][0].month == 2
    assert reading("model,date,score\na,01/02/2024,1", dates="month_first").scores["date"][0].month == 1
    assert reading('model,score\na,"1,234"', decimal="comma").scores["score"][0] == 1.234
    assert reading('model,score\na,"1,234"', decimal="point").scores["score"][0] == 1234
    assert reading("model,x,y\na,1,2\nb,skip,3", missing=["skip"]).scores["score"].count() == 3
    mixed = "model,mmlu,arc\na,85.3,70\nb,0.791,0.655"
    assert board(reading(mixed, fractions="to_percent").scores) == TWO
    assert board(reading(mixed, fractions="as_written").scores)["b"]["arc"] == 0.655


def test_a_weak_model_is_not_taken_for_a_fraction(reading):
    found = reading("model,gsm8k,mmlu\na,75,80\nb,0.7,25")
    assert board(found.scores)["b"]["gsm8k"] == 0.7 and "b scores 0.7 on gsm8k" in said(found, "warning")


def test_a_percent_sign_follows_the_scale_of_its_neighbours(reading):
    assert list(reading("model,score\na,85.3%\nb,0.5").scores["score"]) == [0.853, 0.5]
    assert list(reading("model,score\na,85.3%\nb,50").scores["score"]) == [85.3, 50]
    assert list(reading("model,score\na,0.5%\nb,0.25%").scores["score"]) == [0.005, 0.0025]


def test_missing_is_never_zero(reading):
    scores = reading("model,w,x,y,z\na,-,n/a,,–\nb,1,2,3,4\nc,#N/A,0,--,OOM").scores
    assert scores.dropna(subset="score").query("model != 'b'")["score"].tolist() == [0]


def test_plus_minus_is_used_only_once_the_study_says_what_it_is(reading):
    content = "model,x,y\na,85.3 ± 0.2,70 (0.2)\nb,80 +/- 0.2,60±0.2"
    plain = reading(content)
    assert "stderr" not in plain.scores and "read.plus_minus" in said(plain, "warning")
    assert set(reading(content, plus_minus="stderr").scores["stderr"]) == {0.2}
    assert reading(content, plus_minus="ci95").scores["stderr"].to_numpy() == pytest.approx(0.2 / 1.959964)
    assert "'x' and 'y'" in said(plain, "warning")


def test_a_deviation_over_runs_is_noise_of_seeds_and_not_of_items(reading):
    gap = eb.compare(reading("model,x\na,85 ± 1\nb,82 ± 2", plus_minus="sd", runs=5).scores, "a", "b")
    welch = stats.ttest_ind_from_stats(85, 1, 5, 82, 2, 5, equal_var=False)
    assert (gap.scope, gap.n, gap.p_value) == ("new seeds on these test sets", 5, pytest.approx(welch.pvalue))
    counted = reading("model,x,n\na,85 ± 1,100\nb,82 ± 2,100", plus_minus="sd", runs=5).scores
    both, items = (eb.compare(each, "a", "b") for each in (counted, counted.drop(columns="seed_sd")))
    assert both.stderr**2 == pytest.approx(items.stderr**2 + gap.stderr**2)


def test_columns_beside_a_score_are_not_tasks(reading):
    scores = reading("model,x,x_stderr,y,y_se,y_n\na,0.5,0.01,0.6,0.02,100").scores
    assert scores[["task", "stderr"]].to_numpy().tolist() == [["x", 0.01], ["y", 0.02]]
    assert scores["n"].fillna(0).tolist() == [0, 100]
    assert reading("model,score\na,14/307\nb,20/307").scores.loc[0, ["score", "n"]].tolist() == [14 / 307, 307]


def test_an_arena_interval_is_a_standard_error_and_votes_are_not_n(reading):
    content = (
        "rank,model,arena_score,95_pct_ci,votes\n1,a,1470,+5/-3,900\n2,b,1400,+6/-6,80\n2,c,1390,+6/-6,8\n"
        "4,c,1300,+2/-2,7"
    )
    scores = reading(content).scores
    assert "n" not in scores and scores["model"].nunique() == 4
    assert scores["stderr"][0] == pytest.approx(4 / 1.959964)


def test_rows_of_a_board_that_share_a_name_are_separate_models(reading):
    assert list(board(reading("model,x,y\na,1,2\na,3,4\na (2),5,6").scores)) == ["a", "a (2)", "a (3)"]
    assert list(board(reading("model,precision,x,y\na,fp16,1,2\na,int4,3,4").scores)) == [
        "a (precision fp16)",
        "a (precision int4)",
    ]
    assert board(reading("model,seed,x,y\na,0,1,2\na,1,3,4").scores) == {"a": {"x": 2, "y": 3}}


def test_filters_and_subjects_are_never_pooled(reading):
    rows = [f"a,{i},{name},{i % 2}" for i in range(3) for name in ("strict", "flexible")]
    scores = reading("\n".join(["model,item,filter,score", *rows])).scores
    assert scores.groupby("metric")["item"].nunique().to_dict() == {"flexible": 3, "strict": 3}
    assert board(reading("model,subject,id,score\na,art,0,1\na,law,0,0").scores) == {"a": {"art": 1, "law": 0}}


def test_positions_give_way_to_the_questions(reading):
    content = "model,id,question,score\na,0,p?,1\na,1,q?,0\nb,0,q?,0\nb,1,p?,1"
    assert reading(content).scores.groupby("item")["score"].nunique().tolist() == [1, 1]
    assert reading(content, pair_by="id").scores.groupby("item")["score"].nunique().tolist() == [2, 2]
    assert "p?" not in reading("model,question,score\na,p?,1\nb,p?,0").scores.to_csv()


def test_exported_ids_come_back_as_variants(reading):
    scores = reading("model,id,score\na,q~evalbook~clean~case@0.1,1\na,q~evalbook~case@0.3,0").scores
    found = (
        scores[["item", "variant", "severity", "changed", "score"]]
        .astype(object)
        .fillna("")
        .to_numpy()
        .tolist()
    )
    assert found == [["q", "clean", "", 0, 1], ["q", "case", 0.1, 0, 1], ["q", "case", 0.3, 1, 0]]


def test_one_name_in_two_spellings(reading):
    joined = reading("model,task,score\nAlpha,x,1\nalpha,y,2\nalpha,z,3\nb,X,4")
    assert board(joined.scores) == {"alpha": {"x": 1, "y": 2, "z": 3}, "b": {"x": 4}}
    assert "taken for one model" in said(joined, "warning")
    assert len(board(reading("model,score\nA,1\na,2").scores)) == 2


def test_a_heading_yields_to_its_cells(reading):
    assert len(board(reading("model,en,de,no,id,se\na,.5,.6,.7,.1,.2").scores)["a"]) == 5
    assert len(board(reading("model,text,count\na,0.5,0.6").scores)["a"]) == 2
    assert list(board(reading("model,task,score\na,x,2\nmean,x,1").scores)) == ["a", "mean"]
    assert reading("model,item,text,score\na,1,I say yes,1\nb,1,I say no,0").scores["item"].nunique() == 1
    prompted = reading("model,prompt,task,score\na,cot,x,0.5\na,direct,x,0.6").scores
    assert list(board(prompted)) == ["a (prompt cot)", "a (prompt direct)"]
    with pytest.raises(InputError, match="not one number"):
        reading("model,score\na,1" + " " * 50_000 + "x!\nb,2")


def test_directions(reading):
    def order(content):
        return list(eb.leaderboard(reading(content).scores).table.index)

    assert order("model,latency\nmid,1.4\nfast,1.0\nslow,1.8") == ["fast", "mid", "slow"]
    assert order("model,cost\ndear,9\ncheap,1") == ["cheap", "dear"]
    assert order("model,ECE\nbad,-0.4\ngood,-0.1") == ["good", "bad"]
    assert order("model,error detection F1\nbad,0.1\ngood,0.4") == ["good", "bad"]
    assert order("model,train_accuracy,test_accuracy,loss\nbad,1,0.5,0.1\ngood,0.9,0.8,0.5") == ["good", "bad"]


def test_a_skipped_task_does_not_win(reading):
    gap = eb.compare(reading("model,x,y\nA,60,40\nB,58,-").scores, "A", "B")
    assert gap.gap == pytest.approx(2)


def test_a_published_standard_error_of_zero_is_not_believed(reading):
    row = eb.leaderboard(reading(f"model,score,n,stderr\na,{14 / 307},307,0").scores).table.loc["a"]
    assert row["stderr"] == pytest.approx(0.0119, abs=6e-4)
    assert [row["low"], row["high"]] == pytest.approx([0.027, 0.075], abs=2e-3)


def test_steps_are_tokens_or_else_only_the_last_counts(reading):
    content = "model,step,loss\na,10,3\na,20,2\nb,10,2.5"
    last = reading(content)
    assert last.scores["score"].tolist() == [2, 2.5] and "different steps" in said(last, "warning")
    assert reading(content, tokens_per_step=5).scores["tokens"].tolist() == [50, 100, 50]


def test_names_become_columns(reading):
    content = "model,score\norg/net-70m-s1,1\norg/net-1.4b-s2,2\nother,3"
    scores = reading(content, names="*/{model}-{params}-s{seed}", models={"other": {"params": "7B"}}).scores
    assert scores[["model", "params"]].to_numpy().tolist() == [["net", 7e7], ["net", 1.4e9], ["other", 7e9]]
    with pytest.raises(InputError, match="fits no model"):
        reading(content, names="{model}_{params}")


def test_votes(reading):
    found = reading(
        "left,right,winner,prompt,worker\nx,y,left,1,u\ny,z,tie (bothbad),2,v\nz,x,x,3,u\nx,x,left,4,u"
    )
    assert found.votes["winner"].tolist() == ["model_a", "tie", "model_b"]
    assert found.votes["item"].tolist() == ["1", "2", "3"]
    assert board(found.scores) == {"x": {"votes": 1}, "y": {"votes": 0.25}, "z": {"votes": 0.25}}
    flags = reading("model_a,model_b,winner_model_a,winner_model_b,winner_tie\nx,y,0,1,0\nx,y,0,0,1")
    assert flags.votes["winner"].tolist() == ["model_b", "tie"]
    assert reading("winner,loser\nx,y\ny,z").votes["winner"].tolist() == ["model_a"] * 2
    assert reading("model_a,model_b,winner\nA,B,A\nB,A,A").votes["winner"].tolist() == ["model_a", "model_b"]
    with pytest.raises(InputError, match="row 2, column 'winner': 'w' names neither"):
        reading("model_a,model_b,winner\nx,y,w")


def test_mlflow_runs_are_seeds_and_failed_ones_are_left_out(reading):
    head = "run_id,status,metrics.accuracy,metrics.loss,params.seed,params.lr,params.size,tags.mlflow.runName\n"
    runs = "1,FINISHED,0.7,1,0,0.1,1.3B,a\n2,FINISHED,0.8,1,1,0.1,1.3B,a\n3,FAILED,0.1,,2,0.1,1.3B,a\n"
    found = reading(head + runs)
    assert board(found.scores) == {"a": {"all": 0.75}} and set(found.scores["params"]) == {1.3e9}
    assert "Row 4: a run that did not finish" in said(found)
    swept = reading(head + runs + "4,FINISHED,0.9,1,0,0.5,1.3B,a")
    assert board(swept.scores) == {"a (lr 0.1)": {"all": 0.75}, "a (lr 0.5)": {"all": 0.9}}


def test_wandb_runs_and_charts(reading):
    head = (
        "Name,State,Notes,Created,Runtime,Sweep,model,seed,batch_size,eval/accuracy,eval/runtime,train/loss\n"
    )
    runs = "r1,finished,-,x,51,,a,0,8,0.7,3.1,1\nr2,finished,-,x,52,,a,1,8,0.8,3.2,1\nr3,crashed,-,x,5,,b,0,8,0.9,3,1"
    scores = reading(head + runs).scores
    assert board(scores) == {"a": {"all": 0.75}} and set(scores["metric"]) == {"eval/accuracy", "train/loss"}
    chart = "Step,a - loss,a - loss__MIN,a - loss__MAX,b - loss,b - loss__MIN,b - loss__MAX\n0,5,4,6,4,4,4\n1,3,3,3,,,"
    assert board(reading(chart).scores) == {"a": {"all": 3}, "b": {"all": 4}}


def test_open_llm_leaderboard_counts_each_task_once(reading):
    head = "Model,fullname,Precision,Average ⬆️,#Params (B),Submission Date,IFEval Raw,IFEval,GPQA Raw,GPQA\n"
    rows = "<a>x</a>,o/a,float16,25,7,2024-06-12,0.5,50,0.25,0\n<a>x</a>,o/a,bfloat16,35,-1,2024-07-01,0.6,60,0.325,10"
    assert board(reading(head + rows).scores) == {
        "o/a (precision bfloat16)": {"GPQA": 10, "IFEval": 60},
        "o/a (precision float16)": {"GPQA": 0, "IFEval": 50},
    }


@pytest.mark.slow
def test_a_large_file_reads_as_a_small_one_does(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"model": np.repeat(["é, a", "NA"], 20_000), "item": [f"{i:07}" for i in range(20_000)] * 2}
    )
    frame["score"] = rng.random(len(frame))
    frame.loc[5, "score"] = np.nan
    frame.to_parquet(tmp_path / "a.parquet")
    clean = eb.read_scores(tmp_path / "a.parquet")
    for content in (
        "A title\n\n" + frame.to_csv(index=False) + "\n,,\n",
        frame.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    ):
        path = write(tmp_path / "a.csv", content)
        assert path.stat().st_size > 1 << 20
        pd.testing.assert_frame_equal(eb.read_scores(path), clean)
