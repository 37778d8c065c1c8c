"""Faults of unit that show only once all files are together: fractions beside percentages, and negated errors."""

import numpy as np
import pandas as pd

from evalbook import metrics, scores, text
from evalbook.errors import InputError
from evalbook.readers.options import ReadOptions
from evalbook.readers.source import READ_AS, WARNING, Note

_CELL = ["task", "metric", "model"]


def same_metric(table: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Scores without a metric's name, such as a paper's, take the name that other files give the same task."""
    unnamed = table["metric"] == scores.DEFAULTS["metric"]
    if unnamed.all() or not unnamed.any():
        return table
    named = scores.main_metric(table[~unnamed])
    metrics = named.drop_duplicates("task").set_index("task")["metric"].astype("str")
    cell = scores.codes(table, ["task", "model"])[0]
    joins = unnamed & table["task"].isin(metrics.index) & ~np.isin(cell, cell[~unnamed])
    # Where a model has both, 'score' is a metric of its own.
    joins &= ~table["task"].isin(table["task"][unnamed & ~joins])
    if not joins.any():
        return table
    table = table.copy()
    table.loc[joins, "metric"] = (
        table["task"][joins].astype("str").map(metrics.set_axis(metrics.index.astype("str")))
    )
    models, used = table["model"][joins].unique(), table["metric"][joins].unique()
    notes.append(
        Note(
            WARNING,
            "",
            f"The scores of {text.listing(models)} name no metric, and are compared as {text.listing(used)}.",
        )
    )
    return table


def _suspects(cells: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The cells that are at most 1 where others are far above, and would be among them times 100; and those of
    them whose model is at most 1 on every such task."""
    small = cells["max"] <= 1
    task = [cells["task"], cells["metric"]]
    lowest = cells["mean"].where(~small).groupby(task).transform("min")
    beside = (lowest > 5) & (cells["max"].groupby(task).transform("max") <= 100)
    fits = small & beside & (100 * cells["mean"] >= lowest / 2)
    return fits, fits & small.where(lowest.notna(), True).groupby([cells["model"], cells["metric"]]).transform(
        "all"
    ).astype(bool)


def settle(table: pd.DataFrame, options: ReadOptions, notes: list[Note]) -> pd.DataFrame:
    """The table with its scores on one scale, and with negated errors marked as better high."""
    low, high = table["score"].min(), table["score"].max()
    if low >= 0 and (high <= 1 or options.fractions == "as_written"):
        return table
    code = scores.codes(table, _CELL)[0]
    scored = np.flatnonzero(table["score"].notna())
    cells = table["score"].iloc[scored].groupby(code[scored]).agg(["min", "mean", "max"])
    first = scored[np.unique(code[scored], return_index=True)[1]]
    cells[_CELL] = table[_CELL].iloc[first].astype("str").to_numpy()
    pairs, kinds = pd.factorize(pd.MultiIndex.from_frame(cells[["task", "metric"]]))
    known = [metrics.of(task, metric) for task, metric in kinds]
    lower = pd.Series(np.array([bool(each and each.lower) for each in known])[pairs], cells.index)
    by_task = cells.groupby(["task", "metric"])
    negated = lower & (by_task["max"].transform("max") <= 0)
    if "lower_is_better" in table:
        negated &= table["lower_is_better"].iloc[first].isna().to_numpy()
    if (negated & (cells["min"] < 0)).any():
        flags = pd.Series(table.get("lower_is_better", pd.NA), table.index, dtype="boolean")
        table = table.assign(lower_is_better=flags.mask(np.isin(code, cells.index[negated]), False))
        names = (
            cells["task"].where(cells["metric"] == scores.DEFAULTS["metric"], cells["metric"])[negated].unique()
        )
        words = "never above 0, so taken as negated, with higher better. `lower_is_better` overrides it."
        notes.append(Note(WARNING, "", f"{text.listing(names, 3)}: {words}"))
    # Only what may be written either way can be mixed up.
    either = np.array([bool(each and (each.percent or each.name == metrics.UNNAMED)) for each in known])[pairs]
    if "lower_is_better" in table:
        lower |= table["lower_is_better"].iloc[first].fillna(False).to_numpy(bool)
    shares = cells[either & ~lower & (by_task["min"].transform("min") >= 0) & cells["mean"].notna()]
    if options.fractions == "as_written" or not (shares["max"] > 1).any():
        return table
    odd, suspects = _suspects(shares)
    whole = shares.groupby(["task", "metric"])["max"].transform("max") <= 1
    whole &= shares["max"].between(1, 100, "right").groupby(shares["metric"]).transform("any")
    if options.fractions == "to_percent":
        chosen = (
            suspects
            | whole
            | (
                shares["model"].isin(shares["model"][suspects])
                & (shares["max"] <= 1)
                & shares["metric"].isin(shares["metric"][suspects])
            )
        )
        factor = np.where(np.isin(code, shares.index[chosen]), 100.0, 1.0)
        notes.append(
            Note(READ_AS, "", f"Fractions are multiplied by 100 in {text.count(chosen.sum(), 'cell')}.")
        )
        return table.assign(**{name: table[name] * factor for name in scores.IN_UNITS if name in table})
    if suspects.any():
        own = shares[suspects].iloc[0]
        other = (
            shares[(shares["task"] == own["task"]) & (shares["metric"] == own["metric"])]
            .nlargest(1, "mean")
            .iloc[0]
        )
        raise InputError(
            f"on {own['task']}, {own['model']} scores {own['mean']:.4g} and {other['model']} scores {other['mean']:.4g}: "
            "fractions may stand beside percentages, which `read.fractions` must settle. (If the larger scores "
            "were also rescaled so that chance is 0, as on the Open LLM Leaderboard, neither answer is right: "
            "give all scores raw.)",
            [
                ("Scores up to 1 are fractions", {"fractions": "to_percent"}),
                ("All scores are on one scale", {"fractions": "as_written"}),
            ],
        )
    if odd.any():
        cell = shares[odd].iloc[0]
        words = f"{cell['model']} scores {cell['mean']:.4g} on {cell['task']}, far below the rest."
        notes.append(Note(WARNING, "", f"{words} It is read as written; check that it is not a fraction."))
    if whole.any():
        tasks = text.listing(shares["task"][whole].unique(), 3)
        notes.append(
            Note(
                WARNING,
                "",
                f"Scores on {tasks} are at most 1 and others are not, so they count as different units. "
                "If they are fractions beside percentages, set `read.fractions: to_percent`.",
            )
        )
    return table
