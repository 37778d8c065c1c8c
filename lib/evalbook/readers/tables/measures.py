"""Which columns are scores, and whether their headings name tasks, metrics or models."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from evalbook import metrics, scores
from evalbook.errors import Choice
from evalbook.readers import columns
from evalbook.readers.columns import plain, quoted
from evalbook.readers.tables import arithmetic, companions
from evalbook.readers.tables.table import Column, Table

MAX_ROWS = 400  # that the arithmetic looks at
MAX_COLUMNS = 150  # among which subtotals and complements are looked for
_GENERIC = ("score", "value", "result", "metric_value", "mean", "mean_score", "scores", "results")


@dataclass(eq=False)
class Measure:
    """A column of scores."""

    column: Column
    labels: dict[str, str] = field(default_factory=dict)
    """What its heading says: any of model, task, task_group and metric."""
    beside: dict[str, Column] = field(default_factory=dict)
    """Its stderr, spread, low, high and n."""
    lower: bool | None = None
    main: bool | np.ndarray = False


def _values(found: list[Column]) -> np.ndarray:
    return np.array([each.numbers.value[:MAX_ROWS] for each in found]).reshape(len(found), -1)


def _is_generic(column: Column) -> bool:
    return plain(column.name) in _GENERIC


def _is_bare(column: Column, among: list[Column]) -> bool:
    """Whether a heading is only a metric's name. One of a letter or two, such as R, counts only among others."""
    if not column.is_quality or not metrics.is_bare(column.name):
        return False
    short = len(name := plain(column.name)) <= 2 and name.isalpha()
    return not short or 2 * sum(each.is_quality for each in among) >= len(among)


def _without_complements(table: Table, found: list[Column]) -> list[Column]:
    """Of two columns that add up to 100, the one with a known direction, or else the first."""
    if not 1 < len(found) <= MAX_COLUMNS:
        return found
    pairs = [(found[a], found[b]) for a, b in arithmetic.complements(_values(found))]
    pairs = [pair for pair in pairs if len(table.index) > 3 or any(each.metric for each in pair)]
    echoes = {first if second.metric and not first.metric else second for first, second in pairs}
    table.leave_out([each for each in found if each in echoes], "what another column lacks of 100%")
    return [each for each in found if each not in echoes]


def _interval_ends(found: list[Column]) -> dict[Column, tuple[str, Column | None]]:
    """Two columns after a metric that lie just below and above it throughout, whatever they are called."""
    ends: dict[Column, tuple[str, Column | None]] = {}
    for own, low, high in zip(found, found[1:], found[2:], strict=False):
        unknown = not any(columns.is_benchmark(each.name) or metrics.is_bare(each.name) for each in (low, high))
        if own.is_quality and unknown and arithmetic.brackets(*_values([own, low, high])):
            ends |= {low: ("low", own), high: ("high", own)}
    return ends


def _sums_up(column: Column, parts: list[Column]) -> bool:
    return arithmetic.lies_among(_values([column])[0], _values(parts)) or np.median(column.known) > np.nanmax(
        _values(parts)
    )


def _is_rescaled_mean(column: Column, found: list[Column]) -> bool:
    """Whether a column is a weighted mean of some others, in percent where they are fractions."""
    others = [each for each in found if _scale(each) == 0]
    if _scale(column) != 1 or columns.is_benchmark(column.name):
        return False
    weights = arithmetic.weights_of(_values([column])[0] / 100, _values(others)) if len(others) > 1 else None
    return weights is not None and (weights > arithmetic.NO_WEIGHT).sum() > 1


def _is_total(column: Column, found: list[Column]) -> bool:
    others = _values([each for each in found if each is not column])
    return len(others) > 2 and arithmetic.is_sum(_values([column])[0], others)


