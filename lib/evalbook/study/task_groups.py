"""The study's word on which tasks are parts of one benchmark, and on what each benchmark weighs."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from evalbook.errors import InputError, unknown
from evalbook.inference.panel import groups_of
from evalbook.options import Options


class GroupSpec(Options):
    """Tasks that share one task's weight. A list stands for its `tasks`."""

    tasks: list[str] | None = None
    """Names, or patterns with `*`. Left out, it is the results' own group or task of this name; `[]` undoes one."""
    weight: float = Field(default=1.0, gt=0)
    """What it weighs in a mean over tasks, where a task on its own weighs 1."""

    @model_validator(mode="wrap")
    @classmethod
    def _tasks_alone(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, int | float) or (isinstance(given, str) and given.replace(".", "").isdigit()):
            raise ValueError(f"for a weight, write {{weight: {given}}}; for a task of that name, [{given}]")
        given = {"tasks": given} if isinstance(given, str | list) else given
        if isinstance(given, dict) and isinstance(given.get("tasks"), str):
            given = given | {"tasks": [given["tasks"]]}
        return validate(given)


def _matching(pattern: str, tasks: list[str]) -> list[str]:
    # Only `*` is special: tasks have names such as 'qa[en]'.
    plain = pattern.replace("[", "[[]").replace("?", "[?]")
    return [pattern] if pattern in tasks else [task for task in tasks if fnmatchcase(task, plain)]


def _stated(asked: Mapping[str, GroupSpec], tasks: list[str]) -> dict[str, str]:
    """The group of each task that the study puts in one."""
    groups: dict[str, str] = {}
    for name, group in asked.items():
        for pattern in group.tasks or ():
            if not (found := _matching(pattern, tasks)):
                raise unknown(f"task in `task_groups.{name}`:", pattern, tasks)
            for task in found:
                if groups.setdefault(task, name) != name:
                    raise InputError(f"`task_groups` puts '{task}' both in '{groups[task]}' and in '{name}'.")
    return groups


def regrouped(
    scores: pd.DataFrame, asked: Mapping[str, GroupSpec] | bool, own: Iterable[str] = ()
) -> pd.DataFrame:
    """The scores with the study's groups in place of the files'; `False` leaves none.

    `own` are the study's own tasks, which may not have been run yet.
    """
    if isinstance(asked, bool) or not asked:
        return scores.drop(columns="task_group", errors="ignore") if asked is False else scores
    tasks = list(dict.fromkeys([*scores["task"].cat.categories, *own]))
    redrawn = {name for name, group in asked.items() if group.tasks is not None}
    groups = {task: name for task, name in groups_of(scores).items() if name not in redrawn}
    groups |= _stated(asked, tasks)
    wholes = {groups.get(task, task) for task in tasks}
    for name, group in asked.items():
        if group.tasks and name in tasks and name not in groups:
            raise InputError(
                f"`task_groups.{name}` has the name of a task that is not in it; add that task, or rename the group."
            )
        if group.tasks is None and name not in wholes:
            if name in groups:
                raise InputError(
                    f"`task_groups.{name}` weighs a part of '{groups[name]}'. Weigh that group, or take the task "
                    f"out of it with `tasks: [{name}]`."
                )
            raise unknown("group or task in `task_groups`:", name, sorted(wholes))
    codes, names = pd.factorize(pd.Index([groups.get(task) for task in tasks], dtype="str"))
    column = pd.Categorical.from_codes(np.asarray(codes)[scores["task"].array.codes], names)
    return scores.assign(task_group=column)


def with_parts(names: Sequence[str], scores: pd.DataFrame) -> list[str]:
    """These names of tasks or groups, and the tasks of those groups."""
    return [*names, *(task for task, group in groups_of(scores).items() if group in names)]


def weights_of(asked: Mapping[str, GroupSpec] | bool) -> dict[str, float]:
    """The stated weight of each group or single task."""
    return {} if isinstance(asked, bool) else {name: group.weight for name, group in asked.items()}
