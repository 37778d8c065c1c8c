"""Which way scores point whose metric is not named, or not known: by the title, the bold type, the ranks or the tasks."""

import re
from statistics import NormalDist

import numpy as np
import pandas as pd

from evalbook import metrics, scores
from evalbook.readers import columns
from evalbook.readers.columns import plain, quoted
from evalbook.readers.source import READ_AS
from evalbook.readers.tables import arithmetic
from evalbook.readers.tables.measures import Measure
from evalbook.readers.tables.table import Table

_LOWER = re.compile(r"(?i)(lower|smaller|less)( \w+){0,3} better|↓|\\downarrow")
_HIGHER = re.compile(r"(?i)(higher|larger)( \w+){0,3} better|↑|\\uparrow")
_CORPORA = ("c4", "ptb", "pile", "the_pile")  # perplexities beside WikiText, and anything elsewhere


def _by_title(title: str, others_named: bool) -> tuple[bool | None, bool]:
    """Whether a title says that lower is better, and whether it says so firmly."""
    named = [each.lower for each in metrics.mentioned(title)]
    lower, higher = bool(_LOWER.search(title)), bool(_HIGHER.search(title))
    opening = metrics.mentioned(" ".join(re.sub(r"(?i)^\W*table \w+", "", title).split()[:8]))
    if lower != higher and not others_named and (not named or named[0] == lower):
        return lower, True
    if named:
        # Where a heading has a metric of its own, the title may be about that column alone.
        return named[0], (not named[0] or (bool(opening) and all(named) and not others_named))
    return None, False


def _by_bold(measures: list[Measure]) -> bool | None:
    """Whether the bold numbers are their columns' least, or their largest."""
    least = largest = 0
    for column in (each.column for each in measures if each.column.bold):
        values = column.numbers.value
        bold = values[column.cells.index.isin(list(column.bold))]
        if np.isfinite(values).sum() > 1 and 2 * len(bold) <= np.isfinite(values).sum():
            low, high = (bool((bold == end(values)).any()) for end in (np.nanmin, np.nanmax))
            least, largest = least + (low and not high), largest + (high and not low)
    return None if max(least, largest) <= 2 * min(least, largest) else least > largest


def _by_rank(table: Table, measures: list[Measure]) -> bool | None:
    ranks = [
        each
        for each in table.columns.values()
        if each.whole and plain(each.name).rpartition("_")[2] in ("rank", "ranking")
    ]
    if not ranks or len(table.index) < 4:
        return None
    values = np.array([each.column.numbers.value for each in measures])
    together = arithmetic.agreement(ranks[0].numbers.value, np.nansum(values, axis=0))
    return together > 0 if abs(together) > 0.8 else None


def _look_like_errors(measures: list[Measure]) -> bool:
    """Whether scores are too small for the accuracies that unnamed scores mostly are."""
    known = np.concatenate([each.column.known for each in measures])
    if len(known) < 4 or (known % 1 > 0).mean() <= 0.5 or known.min() < 0:
        return False
    middle = np.median(known)
    if (
        "task" not in measures[0].labels
        and "model" not in measures[0].labels
        and columns.has(measures[0].column.name, "score")
    ):
        # A column that is called a score is one however small, unless it has an error's long tail.
        return bool(0 < 20 * middle < known.max() and middle < 1 < known.max() and not (known == 0).any())
    return bool(0 < middle < (1 if known.max() <= 1 else 100) / 4)


def _are_unbounded(measures: list[Measure]) -> bool:
    """Whether most columns pass 100, as errors, times, returns and predictions all may."""
    named = any(columns.kind_of_name(each.labels.get("task", "")) == "task" for each in measures)
    return not named and bool(np.mean([np.median(np.abs(each.column.known)) > 100 for each in measures]) >= 0.5)


def _rise_downwards(table: Table, measures: list[Measure]) -> bool:
    """Whether a long board is sorted from the least score up, as boards of errors are."""
    first = measures[0].column.numbers.value
    board = (
        table.printed and "model" in table.roles and not table.repeats(table.roles["model"]) and len(first) >= 6
    )
    return board and not measures[0].column.whole and bool((np.diff(first) >= 0).all() and np.ptp(first) > 0)


def _ask_of_contraries(table: Table, measures: list[Measure]) -> None:
    """A column that falls as the other tasks rise may be an error among accuracies, or no score at all."""
    if len(measures) < 2 or len(table.index) < 6 or "model" not in table.roles or len(measures) > 100:
        return
    ranks = pd.DataFrame([each.column.numbers.value[:400] for each in measures]).T.rank(pct=True)
    limit = min(-0.5, NormalDist().inv_cdf(0.002 / len(measures)) / np.sqrt(len(ranks) - 1))
    names = [
        each.labels["task"]
        for at, each in enumerate(measures)
        if each.lower is None
        and "task" in each.labels
        and not each.column.metric
        and columns.kind_of_name(each.column.name) != "task"
        and arithmetic.agreement(ranks[at].to_numpy(), ranks.drop(columns=at).mean(axis=1).to_numpy()) < limit
    ]
    for name in names[:2]:
        heading = next(each.column.name for each in measures if each.labels.get("task") == name)
        question = scores.which_way([name], f"The better a model is elsewhere, the lower its '{name}'.")
        table.ask(question.question, *question.answers, ("It is no score", {"ignore": [heading]}))