def _without_averages(table: Table, found: list[Column], groups: dict[Column, str]) -> list[Column]:
    """Without the columns that sum up others. The parts of a subtotal become its group."""
    named = [each for each in found if columns.is_average(each.name) or _is_generic(each)]
    if len(named) > max(
        len(found) - 2, len(found) / 2
    ):  # as in 'mmlu_mean', the word is part of the metric's name
        named = [each for each in named if columns.is_summary(each.name)] if len(found) > 2 else []
    parts = [each for each in found if each not in named]
    if len(found) < 3 or not parts:
        return found
    # 'Sum' may be short for summarisation.
    derived = {
        each
        for each in named
        if columns.has(each.name, "average") or _is_generic(each) or _sums_up(each, parts)
    }
    if len(found) <= MAX_COLUMNS:
        for at, block in arithmetic.subtotals(_values(parts), [each.is_quality for each in parts]).items():
            derived.add(parts[at])
            if len(block) < len(parts) - 1:
                groups |= {parts[part]: parts[at].subject or parts[at].name for part in block}
        derived |= {
            each for each in (parts[0], parts[-1]) if _is_rescaled_mean(each, parts) or _is_total(each, parts)
        }
    table.leave_out([each for each in found if each in derived], "an average, not a task")
    return [each for each in found if each not in derived]


def _scale(column: Column) -> int:
    """0 for fractions, 1 for numbers up to 100, and 2 for any others."""
    known = column.known[column.known != arithmetic.marker(column.known)]
    if column.sampled.percent is not None:
        return 1
    return 2 if known.min(initial=0) < -1 or known.max(initial=0) > 100 else int(known.max(initial=0) > 1)


def _mean_of(found: list[Column]) -> np.ndarray:
    return pd.DataFrame(_values(found)).mean().to_numpy()


def _outside_the_average(summary: Column, found: list[Column]) -> list[Column]:
    """The columns that a board's own average leaves out, where the numbers show which it is made of."""
    alike = [each for each in found if _scale(each) == _scale(summary)]
    if not 1 < len(alike) <= MAX_COLUMNS:
        return []
    own, values = _values([summary])[0], _values(alike)
    if (weights := arithmetic.weights_of(own, values)) is not None:
        parts = [each for each, weight in zip(alike, weights, strict=True) if weight > arithmetic.NO_WEIGHT]
    else:
        blocks = (slice(start, end) for start, end in combinations(range(min(len(alike), 12) + 1), 2))
        parts = next((alike[block] for block in blocks if arithmetic.is_mean(own, values[block])), [])
    return [each for each in found if parts and each not in parts and not columns.is_benchmark(each.name)]


def _strangeness(column: Column, peers: list[Column]) -> str:
    """'sure' or 'maybe' for a column that is unlike the tasks beside it, else ''."""
    others, size = [each for each in peers[:50] if each is not column], len(column.known)
    if size > 2 and np.ptp(column.known) == 0 and column.known[0] not in (0, 1, 100):
        return "sure"
    if not others:
        return ""
    # A hard task may stay under 1%, but not a few models' share of something.
    off_scale = column not in peers and (_scale(peers[0]) == 0 or _scale(column) == 2 or size > 3)
    counted = size > 3 and not column.has_decimals and np.mean([each.has_decimals for each in others]) >= 0.6
    if not off_scale and not counted:
        return ""
    related = arithmetic.agreement(_values([column])[0], _mean_of(others))
    if size < 6:
        return "" if related > 0.9 and size < 4 and not column.whole else "maybe"
    if related > 0.5:
        return "maybe" if off_scale else ""
    return "sure" if column.whole and (off_scale or 2 * len(column.names) <= size) else "maybe"


def _without_strangers(table: Table, found: list[Column], summaries: list[Column]) -> list[Column]:
    """Without unknown columns that are unlike the tasks: constant, or on another scale and unrelated to them."""
    if len(summaries) == 1 and (outside := _outside_the_average(summaries[0], found)):
        table.leave_out(outside, f"no part of '{summaries[0].name}'")
        return [each for each in found if each not in outside]
    scales = [_scale(each) for each in found]
    usual = _scale(summaries[0]) if summaries else int(np.bincount(scales, minlength=3)[:2].argmax())
    peers = [each for each, scale in zip(found, scales, strict=True) if scale == usual]
    unknown = [
        each
        for each in found
        if not each.is_named and (each.metric or columns.kind_of_name(each.name) != "task")
    ]
    unknown = [each for each in unknown if not columns.is_benchmark(each.name)]
    few_others = 3 * len(peers) >= 2 * len(found) or (
        len(found) - len(peers) <= 2 and not set(peers) <= set(unknown)
    )
    if summaries and not few_others and not set(unknown) <= set(peers):
        table.ask(
            "The columns are on several scales, and not all are known metrics. Which count?",
            ("All of them, as tasks", {"tasks": [each.name for each in found]}),
            (f"Those on the scale of '{summaries[0].name}'", {"tasks": [each.name for each in peers]}),
            (f"Only '{summaries[0].name}'", {"columns": {"score": [summaries[0].name]}}),
        )
    if usual == 2 or not peers or not few_others:
        return found
    strange = {each: how for each in unknown if (how := _strangeness(each, peers))}
    if not (kept := [each for each in found if each not in strange]):
        return found
    if doubtful := [each.name for each in strange if strange[each] == "maybe"]:
        table.ask(
            f"The numbers in {quoted(doubtful)} are unlike those of the other tasks. Are they scores?",
            ("No, leave them out", {"ignore": doubtful}),
            ("Yes, they are tasks", {"tasks": [each.name for each in found if strange.get(each) != "sure"]}),
            *((f"Only '{each.name}' counts", {"columns": {"score": [each.name]}}) for each in summaries[:1]),
        )
    table.leave_out(strange, "unlike the scores")
    return kept


