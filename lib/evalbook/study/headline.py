"""The gaps that a headline is judged on, and the doubts about them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from evalbook import text
from evalbook.checks import FAILS, HOLDS, Claim, Condition, Doubt
from evalbook.inference import Leaderboard, Panel, Task, gap_table
from evalbook.inference.gaps import with_intervals
from evalbook.inference.intervals import quantile, upper_tail
from evalbook.inference.pairs import NOWHERE, TASKS, TIE, task_gaps
from evalbook.inference.signs import FEWEST, flip_interval
from evalbook.inference.units import item_range


def _on_each_task(panel: Panel, model: str, rival: str, side: float) -> dict[str, object]:
    """Where the lead, or the deficit, is beyond noise on every task, it is as certain as on the least certain one."""
    alone = (Panel(panel.models, (task,), False) for task in panel.tasks)
    worst, n = 0.0, 0.0
    for row in (gap_table(each, model, [rival]).iloc[0] for each in alone):
        if row["tasks"]:
            worst = max(worst, float(upper_tail(side * row["centre"] / row["stderr"], row["df"])))
            n, scope = n + row["n"], row["scope"]
        if worst >= 0.025:
            return {}
    return {"centre": side, "stderr": -1 / special.ndtri(worst + 1e-300), "df": np.inf, "n": n, "scope": scope}


def _by_signs(gaps: np.ndarray, weights: np.ndarray) -> dict[str, object]:
    """One very large lead widens a t interval, though it is no evidence against a lead. Flips of signs know that."""
    shared = ~np.isnan(gaps)
    if shared.sum() < FEWEST:
        return {}
    low, high = flip_interval(gaps[shared], weights[shared])
    stderr = max(high - low, 1e-12) / 2 / float(quantile(shared.sum() - 1, 0.95))
    return {"centre": (low + high) / 2, "stderr": stderr, "df": shared.sum() - 1.0}


def _supply(panel: Panel) -> str:
    """What would show the noise of one number a model, where the usual advice is wrong."""
    if panel.across_tasks:
        return "A claim across tasks needs several of them: supply more tasks"
    if any(task.limits is None and np.isfinite(task.reported[:, 1]).any() for task in panel.tasks):
        return (
            "`n` shows the noise of a share or a bounded mean, which this metric is not: "
            "supply scores per item, `stderr` or more tasks"
        )
    return ""


def headline_gaps(panel: Panel, claim: Claim) -> pd.DataFrame:
    """The claim's gap table. Being ahead, or behind, on every task counts whatever the tasks' units."""
    gaps = gap_table(panel, claim.model, claim.over)
    if (gaps["scope"] == NOWHERE).any():
        gaps["supply"] = _supply(panel)
    open_ = gaps.index[(gaps["scope"] == TASKS) & (gaps["low"] <= 0) & (gaps["high"] >= 0)]
    if open_.empty:
        return gaps
    leads = task_gaps(panel, panel.models.get_indexer([claim.model])).gap[:, 0]
    for rival in open_:
        own = leads[:, panel.models.get_loc(rival)]
        side = np.sign(np.nansum(np.sign(own)))
        if not (side * own[~np.isnan(own)] > TIE).all():
            continue
        if not panel.mixed:
            better = _by_signs(panel.wholes.means(own), panel.wholes.weights)
        else:
            better = {} if panel.across_tasks else _on_each_task(panel, claim.model, rival, side)
        for name, value in better.items():
            gaps.loc[rival, name] = value
    return with_intervals(gaps)


def with_sweeps(board: Leaderboard, model: str, gaps: pd.DataFrame) -> Leaderboard:
    """A board of tasks won, with the pairs ordered too that `headline_gaps` orders after correcting for all pairs."""
    size, beats, alone = len(board.table), board.beats.copy(), board.beats_alone.copy()
    gaps = gaps[~gaps["scope"].isin([TASKS, NOWHERE]) & (2 * gaps["tasks"] >= gaps["of_tasks"])]
    gaps = with_intervals(gaps, 1 - 0.05 / (size * (size - 1) / 2))
    for square in (beats, alone):
        square.loc[model, gaps.index[gaps["low"] > 0]] = True
        square.loc[gaps.index[gaps["high"] < 0], model] = True
    table = board.table.assign(
        rank_low=np.maximum(board.table["rank_low"], np.minimum(1 + beats.sum(), board.table["rank"])),
        rank_high=np.maximum(size - beats.sum(axis=1), board.table["rank"]),
    )
    first = tuple(table.index[table["rank_low"] == 1])
    return replace(board, table=table, contenders=first, beats=beats, beats_alone=alone)


def _holes(task: Task, compared: np.ndarray) -> np.ndarray:
    """Models × items: those that a compared model lacks and another has. Stopping at a limit leaves no holes."""
    absent = np.isnan(task.values)
    holes = absent & (compared & task.has_items)[:, None] & ~absent[compared].all(0)
    if holes.any() and not (position := pd.to_numeric(task.items, errors="coerce")).hasnans:
        in_order = absent[:, position.argsort()]
        holes[(np.diff(in_order, axis=1).sum(1) == 1) & ~in_order[:, 0] & (in_order.mean(1) >= 0.5)] = False
    return holes


def absent_rows(panel: Panel, claim: Claim, rows: pd.DataFrame) -> tuple[Doubt, ...]:
    """Doubts about a status that the items without a row could overturn: they may be the ones that a model failed."""
    compared = panel.models.isin([claim.model, *claim.over])
    holes = {task.name: _holes(task, compared) for task in panel.tasks if task.values.size}
    ends = {task.name: item_range(task) for task in panel.tasks if np.any(holes.get(task.name))}
    if not (count := sum(holes[name].sum() for name, bounds in ends.items() if bounds)):
        return ()
    blank = rows[rows["score"].isna() & rows["task"].isin(ends) & rows["model"].isin(panel.models[compared])]
    if count <= len(blank.drop_duplicates(["model", "task", "item"])):
        return ()  # each has a row without a score, which is told in other words
    doubts, mine = [], (panel.models == claim.model)[:, None]
    for status, lucky, way, outcome in (
        (HOLDS, ~mine, "worst", "the lead would no longer hold"),
        (FAILS, mine, "best", "the deficit would be within noise, or gone"),
    ):
        tasks = []
        for task in panel.tasks:
            if bounds := ends.get(task.name):
                worst, best = bounds[:: int(task.sign)]
                filled = np.where(holes[task.name], np.where(lucky, best, worst), task.values)
                task = replace(task, values=filled)
            tasks.append(task)
        why = (
            f"But {text.count(count, 'answer is', 'answers are')} absent: scored in the {way} way for {claim.model}, "
            f"{outcome}. If they were never asked, leave those items out for every model."
        )
        gaps = headline_gaps(replace(panel, tasks=tuple(tasks)), claim)
        doubts.append(Doubt(status, why, Condition("headline", "", gaps)))
    return tuple(doubts)
