"""The one error that users are meant to see."""

import difflib
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

Choice = dict[str, Any]
TOP_LEVEL = ("metric", "lower_is_better", "higher_is_better", "task_groups")  # the others belong to `read`


def flags(choice: Choice) -> str:
    """Settings of `read_scores` as the `--set` flags that give them."""

    def pairs(key: str, value: Any) -> list[str]:
        if isinstance(value, dict):
            return [pair for inner, each in value.items() for pair in pairs(f"{key}.{inner}", each)]
        only = value[0] if isinstance(value, list) and len(value) == 1 else value
        plain = isinstance(only, str) and re.fullmatch(r"\w[\w@.+/-]*", only) and only.lower() != "null"
        return [f"{key}={only if plain else json.dumps(value, ensure_ascii=False)}"]

    keys = {key: key if key in TOP_LEVEL else f"read.{key}" for key in choice}
    return " ".join(f"--set {shlex.quote(pair)}" for key in choice for pair in pairs(keys[key], choice[key]))


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cause; commands print it and exit with 2.

    A question also has `choices`: settings for `read_scores`, likeliest first, with the `meanings` of each.
    """

    def __init__(self, question: str = "", answers: Sequence[tuple[str, Choice]] = ()) -> None:
        super().__init__(question)
        self.question = question
        self.meanings = [meaning for meaning, _ in answers]
        self.choices = [choice for _, choice in answers]

    @property
    def answers(self) -> list[tuple[str, Choice]]:
        return list(zip(self.meanings, self.choices, strict=True))

    def __str__(self) -> str:
        lines = (f"  {n}. {meaning}: {flags(choice)}" for n, (meaning, choice) in enumerate(self.answers, 1))
        return "\n".join([self.question, *lines])

    def within(self, place: object) -> "InputError":
        """The same error or question, about `place`."""
        return InputError(f"{place}: {self.question}", self.answers)


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """An error for a name that does not exist, which suggests the nearest one."""
    names = [str(each) for each in known]
    by_lower = {each.lower(): each for each in names}
    if nearest := difflib.get_close_matches(str(name).lower(), by_lower, n=1, cutoff=0.5):
        return InputError(f"unknown {kind} '{name}'. Did you mean '{by_lower[nearest[0]]}'?")
    shown = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
    return InputError(f"unknown {kind} '{name}'. Known: {shown or 'none'}.")
