"""Conditions as JSON, in which they leave a notebook's kernel."""

import json
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from evalbook.checks.records import Check, Claim, Condition, Doubt, Family

_RECORDS: dict[str, Any] = {kind.__name__: kind for kind in (Check, Claim, Condition, Doubt, Family)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, pd.DataFrame):
        return {"record": "frame", "rows": list(value.index), "columns": value.to_dict("list")}
    given = {each.name: getattr(value, each.name) for each in fields(value) if each.init}
    return {"record": type(value).__name__, **given}


def _record(given: dict[str, Any]) -> Any:
    kind = given.pop("record", None)
    if kind == "frame":
        return pd.DataFrame(given["columns"], pd.Index(given["rows"], name="rival"))
    if kind is None:
        return given
    return _RECORDS[kind](**{k: tuple(v) if isinstance(v, list) else v for k, v in given.items()})


def dumps(records: object) -> str:
    """Claims, conditions and checks, or lists and dicts of them, without the loss of a digit."""
    return json.dumps(records, default=_plain)


def loads(content: str | bytes) -> Any:
    return json.loads(content, object_hook=_record)
