"""The roles that columns have by the study's word or by their headings, where the cells bear a heading out."""

import re

import numpy as np

from evalbook import metrics, scores
from evalbook.metrics.names import ABOUT_A_METRIC
from evalbook.readers import columns
from evalbook.readers.cells import SIZE_UNITS, TIME_UNITS
from evalbook.readers.columns import ROLES, plain
from evalbook.readers.options import SIZES
from evalbook.readers.tables import arithmetic
from evalbook.readers.tables.table import Column, Table

CLEAN = {"clean", "none", "original", "orig", "unperturbed", "identity", "-", "na", "n/a"}
CONDITIONS = ("seed", "fold", "repeat", "variant", "severity", *scores.BUDGETS, "step", "date")
KEY = ("model", "task", "metric", "item", "text", *CONDITIONS)
# From here on, a heading for models is only a hint: many boards describe their models by an architecture or a team.
_HINTS_FROM = ROLES["model"].index("pipeline")
_VAGUE_TASKS = ("data", "ds", "corpus", "eval", "evaluation")
_ROW_NUMBERS = ("id", "idx", "uid", "uuid", "task_id")


def _is_size(role: str, column: Column) -> bool:
    found = column.reader.numbers(column.sample, TIME_UNITS if role == "seconds" else SIZE_UNITS, whole=True)
    return not found.flags and found.bad.sum() <= (found.value == found.value).sum() > 0


def _bears_out(role: str, column: Column, table: Table) -> bool:
    """Whether a column's cells could be what its heading suggests."""
    exact, key = column.name == role, plain(column.name)
    if exact and role in ("model", "task", "metric", "item"):
        return True
    if column.kind == "empty" and role not in scores.LABELS:
        return False
    if role == "model":
        named = key in ("model", "model_name") and not (column.known % 1 > 0).any()
        strong = columns.suggested(column.name)[role] < _HINTS_FROM
        return named or (strong and column.is_label)
    if role in SIZES:
        return _is_size(role, column)
    if role == "date":
        return key == "date" or column.reader.dates(column.sample, required=False) is not None
    if role == "n":
        # A total that differs from model to model is the sum of their scores.
        steady = key != "total" or "task" in table.roles or 2 * len(column.names) <= len(column.sample) + 1
        return exact or (column.whole and steady)
    if role == "text":
        return column.kind == "text" and column.names.str.contains(r"[^A-Za-z0-9_.,/-]|.{41}").any()
    if role == "variant":
        clean = column.names.str.lower().isin(CLEAN).any() or column.labels.hasnans
        return column.kind == "text" and (clean or key in ("perturbation", "corruption") or table.per_item)
    if role in (*scores.LABELS, *scores.DESCRIPTIONS):
        return exact or column.kind == "text" or column.whole or role == "version"
    return column.kind in ("number", "flag") and (role not in ("weight", "probability") or table.per_item)


def _finest(candidates: list[Column], table: Table) -> Column:
    """Of `task` and `dataset`, the one that determines the other names the tasks."""
    best = candidates[0]
    for other in candidates[1:]:
        if (
            other.kind == "text"
            and other.distinct > best.distinct
            and table.distinct([best, other]) == other.distinct
        ):
            best = other
    return best


