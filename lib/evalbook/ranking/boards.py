"""Boards and rankings: what the methods of this package have in common."""

import html
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from evalbook.errors import InputError
from evalbook.inference import Leaderboard, Panel
from evalbook.inference.kendall import kendall
from evalbook.inference.ranks import whole_board

TIE = 1e-8
Objective = Literal["tau", "rank_change"]


class Finding:
    """A result that shows itself as a sentence, followed by its `table` if it has one."""

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        table = getattr(self, "table", None)
        shown = "" if table is None else table.to_html(float_format="{:.4g}".format, max_rows=30)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(str(self))}</p>{shown}</div>'


def _told_apart(names: pd.Index) -> pd.Index:
    labels = pd.Series([", ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names])
    while labels.duplicated().any():
        copy = labels.groupby(labels).cumcount() + 1
        labels = labels.where(copy == 1, labels + " (" + copy.astype("str") + ")")
    return pd.Index(labels)


def comparable_board(panel: Panel) -> pd.DataFrame:
    """Models by tasks, higher better. A group is one task, and tasks of different units are standardised."""
    board = whole_board(panel).dropna(how="all")
    if not panel.mixed:
        return board
    return (board - board.mean()) / board.std().where(lambda spread: spread > 0, 1)


def as_board(board: pd.DataFrame | pd.Series | Leaderboard, models: int = 2, tasks: int = 1) -> pd.DataFrame:
    """A checked board of floats, without empty tasks. A repeated name becomes 'name (2)'."""
    if isinstance(board, Leaderboard):
        board = board.table["score"] if board.panel is None else comparable_board(board.panel)
    board = pd.DataFrame(board)
    if "model" in board.columns:
        board = board.set_index("model")
    board = board.set_axis(_told_apart(board.index).rename("model"))
    board = board.set_axis(_told_apart(board.columns).rename("task"), axis=1)
    try:
        values = board.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"a board holds only numbers, with models as rows and tasks as columns: {error}"
        ) from None
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(f"the score of '{board.index[row]}' on '{board.columns[column]}' is infinite.")
    board = pd.DataFrame(values, board.index, board.columns).dropna(axis=1, how="all")
    if (scored := board.notna().any(axis=1).sum()) < models or board.shape[1] < tasks:
        raise InputError(
            f"this needs scores of {models} or more models on {tasks} or more tasks; "
            f"the board has {scored} on {board.shape[1]}."
        )
    return board


def task_weights(board: pd.DataFrame, weights: Mapping[str, float] | None) -> np.ndarray:
    """The weight of each of the board's tasks: 1 unless `weights` has another."""
    found = np.array([1.0 if weights is None else weights.get(task, 1.0) for task in board.columns], float)
    if not (np.isfinite(found) & (found > 0)).all():
        raise InputError("the weights of tasks must be positive numbers.")
    return found


def complete_part(board: pd.DataFrame) -> pd.DataFrame:
    """A large part of the board without missing cells: the emptiest model or task is dropped until none is."""
    absent = board.isna().to_numpy()
    rows, columns = np.ones(len(board), bool), np.ones(board.shape[1], bool)
    by_row, by_column = absent.sum(1), absent.sum(0)
    while by_row.any():
        row, column = by_row.argmax(), by_column.argmax()
        if by_row[row] * rows.sum() >= by_column[column] * columns.sum():
            rows[row], by_row[row], by_column = False, 0, by_column - absent[row] * columns
        else:
            columns[column], by_column[column], by_row = False, 0, by_row - absent[:, column] * rows
    return board.loc[rows, columns]


def ranks(scores: np.ndarray) -> np.ndarray:
    """Ranks along the last axis: 1 is the highest score, and scores within `TIE` share their average rank."""
    order = np.argsort(-scores, axis=-1, kind="stable")
    apart = np.diff(np.take_along_axis(scores, order, -1)) < -TIE
    edge, place = np.ones((*scores.shape[:-1], 1), bool), np.arange(1, scores.shape[-1] + 1)
    first = np.maximum.accumulate(np.where(np.concatenate([edge, apart], -1), place, 0), -1)
    last = np.where(np.concatenate([apart, edge], -1), place, len(place))
    found = np.empty(scores.shape)
    np.put_along_axis(found, order, (first + np.minimum.accumulate(last[..., ::-1], -1)[..., ::-1]) / 2, -1)
    return found


def distance(old: np.ndarray, new: np.ndarray, objective: Objective) -> float:
    """From 0 (the same ranking) to 1: (1 − tau-b) / 2, or the largest move over the largest possible."""
    if objective == "rank_change" or np.array_equal(old, new):
        return float(np.abs(new - old).max() / (len(old) - 1))
    return float((1 - np.nan_to_num(kendall(old, new))) / 2)
