"""Scores with a known truth, and studies made of them."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

import evalbook as eb
from evalbook.scores import as_scores


def answers(skills, items=400, seed=0, task="quiz", **columns):
    """Right-or-wrong scores: each model has its skill (in logits), and each item its difficulty."""
    rng = np.random.default_rng(seed)
    difficulty = np.random.default_rng(items).normal(size=items)
    right = np.array(list(skills.values()))[:, None] - difficulty + rng.logistic(size=(len(skills), items)) > 0
    return pd.DataFrame(
        {
            "model": np.repeat(list(skills), items),
            "task": task,
            "item": np.tile([f"q{i}" for i in range(items)], len(skills)),
            "score": right.ravel().astype(int),
            **columns,
        }
    )


def from_board(board):
    """A board (models by tasks) as a scores table."""
    return as_scores(board.rename_axis(index="model", columns="task").stack().rename("score").reset_index())


def study_file(folder, scores, settings=""):
    folder.mkdir(parents=True, exist_ok=True)
    scores.to_csv(folder / "scores.csv", index=False)
    (folder / "study.yaml").write_text(f"results: scores.csv\n{settings}\n", encoding="utf-8")
    return folder / "study.yaml"


def verdict_of(path):
    """A study's verdict, without a notebook."""
    return eb.load_study(path).verdict


def command(*words):
    return [sys.executable, "-m", "evalbook", *map(str, words)]


def evalbook(*words, cwd, **options):
    """Run the command as a user would."""
    environment = {**os.environ, "EVALBOOK_CACHE": str(cwd / ".cache")}
    return subprocess.run(command(*words), cwd=cwd, env=environment, capture_output=True, text=True, **options)
