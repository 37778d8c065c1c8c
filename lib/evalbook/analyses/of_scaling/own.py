"""Learning curves of the models that evalbook trains itself."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evalbook import text
from evalbook.errors import InputError
from evalbook.models import Dataset
from evalbook.models.usercode import blamed
from evalbook.scaling.splits import Subset, nested_subsets, subset_hash
from evalbook.study import Job, Study, once
from evalbook.study.runs import COSTS, predict_test

SPLITS_FORMAT = 1


def subsets(study: Study, dataset: Dataset) -> list[Subset]:
    """A task's standard training subsets, as positions in the data set."""
    train, options = dataset.train, study.spec.scaling
    labels = None if dataset.metric == "absolute_error" else dataset.target[train]
    groups = dataset.attributes["cluster"].to_numpy()[train] if "cluster" in dataset.attributes else None
    found = nested_subsets(dataset.items[train], labels, groups, options.sizes, options.draws, study.spec.seed)
    return [subset._replace(rows=train[subset.rows]) for subset in found]


def published(study: Study) -> tuple[dict[str, Any], dict[str, Any]]:
    """The contents of `splits.json`, which no order of rows changes, and of `rows.json`, which gives that order."""
    if not study.datasets:
        raise InputError(f"{study.source.name} has no `tasks`, so there are no examples to split.")

    def part(items: np.ndarray) -> dict[str, Any]:
        return {"rows": len(items), "sha256": subset_hash(items)}

    tasks: dict[str, dict[str, Any]] = {}
    for name, data in study.datasets.items():
        draws: dict[int, dict[str, Any]] = {}
        for cut in subsets(study, data):
            draw = draws.setdefault(cut.draw, {"subsets": []})
            draw["subsets"].append({"size": cut.size, **part(data.items[cut.rows])})
            draw["order"] = data.items[cut.rows].tolist()
        sides = {"test": data.items[data.test], "train": data.items[data.train]}
        tasks[name] = {side: part(items) | {"items": sorted(items)} for side, items in sides.items()}
        tasks[name]["draws"] = list(draws.values())
    rows = {name: data.items.tolist() for name, data in study.datasets.items()}
    splits = {"format": SPLITS_FORMAT, "seed": study.spec.seed, "tasks": tasks}
    return splits, {"format": SPLITS_FORMAT, "tasks": rows}


class Run(NamedTuple):
    job: Job
    size: int | None
    """Training examples; None for a model that is not trained here."""


def plan(study: Study) -> list[Run]:
    """The runs behind the curves and the table of costs."""
    runs = []
    for task in study.claim_tasks:
        dataset = study.datasets[task]
        draws: dict[int, tuple[np.ndarray, ...]] = {}
        for cut in subsets(study, dataset) if study.learners else []:
            draws[cut.size] = (*draws.get(cut.size, ()), cut.rows)
        for name, spec in study.spec.models.items():
            size = len(dataset.train) if name in study.learners else None
            if spec.cached:  # an endpoint has no size, and its time is not CPU time
                runs += [Run(Job(name, task, copy=copy, costs=True), size) for copy in range(spec.seeds)]
            for smaller, rows in draws.items() if size else []:
                runs.append(Run(Job(name, task, predict_test, rows, costs=True, optional=True), smaller))
    return runs


class Measured(NamedTuple):
    costs: pd.DataFrame
    """A row for each run."""
    scores: list[pd.DataFrame]
    """Of the runs on subsets."""
    notes: list[str]


def _graded(study: Study, task: str, done: Sequence[tuple[Run, pd.DataFrame]]) -> pd.DataFrame:
    dataset = study.datasets[task]
    predictions = np.concatenate([frame["prediction"].to_numpy() for _, frame in done])
    labels = [
        (run.job.model, task, run.size, study.spec.seed + draw)
        for run, frame in done
        for draw in range(len(frame) // len(dataset.test))
    ]
    runs = pd.DataFrame(labels, columns=["model", "task", "train_size", "seed"])
    runs = runs.astype(dict.fromkeys(["model", "task", "seed"], "category"))
    with blamed(f"a model failed on a subset of task '{task}'", study.folder):
        graded = dataset.grade(predictions, np.tile(dataset.test, len(runs)))
    return graded.join(runs.take(np.repeat(runs.index, len(dataset.test))).reset_index(drop=True))


@once
def measure(study: Study) -> Measured:
    """Do the planned runs, or read them from the cache."""
    runs = plan(study)
    done = list(zip(runs, study.run([run.job for run in runs]), strict=True))
    errors = [(run.size, frame["error"][0].rstrip(".")) for run, frame in done if "learned" not in frame]
    done = [(run, frame) for run, frame in done if "learned" in frame]
    costs = [
        (run.job.model, run.job.task, run.size, *(frame[name].iat[0] for name in COSTS)) for run, frame in done
    ]
    on_subsets = [(run, frame) for run, frame in done if run.job.rows is not None]
    by_task = {task: [each for each in on_subsets if each[0].job.task == task] for task in study.claim_tasks}
    scores = [_graded(study, task, smaller) for task, smaller in by_task.items() if smaller]
    notes = [f"Left out at {size:,} examples: {error}." for size, error in errors[:3]]
    if study.learners and (skipped := sorted(set(study.spec.scaling.sizes) - {run.size for run in runs})):
        reason = "too large for the training rows, or too small to hold every class in whole groups"
        notes.append(f"Sizes left out as {reason}: {text.listing(skipped, 8)}.")
    table = pd.DataFrame(costs, columns=["model", "task", "train_size", *COSTS])
    return Measured(table.astype({"train_size": float, "learned": float}), scores, notes)