def _are_tasks(table: Table, found: list[Column]) -> bool:
    """Whether a board's columns are tasks in one metric, and not metrics of one task."""
    subjects = {each.subject for each in found if not columns.is_summary(each.name)} - {""}
    if any(map(columns.is_benchmark, subjects)):
        return len(subjects) > 1 or not any(_is_bare(each, found) for each in found)
    bare = [each for each in found if _is_bare(each, found) or columns.is_summary(each.name)]
    if any(not columns.is_average(each.name) and not _is_generic(each) for each in bare):
        return False
    parts = [each for each in found if each not in bare]
    if bare:  # 'Score' or 'Overall' is the one score, unless the others are its parts
        alike = [each for each in parts if _scale(each) == _scale(bare[0])]
        return len(alike) > 1 and arithmetic.lies_among(_values(bare)[0], _values(alike))
    return len(subjects) > 1 or (not parts[0].is_quality and _is_placeholder(parts[0]))


def _is_placeholder(column: Column) -> bool:
    """Whether a lone unknown heading is surely a task: it is only a letter, or its cells are high percentages."""
    high = column.sampled.percent is not None and np.median(column.known) > 50
    return len(column.name) < 2 or columns.kind_of_name(column.name) == "task" or bool(high)


def _task_labels(found: list[Column], groups: dict[Column, str]) -> list[dict[str, str]]:
    """Where headings have several rows or keys, those that are a metric or a group are no part of the task's name."""
    split = []
    for column in found:
        *above, leaf = column.parts or (column.name,)
        metric = next((part for part in above if metrics.is_bare(part)), "")
        split.append((metric, [part for part in above if part != metric], leaf))
    leaves = [(metric, leaf) for metric, _, leaf in split]
    alone = len(set(leaves)) == len(leaves) and not any(metrics.is_bare(leaf) for _, leaf in leaves)
    labels = []
    for column, (metric, above, leaf) in zip(found, split, strict=True):
        short = alone and not any(map(metrics.find, above))
        task = leaf if short else " ".join([*above, leaf]) if metric else column.name
        group = above[0] if above else groups.get(column, "")
        labels.append({"task": task, "metric": metric, "task_group": group})
    if len({each["task_group"] for each in labels}) == 1:
        return [each | {"task_group": ""} for each in labels]
    return labels


def _as_tasks(table: Table, found: list[Column], stated: bool) -> list[Measure]:
    groups: dict[Column, str] = {}
    if not stated:
        held_out = [each.name for each in found if metrics.split_of(each.name) in ("test", "validation")]
        seen = [each for each in found if held_out and scores.on_training_data(each.name, held_out)]
        table.leave_out(seen, "measured on the training data")
        found = [each for each in found if each not in seen]
        # An average may be the only heading that names the metric.
        table.title += "".join(f" {each.name}" for each in found if columns.is_average(each.name))
        tasks = _without_averages(table, found, groups)
        summaries = [each for each in found if each not in tasks and columns.is_summary(each.name)]
        found = _without_strangers(table, tasks, summaries)
    return [Measure(each, own) for each, own in zip(found, _task_labels(found, groups), strict=True)]


def _longest_run(table: Table, found: list[Column]) -> list[Column]:
    """Models stand side by side. A few columns beyond others that describe the rows describe them too."""
    runs: list[list[Column]] = [[]]
    between = 0
    for column in table.columns.values():
        if column in found:
            runs += [[]] if between > 1 else []
            runs[-1].append(column)
        between = 0 if column in found else between + 1
    longest = max(runs, key=len)
    return longest if 4 * len(longest) >= 3 * len(found) else found