def _withdraw(table: Table) -> None:
    """Take back the roles that the other rows and columns contradict."""
    roles, stated = table.roles, table.source.options.columns
    guessed = {role: each[0] for role, each in roles.items() if role not in stated and each[0].name != role}

    def needless(role: str) -> bool:
        return not table.repeats(
            table.key({"model", "task", "metric", "item", "fold", "seed", "repeat", "step"} - {role})
        )

    if (item := guessed.get("item")) and plain(item.name) in _ROW_NUMBERS:
        models = table.key(["model"])
        numbering = table.distinct(models) > 1 and table.distinct([*models, item]) == item.distinct
        if (
            numbering
            or ("model" in roles and needless("item"))
            or ("model" not in roles and item.leaning[0] == "model" and item.leaning[1] > 0.5)
        ):
            del roles["item"]
    if (task := guessed.get("task")) and "model" in roles and task.distinct > 1 and needless("task"):
        # Beside models that each come once, this is what they were trained on.
        headings = [column.name for column in table.free if column.kind == "number"]
        if columns.stem(task.name) in _VAGUE_TASKS or any(map(columns.is_benchmark, headings)):
            del roles["task"]
    if "model" in roles and "model" not in stated and 2 * roles["model"][0].distinct <= len(table.index):
        # Entries that mostly use the same model are ranked by who made them.
        order = list(table.columns.values())
        before = order[: order.index(roles["model"][0])]
        entries = [each for each in before if each.is_label and "model" in columns.suggested(each.name)]
        if (
            entries
            and entries[0].distinct == len(table.index)
            and not table.key(set(KEY) - {"model", "date", *SIZES})
        ):
            roles["model"] = entries[:1]
    if (metric := guessed.get("metric")) and set(metric.names.str.lower()) <= {
        name.lower() for name in table.columns
    }:
        del roles["metric"]  # it only says which of the columns is the main one
    if (text := guessed.get("text")) and "item" not in roles and text.distinct < 20 and needless("text"):
        del roles["text"]
    if "step" in guessed and (table.per_item or ("model" in roles and needless("step"))):
        del roles["step"]
    if "repeat" in guessed and not table.per_item and not {"seed", "fold"} & set(roles):
        roles["seed"] = roles.pop("repeat")
    if (
        {"seed", "fold"} <= set(roles)
        and "seed" not in stated
        and roles["seed"][0].distinct > 1
        and needless("seed")
    ):
        del roles["seed"]  # each fold was run once, with whatever seed
    epochs = [each for each in table.free if plain(each.name) == "epoch" and each.kind == "number"]
    named = [] if "model" in roles else [each for each in table.free if each.is_label]
    if epochs and "step" not in roles and not table.per_item and table.repeats([*table.key(KEY), *named]):
        roles["step"] = epochs[:1]


def _unmask(table: Table) -> None:
    """A name may only sound like a cost, as InceptionTime does: its numbers are then like the scores beside it."""
    numeric = [each for each in table.free if each.kind == "number"]
    peers = [each for each in numeric if not each.is_cost and not each.whole][:50]
    for column in numeric if len(peers) > 2 and not table.per_item else ():
        if column.is_cost and column.subject and not re.search(r"[\W_]", column.name):
            values = np.array([each.numbers.value[:200] for each in (column, *peers)])
            if arithmetic.lies_among(values[0], values[1:], share=0.5):
                column.metric = None


def _families(table: Table) -> None:
    """`loss_ours` alone could be anything, but beside `loss_base` its first word is the metric."""
    families: dict[str, list[Column]] = {}
    for column in (
        each for each in table.free if each.kind == "number" and not metrics.find(each.name) and not each.whole
    ):
        first, *rest = re.split(r"[\s_/.:-]+", column.name, maxsplit=1)
        if (
            rest
            and len(first) > 2
            and metrics.is_bare(first)
            and not ABOUT_A_METRIC.intersection(metrics.words(rest[0]))
        ):
            families.setdefault(first, []).append(column)
    for first, family in families.items():
        for column in family if len(family) > 1 and not metrics.split_of(first) else ():
            if column.sampled.percent is not None and columns.is_cost(first):
                continue
            column.metric, column.subject = metrics.find(first), column.name[len(first) :].strip(" _/.:-")


def by_headings(table: Table) -> None:
    """Give the roles that the study states, then those that the headings suggest."""
    options = table.source.options
    table.roles |= {role: found for role, names in options.columns.items() if (found := table.named(names))}
    barred = {*columns.matching(options.tasks, table.columns), *columns.languages(table.columns)}
    hopes = {
        column: suggested
        for column in table.free
        if column.name not in barred and (suggested := columns.suggested(column.name))
    }
    for role in ("item", "text", *ROLES):
        hopeful = sorted((each for each in hopes if role in hopes[each]), key=lambda each: hopes[each][role])
        if (
            role == "model" and len(hopeful) > 1
        ):  # of `model` and `method`, the one that is filled in and varies is what is compared
            hopeful.sort(key=lambda each: (each.labels.isna().mean() > 0.1, each.distinct < 2))
        if role not in table.roles and (fit := [each for each in hopeful if _bears_out(role, each, table)]):
            several_seeds = role == "seed" and plain(fit[0].name) not in ROLES["seed"]
            table.roles[role] = fit if several_seeds else [_finest(fit, table) if role == "task" else fit[0]]
            for column in table.roles[role]:
                del hopes[column]
    _withdraw(table)
    _unmask(table)
    _families(table)


def is_own(table: Table) -> bool:
    """Whether a table is a scores table as evalbook writes it, in which nothing is to be guessed."""
    return {"model", "task", "metric", "variant", "score"} <= set(table.columns)


def roles_of_headings(headings: list[str]) -> set[str]:
    """The roles that some headings suggest firmly, whatever their cells."""
    hopes = [columns.suggested(heading) for heading in headings]
    return {role for each in hopes for role, place in each.items() if role != "model" or place < _HINTS_FROM}
