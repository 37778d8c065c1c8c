"""What a model scores by guessing."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from evalbook.errors import unknown
from evalbook.inference import Panel
from evalbook.models import Dataset
from evalbook.robustness.chance import guessing
from evalbook.study.standing import Standing


def chance_levels(
    given: float | dict[str, float] | None,
    rows: pd.DataFrame,
    panel: Panel,
    standing: Standing,
    datasets: Mapping[str, Dataset],
) -> dict[str, float | None]:
    """For each task, the share that is `given`, or else the one that its targets imply."""
    stated = given if isinstance(given, dict) else dict.fromkeys(panel.names, given)
    for name in stated:
        if name not in rows["task"].cat.categories:
            raise unknown("task in `chance`", name, panel.names)
    targets = {}
    if "target" in rows and "item" in rows:
        top = rows[rows["model"] == standing.board.table.index[0]]
        targets = dict(list(top.drop_duplicates(["task", "item"]).groupby("task")["target"]))
    found: dict[str, float | None] = {}
    for task in (*panel.tasks, *standing.panel.tasks):
        level, dataset = None, datasets.get(task.name)
        if dataset is not None and dataset.kind != "prompt":  # a harness need not report the targets
            targets[task.name] = pd.Series(dataset.target[dataset.test])
        if task.name in targets and (task.binary or task.linearised):
            level = guessing(targets[task.name], task.metric)
        if dataset is not None and dataset.kind == "prompt":
            blind = np.mean([1 / len(each.options) if each.options else 0 for each in dataset.test_inputs])
            level = max(level or 0, float(blind))
        found[task.name] = level if stated.get(task.name) is None else stated[task.name]
    return found