def _as_models(table: Table, found: list[Column]) -> list[Measure]:
    derived = set(found) - set(companions.without_summaries(found))
    if table.per_item:  # a length or a difficulty beside the models is on another scale
        shares = [each for each in found if _scale(each) == 0]
        derived |= set(found) - set(shares) if 2 * len(shares) > len(found) else set()
    elif len(table.index) > 5:  # a model whose scores are in percent beside fractions still follows the others
        usual = np.bincount([_scale(each) for each in found]).argmax()
        peers = [each for each in found if _scale(each) == usual]
        strangers = [
            each for each in found if each not in peers and 4 * len(peers) >= 3 * len(found) and usual < 2
        ]
        derived |= {
            each for each in strangers if not arithmetic.agreement(_values([each])[0], _mean_of(peers)) > 0.5
        }
    found = [each for each in found if each not in derived] or found
    found = _longest_run(table, found)
    named = [each for each in found if each.is_quality and each.subject]
    if (
        len({each.subject for each in named}) > 1
    ):  # `loss_ours` and `loss_base` are the models; `coverage` is none
        found = named
    measures = []
    for column in found:
        model = column.subject or column.name
        metric = column.name.replace(model, "").strip(" _-./:()[]")
        measures.append(Measure(column, {"model": model, "metric": metric}))
    return measures


def _as_metrics(table: Table, found: list[Column], stated: bool) -> list[Measure]:
    if not stated and any(each.is_quality for each in found):
        found = [each for each in found if each.metric or not each.whole]
    lowered = len({each.name.lower() for each in found}) == len(found)
    measures: list[Measure] = []
    for column in found:
        name = (
            column.name.lower()
            if lowered and metrics.is_bare(column.name) and "/" not in column.name
            else column.name
        )
        unnamed = _is_generic(column) or not column.name or (columns.is_summary(name) and not column.metric)
        measures.append(Measure(column, {"metric": "" if unnamed and name != "mean" * len(measures) else name}))
    unnamed_ = [each for each in measures if not each.labels["metric"]]
    for extra in unnamed_[1:]:
        extra.labels["metric"] = extra.column.name
    if unnamed_ and len(measures) > 1:
        measures = _settle_generic(table, unnamed_[0], measures)
    return measures


def _settle_generic(table: Table, generic: Measure, measures: list[Measure]) -> list[Measure]:
    """A column called `result` that equals a named one in every row says which metric is each task's main one."""
    named = [each for each in measures if each is not generic and each.column.is_quality]
    own = generic.column.numbers.value
    if named and any(
        np.array_equal(each.column.numbers.value, own) for each in measures if each.column.is_cost
    ):
        table.leave_out([generic.column], "a copy of a cost")
        return [each for each in measures if each is not generic]
    same = [np.isclose(each.column.numbers.value, own, rtol=1e-9, atol=0) for each in named]
    if "metric" in table.roles or not named or not (np.any(same, axis=0) | np.isnan(own)).all():
        generic.main = "metric" not in table.roles and (plain(generic.column.name) != "value" or not named)
        return [generic] if "metric" in table.roles else measures
    tasks = table.groups(table.key(["task"]))
    for measure, equal in zip(named, same, strict=True):
        measure.main = (np.bincount(tasks, ~equal & ~np.isnan(own)) == 0)[tasks]
    table.leave_out([generic.column], "a copy of each task's main metric")
    return [each for each in measures if each is not generic]


def _of_items(table: Table, found: list[Column]) -> list[Column]:
    """Beside items, a column of numbers may be a length or a difficulty rather than a score."""
    if generic := [each for each in found if plain(each.name) == "score"]:
        return generic
    # Beside a metric, a status says only whether the run went through.
    named = [each for each in found if each.is_quality] or [each for each in found if each.sampled.verdicts]
    named = [each for each in named if not columns.ends_in(each.name, "transcript")]
    # Beside a score, `error` tells of a failed call; and `result` may only spell out `passed`.
    named = [each for each in named if plain(each.name) != "error"] or named
    named = [each for each in named if not (_is_generic(each) and each.kind == "flag")] or named
    found = [each for each in found if not each.is_cost]
    return named or [each for each in found if each.binary] or found


