"""Exports of the Open LLM Leaderboard, which give each task twice: raw, and normalised from chance."""

import re

import pandas as pd

from evalbook.readers.cells import Cells, labels
from evalbook.readers.columns import plain
from evalbook.readers.source import LEFT_OUT, READ_AS, Source
from evalbook.readers.tables.keys import numbered, qualified

_ABOUT = {
    "model": ("fullname", "model_name", "model"),
    "precision": ("precision", "model_precision"),
    "Params (B)": ("params", "metadata_params_billions"),
    "date": ("submission_date", "metadata_submission_date"),
}


def _tasks(grid: pd.DataFrame, keys: dict[str, str]) -> dict[str, tuple[str, str]]:
    """Each task's normalised and raw columns."""
    tasks = {name: (name, keys[f"{key}_raw"]) for key, name in keys.items() if f"{key}_raw" in keys}
    for key, name in keys.items():
        found = re.fullmatch(r"(evaluations_(.+)_)normalized_score", key)
        if found and f"{found[1]}value" in keys:
            titles = labels(grid[keys[f"{found[1]}name"]]).dropna() if f"{found[1]}name" in keys else ()
            tasks[next(iter(titles), found[2])] = (name, keys[f"{found[1]}value"])
    return tasks


def adapt(grid: pd.DataFrame, source: Source) -> pd.DataFrame | None:
    """The leaderboard as a plain long table; None for any other table."""
    keys = {plain(name): name for name in grid}
    about = {ours: next((keys[key] for key in theirs if key in keys), None) for ours, theirs in _ABOUT.items()}
    if len(tasks := _tasks(grid, keys)) < 2 or about["model"] is None:
        return None
    rows = pd.DataFrame({ours: labels(grid[theirs]) for ours, theirs in about.items() if theirs})
    cells = Cells.of(grid, source.options)
    if about["date"]:
        rows["date"] = cells.dates(grid[about["date"]], required=False)
    others = rows.filter(["precision"])
    rows["model"] = labels(rows["model"].astype("str").str.replace("<a [^>]*>(.*?)</a>.*", r"\1", regex=True))
    names = qualified(rows["model"], [others[name] for name in others])
    rows = rows.drop(columns=list(others)).assign(
        model=numbered(names, names.groupby(names).cumcount().to_numpy())
    )
    source.note(
        LEFT_OUT, "The average, which is the mean of the normalised tasks, and the models' other metadata."
    )
    source.note(
        READ_AS,
        "Each task is judged by its normalised score, as on the leaderboard; `metric: raw` is the other.",
    )
    long = [
        rows.assign(task=task, metric=metric, score=cells.scores(grid[name]), main=metric != "raw")
        for task, names in tasks.items()
        for metric, name in zip(("normalised", "raw"), names, strict=True)
    ]
    return pd.concat(long, ignore_index=True)
