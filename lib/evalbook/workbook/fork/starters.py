"""What a first study file should say about the user's file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from evalbook.errors import InputError
from evalbook.study.loading import open_study, without_models
from evalbook.tabular import read_table

_TARGETS = ("target", "label", "labels", "class", "category", "intent", "sentiment", "y")
_SCORED = {"model", "model_name", "model_a", "method", "system", "score", "accuracy"}
_ROLES = {"split": ("split", "set", "subset"), "item": ("item", "id", "example_id", "idx")}


def examples_in(source: Path) -> dict[str, Any] | None:
    """The roles of the columns, if `source` is a table of labelled examples and not of scores."""
    if not {".csv", ".tsv", ".parquet", ".jsonl", ".xlsx"} & {suffix.lower() for suffix in source.suffixes}:
        return None
    try:
        table = read_table(source)
    except InputError:  # reading it as results will say what is wrong
        return None
    columns = {str(name).strip().lower(): name for name in table.columns}
    target = next((columns[name] for name in _TARGETS if name in columns), None)
    if target is None or _SCORED & set(columns) or table[target].is_unique:
        return None
    roles = {role: next((columns[n] for n in names if n in columns), None) for role, names in _ROLES.items()}
    if roles["split"] and not {"train", "test"} <= set(table[roles["split"]].str.strip().str.lower()):
        roles["split"] = None
    rest = table.drop(columns=[target, *filter(None, roles.values())])
    numeric = [name for name in rest if pd.to_numeric(rest[name], errors="coerce").count() > len(rest) / 2]
    lengths = pd.Series({name: rest[name].str.len().mean() for name in rest if name not in numeric})
    if len(lengths) and (lengths.max() > 20 or not numeric):
        return {"kind": "text", "inputs": [lengths.idxmax()], "target": target, **roles}
    return {"kind": "table", "inputs": numeric, "target": target, **roles} if numeric else None


def check_results(source: Path, settings: Mapping[str, Any]) -> None:
    """Raise what a study's results leave unclear, or what is wrong with `settings`, without running a model."""
    study = open_study(source, settings=settings)
    if study.reading is None:
        return
    study.check_names()
    whole = not study.spec.models
    try:
        without_models(study).panel  # noqa: B018 (building it raises the questions)
    except InputError as error:
        if whole or error.choices:  # what else the results lack, the models may supply
            raise


def standing_of(source: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The best models of some results and their tasks, as names for the study file's comments."""
    study = open_study(source, settings=settings)
    return {"models": list(study.board.table.index[:3]), "tasks": list(study.panel.names[:2])}