def _describes_tasks(column: Column, table: Table) -> bool:
    """Whether an unknown column of whole numbers is the same for all models on a task, as its size or horizon is."""
    task = table.key(["task"])
    if not task or "model" not in table.roles or column.metric or not column.whole:
        return False
    return table.distinct([*task, column]) == table.distinct(task) <= len(table.index) / 2


def _which_score(table: Table, found: list[Column]) -> None:
    """Of several columns that are all unknown, any could be the score."""
    answers: list[tuple[str, Choice]] = [
        (f"'{each.name}'", {"columns": {"score": [each.name]}}) for each in found[:4]
    ]
    if not table.per_item:
        answers[3:] = [("All of them, as parts of each task", {"tasks": [each.name for each in found]})]
    table.ask(f"None of {quoted(each.name for each in found)} is a known metric. Which is the score?", *answers)


def _attach(table: Table, measures: list[Measure], beside: dict[Column, tuple[str, Column | None]]) -> None:
    """Give each score its errors and counts. One that names no score belongs to that on its left, or to the first."""
    by_column, order = {each.column: each for each in measures}, list(table.columns.values())
    first = min(measures, key=lambda each: not _is_generic(each.column))
    for measure in measures:
        measure.beside |= {kind: table.roles[kind][0] for kind in ("n",) if kind in table.roles}
    first.beside |= {kind: table.roles[kind][0] for kind in ("stderr",) if kind in table.roles}
    kinds = [kind for kind, owner in beside.values() if owner is None]
    for column, (kind, owner) in beside.items():
        if owner is None and column in order:
            left = [each for each in order[: order.index(column)] if each in by_column]
            inner = left and (kind == "n" or kinds.count(kind) > 1 or left[-1] is not measures[-1].column)
            owner = left[-1] if inner else first.column
        if owner in by_column and kind != "extreme":
            by_column[owner].beside[kind] = column


def choose(table: Table) -> list[Measure]:
    """The table's columns of scores. Those that are plainly none are left out on the way."""
    stated = table.roles.get("score") or table.named(table.source.options.tasks)
    numeric = [each for each in table.free if each.kind in ("number", "flag") or plain(each.name) == "score"]
    intervals = [each for each in table.free if each.kind != "number" and columns.has(each.name, "spread")]
    beside = companions.kinds([*dict.fromkeys([*numeric, *stated]), *intervals])
    beside = {column: role for column, role in beside.items() if column not in stated}
    found = stated or [each for each in numeric if each not in beside]
    if not stated:
        reasons = {each: companions.describes(each, found) for each in found}
        found = [each for each in found if not reasons[each]] or [each for each in found if each.is_quality]
        if table.per_item:
            found = found if table.across == "model" else _of_items(table, found)
        else:
            found = [each for each in found if each.kind != "flag" or each.is_quality]
            found = [each for each in found if not _describes_tasks(each, table)] or found
            beside |= _interval_ends(found)
            found = _without_complements(table, [each for each in found if each not in beside])
    quality = [each for each in found if not each.is_cost] or found
    alone = len(table.index) == 1 and not table.roles
    if not found or (alone and not any(each.metric or columns.is_benchmark(each.name) for each in found)):
        return []
    located = table.per_item or "task" in table.roles
    unknown = (
        len(quality) > 1 and not stated and not any(each.metric or each.sampled.verdicts for each in quality)
    )
    if table.across == "model":
        measures = _as_models(table, stated or quality)
    elif "score" in table.roles or table.across == "metric":
        measures = _as_metrics(table, found, bool(stated))
    elif stated or table.across == "task":
        measures = _as_tasks(table, stated or quality, bool(stated))
    elif (
        "metric" in table.roles
        and not any(_is_bare(each, found) or _is_generic(each) for each in found)
        and (len(quality) > 1 or not located)
    ):
        measures = _as_tasks(table, quality, False)
    elif located and unknown and columns.leaning([each.name for each in quality])[0] != "task":
        _which_score(table, quality)
        measures = _as_metrics(table, quality[:1], True)
    elif (located and not unknown) or not _are_tasks(table, quality):
        measures = _as_metrics(table, found, False)
    else:
        measures = _as_tasks(table, quality, False)
    _attach(table, measures, beside)
    return measures