def _settle(table: Table, measures: list[Measure], others_named: bool) -> None:
    """Give a direction to scores that share one unknown metric, or note the doubt."""
    names = [each.labels.get("metric") or each.labels.get("task") or metrics.UNNAMED for each in measures]
    unnamed = not measures[0].labels.get("metric")
    tasks = [*names, *(name for each in table.key(["task"]) for name in each.names)]
    usual = [found.lower for found in map(metrics.usual, tasks) if found] if unnamed else []
    corner = [each.name for each in table.key(["model", "task"]) if metrics.find(each.name)]
    title, firm = _by_title(" . ".join([*corner, table.title, table.source.stem]), others_named)
    signs = {
        "its bold numbers": _by_bold(measures),
        "its ranks": _by_rank(table, measures),
        "its title": title if unnamed or (firm and title and _LOWER.search(table.title)) else None,
    }
    said = {why: lower for why, lower in signs.items() if lower is not None}
    if not said and usual and unnamed:
        said, firm = {"its benchmarks' usual metric": 2 * sum(usual) > len(usual)}, len(set(usual)) == 1
    why, lower = next(iter(said.items()), ("", False))
    sure = len(set(said.values())) == 1 and (firm or list(said) != ["its title"])
    if lower or (said and not unnamed):
        table.source.note(READ_AS, f"By {why}, {'lower' if lower else 'higher'} is better in {quoted(names)}.")
        for measure in measures:
            measure.lower = lower
    small = not said and unnamed and _look_like_errors(measures)
    small |= unnamed and not lower and set(said) <= {"its title"} and _rise_downwards(table, measures)
    small |= not said and unnamed and len(measures) > 1 and _are_unbounded(measures)
    if not any(map(metrics.find, names)) or not others_named:
        _ask_of_contraries(table, measures)
    if small or (said and not sure):
        asked = [metrics.UNNAMED] if unnamed and not others_named else list(dict.fromkeys(names))
        question = scores.which_way(
            asked, f"Nothing says for sure what the numbers in {quoted(names)} measure."
        )
        table.ask(question.question, *question.answers[:: -1 if lower else 1])


def direct(table: Table, measures: list[Measure]) -> None:
    """Set `lower` on the measures whose direction the table shows and their names do not."""
    named_by = table.key(["metric"])
    if named_by and all(columns.finer(each.name) == "metric" for each in named_by):
        # A filter or a judge only qualifies the metric that the scores' heading gives.
        for measure in measures:
            measure.lower = measure.column.metric.lower if measure.column.metric else None
    if named_by or "lower_is_better" in table.roles:
        return
    stated = {*table.source.options.lower_is_better, *table.source.options.higher_is_better}
    open_: dict[str, list[Measure]] = {}
    for measure in measures:
        metric, task = measure.labels.get("metric", ""), measure.labels.get("task", "")
        named = metrics.find(metric or task)
        if not named and (measure.column.sampled.verdicts or measure.column.is_named):
            measure.lower = bool(measure.column.metric and measure.column.metric.lower)
        elif not {metric or metrics.UNNAMED, task} & stated and (not named or _is_vague(metric or task)):
            open_.setdefault(metric, []).append(measure)
    unnamed = open_.get("", [])
    usual = {each: metrics.usual(each.labels.get("task", "")) for each in unnamed}
    if any(each and each.lower for each in usual.values()) and any(
        each and not each.lower for each in usual.values()
    ):
        # Perplexities beside accuracies: each known benchmark keeps its own direction.
        for measure, found in usual.items():
            if (found and found.lower) or plain(measure.labels["task"]) in _CORPORA:
                measure.lower = True
                open_[""].remove(measure)
        lowered = quoted(each.column.name for each in usual if each.lower)
        table.source.note(READ_AS, f"Lower is better in {lowered}, as in their usual metric.")
    others_named = len(unnamed) < sum(not each.column.is_cost for each in measures)
    any_known = any(each.column.is_quality and not _is_vague(each.column.name) for each in measures)
    for same in (same for metric, same in open_.items() if same and not (metric and any_known)):
        _settle(table, same, others_named)


def _is_vague(name: str) -> bool:
    """Whether a name has a direction only because it ends in a word like 'score' or 'test'."""
    found = metrics.find(name)
    return bool(found) and found.name == metrics.UNNAMED and metrics.said_lower(name) is None  # type: ignore[union-attr]
