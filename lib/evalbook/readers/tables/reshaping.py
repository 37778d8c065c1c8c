"""Tables that pack several measurements into a row or a cell, or hold rows that never count."""

import re

import numpy as np
import pandas as pd

from evalbook import metrics
from evalbook.errors import InputError
from evalbook.metrics.names import SPLITS
from evalbook.readers import columns
from evalbook.readers.cells import refuse, spread_over
from evalbook.readers.columns import quoted
from evalbook.readers.source import LEFT_OUT, READ_AS
from evalbook.readers.tables import companions
from evalbook.readers.tables.table import Column, Table

_SLASHED = r"[-+]?\d*[.,]?\d+ ?%?\*?(?: ?/ ?(?:[-+]?\d*[.,]?\d+ ?%?\*?|-+))+"
_HELD_OUT = {"test": 0, "validation": 1, "training": 2}


def split_cells(table: Table) -> None:
    """Cells like 85.3/71.2 as a column each, under a heading like 'EM/F1'. Without one, the study says which."""
    for column in [each for each in table.columns.values() if each.sampled.bad.any()]:
        slashed = column.names.str.fullmatch(_SLASHED) & column.names.str.contains(r"\d[.,]\d")
        if not slashed.any() or (column.kind == "text" and slashed.mean() < 0.5):
            continue
        cells = column.labels.astype("str")
        pieces = cells.where(cells.str.fullmatch(_SLASHED)).str.split("/", expand=True)
        pieces[0] = pieces[0].fillna(cells)
        named = re.fullmatch(r"(.*?)([^\s(/]+(?: ?/ ?[^\s/)]+)+)\)?(.*)", column.name)
        names = (
            [f"{named[1].strip(' (')} {each.strip()}{named[3]}".strip() for each in named[2].split("/")]
            if named
            else []
        )
        which = table.source.options.slashed
        if len(names) == pieces.shape[1] and not set(names) & set(table.columns):
            new = {name: pieces[at] for at, name in enumerate(names)}
        elif which:
            new = {column.name: pieces[0] if which == "first" else pieces.ffill(axis=1).iloc[:, -1]}
        else:
            answers = [(f"The {each} number", {"slashed": each}) for each in ("first", "last")]
            unclear = refuse(
                column.cells, pieces[1].notna().to_numpy(), "is not one number. Which is the score?"
            )
            raise InputError(unclear.question, answers)
        made = {name: Column(name, each.fillna("").rename(name), column.reader) for name, each in new.items()}
        old = table.columns.items()
        table.columns = dict(
            pair for name, each in old for pair in (made.items() if each is column else [(name, each)])
        )


def held_out(table: Table) -> None:
    """Of a table with a column of splits, keep each task's test rows, or else its validation rows."""
    for column in (each for each in table.free if each.kind == "text" and len(each.names) < 20):
        splits = [SPLITS.get(name.lower()) for name in column.labels.cat.categories]
        if len(set(splits) - {None}) < 2 or (None in splits and columns.plain(column.name) != "split"):
            continue
        order = pd.Series(spread_over(column.labels, [_HELD_OUT.get(each or "", np.nan) for each in splits]))
        worse = (order > order.groupby(table.groups(table.key(["task"]))).transform("min")).to_numpy()
        if worse.any():
            which, fix = (
                quoted(column.labels[worse].unique()),
                f"`read.columns: {{task: {column.name}}}` keeps them",
            )
            table.source.note(LEFT_OUT, f"The rows of {column.name} {which}, as others are held out; {fix}.")
            table.take(~worse)
        return


def runs_as_rows(table: Table) -> None:
    """Columns like 'seed 1' or 'split0_test_r2' as rows, without the means and deviations that sum them up."""
    numeric = [each for each in table.free if each.kind in ("number", "flag", "empty")]
    runs = {each: run for each in numeric if (run := columns.run_in(each.name))}
    numbers = list(dict.fromkeys(number for _, number, _ in runs.values()))
    role = next(iter(runs.values()))[0] if runs else ""
    role = "repeat" if table.per_item else role
    if len(numbers) < 2 or role in table.roles or table.source.options.tasks:
        return
    summaries = [
        each for each in numeric if each not in runs and companions.describes(each, numeric) != "a setting"
    ]
    table.leave_out(summaries, "no score of a single run")
    table.source.note(READ_AS, f"Each of {quoted(each.name for each in runs)} is a `{role}`.")
    size, cells = len(table.index), dict[str, dict[str, pd.Series]]()
    for column, (_, number, rest) in runs.items():
        cells.setdefault(rest or metrics.UNNAMED, {})[number] = column.cells
    index = table.index
    table.take(np.tile(np.arange(size), len(numbers)))
    for name, each in cells.items():
        blank = pd.Series(None, index, object)
        table.add(name, pd.concat([each.get(number, blank) for number in numbers]).to_numpy())
    for column in runs:
        del table.columns[column.name]
    table.roles[role] = [table.add(role, pd.array(np.repeat(numbers, size), "str"))]
