"""Wholes and parts: a benchmark's subtasks carry its name, and its own score never counts beside them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from evalbook import text
from evalbook.readers.measures import Measure, Run
from evalbook.readers.source import LEFT_OUT, WARNING, Note

# Benchmarks that were run as many tasks before harnesses recorded their groups.
_UNRECORDED = re.compile(
    r"(?:\w+\|)?(?:hendrycksTest|Ceval-valid|cmmlu)(?=-)|(?:blimp|crows_pairs|bigbench|arithmetic|pile|math)(?=_)"
)
ENOUGH_MODELS = 3  # for a rounded score to equal the mean of others by more than chance
Board = dict[str, dict[str, dict[str, Measure]]]  # by task, model and metric


def unrecorded(task: str) -> str:
    """The benchmark of a task whose file is too old to name it; '' for most."""
    return found[0] if (found := _UNRECORDED.match(task)) else ""


def _rounding(score: float) -> float:
    """How far a mean of scores may be from this one, given the digits that it was written with."""
    return max(10.0 ** -max(len(np.format_float_positional(score).partition(".")[2]), 2), 1e-9)


def _is_mean(whole: Measure, parts: Sequence[Measure]) -> bool:
    values, sizes = np.array([(each.reported, each.n) for each in parts]).T
    means = [values.mean(), *([values @ sizes / sizes.sum()] if sizes.sum() > 0 else [])]
    return any(abs(mean - whole.reported) <= _rounding(whole.reported) for mean in means)


def _agreeing(board: Board, whole: str, parts: Sequence[str]) -> list[float]:
    """The scores of `whole` that are the mean of `parts`, one a model. Empty if any model's is not."""
    found = []
    for model, measures in board[whole].items() if len(parts) > 1 else ():
        shared = (name for name in measures if all(name in board[part].get(model, ()) for part in parts))
        if (name := next(shared, None)) is not None:
            if not _is_mean(measures[name], [board[part][model][name] for part in parts]):
                return []
            found.append(measures[name].reported)
    return found


def _size(board: Board, task: str) -> float:
    return next(measure.n for measures in board[task].values() for measure in measures.values())


def _by_name(board: Board, doubtful: set[str]) -> tuple[set[str], dict[str, str]]:
    """The wholes among `doubtful` whose names start those of their parts, and each task's benchmark."""
    wholes, groups = set[str](), dict[str, str]()
    for name in sorted(doubtful, key=lambda name: (-len(name), name)):  # inner groups first
        under = [task for task in board if task.startswith(name) and task[len(name) :][:1] in tuple("_-:/. ")]
        sure = [task for task in under if task not in doubtful]
        left = [task for task in under if task not in wholes]
        # `mmlu_pro` and its subjects start with `mmlu`, and are no part of it.
        trials = [each for tasks in (sure, left) for each in (tasks, [t for t in tasks if t not in groups])]
        if parts := next((each for each in trials if _agreeing(board, name, each)), None):
            inner = [task for task in left if task in doubtful and task not in parts and task not in groups]
            inner = inner if set(parts) <= set(sure) else []
            wholes |= {name, *inner}
            groups |= dict.fromkeys([name, *inner, *parts], name)
        elif len(sure) > 1 and all(_size(board, name) > _size(board, task) for task in sure):
            wholes.add(name)  # a suite, which pools the items of several benchmarks
    return wholes, groups


def _averages_the_rest(board: Board, name: str, tasks: Iterable[str]) -> bool:
    """With no name to go by, the numbers must agree by more than chance."""
    scores = _agreeing(board, name, [task for task in tasks if task != name])
    return len(set(scores)) >= ENOUGH_MODELS or any(_rounding(score) < 1e-6 for score in scores)


def _by_numbers(runs: Sequence[Run]) -> None:
    """Find the wholes in files that do not mark them."""
    board: Board = defaultdict(dict)
    files = defaultdict(list)
    for run in (run for run in runs if not run.whole):
        board[run.task][run.model] = {each.metric: each for each in run.measures}
        files[run.file, run.model].append(run.task)
    doubtful = {run.task for run in runs if run.whole is None}
    wholes, groups = _by_name(board, doubtful)
    for tasks in dict.fromkeys(tuple(task for task in each if task not in wholes) for each in files.values()):
        suspects = doubtful.intersection(tasks) if len(tasks) > 3 else ()
        averages = [name for name in suspects if _averages_the_rest(board, name, tasks)]
        wholes.update(averages if len(averages) == 1 else ())
    # A suite in a record of its own has the items of all tasks with its metric, and their mean.
    if sized := [task for task in board if task not in wholes and _size(board, task) > 0]:
        largest = max(sized, key=lambda task: _size(board, task))
        model, own = next(iter(board[largest].items()))
        for metric in own if largest in doubtful else ():
            alike = [task for task in sized if task != largest and metric in board[task].get(model, ())]
            pooled = sum(_size(board, task) for task in alike) <= _size(board, largest)
            if pooled and any(task not in doubtful for task in alike) and _agreeing(board, largest, alike):
                wholes.add(largest)
    for run in runs:
        run.whole, run.group = run.whole or run.task in wholes, groups.get(run.task, run.group)


def _models(runs: Iterable[Run]) -> set[str]:
    return {run.model for run in runs}


def _one_level(name: str, runs: list[Run], notes: list[Note]) -> list[Run]:
    """Of one benchmark's runs, its parts; its own score instead where only that is known for every model."""
    parts = [run for run in runs if not run.whole]
    own = [run for run in runs if run.whole and run.task == name]
    if lacking := sorted(_models(own) - _models(parts)):
        if _models(own) >= _models(parts):
            if parts:
                words = f"The subtasks of {name}: for {text.listing(lacking)} only its own score is known."
                notes.append(Note(LEFT_OUT, parts[0].file, words))
            return own
        words = f"{name} is left out for {text.listing(lacking)}: other models have only its subtasks."
        notes.append(Note(WARNING, own[0].file, words))
    return parts or runs


def settle(runs: list[Run], notes: list[Note]) -> list[Run]:
    """The runs less those that only sum up others, with a `group` wherever tasks share one."""
    if any(run.whole is None for run in runs):
        _by_numbers(runs)
    # One file may name a task's benchmark where another, which ran it by itself, does not.
    known = {run.task: run.group for run in sorted(runs, key=lambda run: -len(run.group)) if run.group}
    members, kept = defaultdict(list), set[Run]()
    for run in runs:
        members[known.get(run.task, "")].append(run)
    for name, each in members.items():
        chosen = _one_level(name, each, notes) if name else [run for run in each if not run.whole]
        several = len({run.task for run in chosen}) > 1
        for run in chosen:
            run.group = name if several else ""
        kept.update(chosen)
    dropped = defaultdict(list)
    for run in (run for run in runs if run.whole and run not in kept):
        dropped[run.file].append(run.task)
    if not kept:
        return runs
    notes[:] = [note for note in notes if note.text.partition(":")[0] not in dropped.get(note.file, ())]
    for file, tasks in dropped.items():
        notes.append(Note(LEFT_OUT, file, f"{text.listing(tasks)}: a group, or an average of other tasks."))
    return [run for run in runs if run in kept]
