"""A study seen from a notebook: a module's functions with the study filled in, sections, and the answer."""

import contextlib
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from evalbook.analyses import overview, pillars
from evalbook.checks import judge, listed
from evalbook.sections import Answer
from evalbook.sections.answers import ANSWER, RECORD, TOP, View
from evalbook.sections.draft import Draft, drafting
from evalbook.sections.front import Front
from evalbook.sections.kernel import kernel
from evalbook.sections.ledger import Ledger
from evalbook.study import Study


class Notebook:
    def __init__(self, study: Study, name: str) -> None:
        self.study, self.name = study, name

    def __repr__(self) -> str:
        return f"The {self.name} of {self.study!r}. `help` lists its frames."

    def _ledger(self) -> Ledger | None:
        return None

    def section(self, title: str) -> contextlib.AbstractContextManager[Draft]:
        """`with ... as s`: draw anything, and `s.say`, `s.table` or `s.test`. `title` names the exported files.

        Where a frame lacks its evidence, the section becomes one line that says what to supply.
        """
        return drafting(self.name, title, self.study.destination, self._ledger())


class Summary(Notebook):
    @property
    def verdict(self) -> Front:
        """The verdict of the run or, outside one, by the shipped conditions."""
        return overview.verdict(self.study)

    answer = verdict


class Pillar(Notebook):
    _begun = False
    _own: Ledger | None = None

    def _ledger(self) -> Ledger:
        if self._own is None:
            ledgers = kernel().ledgers
            # What `record` was given before the pillar was opened counts too.
            earlier: Ledger = ledgers.get(self.name) or Ledger(self.name, None)
            recorded = {each.view.kind for each in earlier.outputs.values()} == {RECORD}
            self._own = ledgers[self.name] = earlier if recorded else Ledger(self.name, None)
        self._own.claim, self._own.destination = self.study.claim, self.study.destination
        return self._own

    def begin(self) -> None:
        """Keep this place for the answer, which is then made of what the sections below test, and nothing else."""
        self._begun, self._own = True, None
        self._ledger().show(View(self.name, TOP, TOP))

    @property
    def answer(self) -> Answer:
        """The pillar's checks: what its sections tested and, without `begin`, the shipped ones.

        Displaying it ends the notebook, and fills in the answer at the top.
        """
        ledger = self._ledger()
        ledger.parts.pop(ANSWER, None)
        if not self._begun:
            ledger.parts = {ANSWER: pillars.shipped(self.study, self.name), **ledger.parts}
        checks = listed(judge(ledger.claim, [each for part in ledger.parts.values() for each in part]))
        if not checks:
            checks = [pillars.untested(self.study, self.name)]
            ledger.parts[ANSWER] = [*ledger.parts.get(ANSWER, ()), *checks]
        return Answer(self.name, checks, functools.partial(ledger.show, View(self.name, ANSWER, ANSWER)))


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def method(self: Notebook, *args: Any, **options: Any) -> Any:
        return function(self.study, *args, **options)

    return method


@functools.cache
def with_functions(base: type[Notebook], module: ModuleType) -> type[Notebook]:
    """A class with each of the module's public functions as a method, where tab completion and `help` find it."""
    methods = {name: _method(getattr(module, name)) for name in module.__all__}
    return type(base.__name__, (base,), {"__doc__": module.__doc__, "__module__": module.__name__, **methods})
