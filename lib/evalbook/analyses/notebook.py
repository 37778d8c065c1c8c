"""A study seen from a notebook: a module's functions with the study filled in, sections, and the answer."""

import contextlib
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from evalbook.analyses import overview, pillars
from evalbook.checks import judge, listed
from evalbook.errors import InputError
from evalbook.sections import Answer
from evalbook.sections.answers import ANSWER, RECORD, TOP, View
from evalbook.sections.draft import Draft, drafting
from evalbook.sections.front import Front, claim_sentence
from evalbook.sections.kernel import kernel
from evalbook.sections.ledger import Ledger
from evalbook.study import Study
from evalbook.study.handover import hand_back
from evalbook.study.loading import is_study_file


class Notebook:
    def __init__(self, study: Study, name: str) -> None:
        self.study, self.name = study, name

    def __repr__(self) -> str:
        return f"The {self.name} of {self.study!r}. `help` lists its frames."

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"{self.__dict__.get('name')} has no `{name}`; `help` lists its frames. If an earlier evalbook "
            "wrote this notebook, run `evalbook refresh --upgrade`."
        )

    def _ledger(self) -> Ledger | None:
        self.study.notice_edits()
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
        self.study.notice_edits()
        hand_back(self.study)
        return overview.verdict(self.study)

    answer = verdict


class Pillar(Notebook):
    _begun = False
    _own: Ledger | None = None
    _tested = ""

    def _top(self) -> View:
        """The answer's place, under the claim and where to change it."""
        where = f"`claim` in {self.study.source.name}, or " if is_study_file(self.study.source) else ""
        words = [
            claim_sentence(self.study.standing.claim, self.study.standing.check.unit),
            f'To change it, set {where}`eb.load_study(study_path, out, claim="...")` above.',
            overview.changed_elsewhere(self.study, self.name),
        ]
        return View(self.name, TOP, TOP, preface=" ".join(words).strip())

    def _ledger(self) -> Ledger:
        self.study.notice_edits()
        if self._own is None:
            ledgers = kernel().ledgers
            # What `record` was given before the pillar was opened counts too.
            earlier: Ledger = ledgers.get(self.name) or Ledger(self.name, None)
            recorded = {each.view.kind for each in earlier.outputs.values()} == {RECORD}
            self._own = ledgers[self.name] = earlier if recorded else Ledger(self.name, None)
        if self._tested != (identity := self.study.identity):
            if self._tested and any(self._own.parts.values()):
                raise InputError(
                    "the study was changed after a section had tested it. Change it right after `load_study`, "
                    "and run all cells; for one check on other rows, use `study.condition(name, rows)`."
                )
            if top := self._own.outputs.get(TOP):
                top.view = self._top()
            self._tested = identity
        self._own.used = functools.partial(hand_back, self.study)
        self._own.claim, self._own.destination = self.study.claim, self.study.destination
        return self._own

    def begin(self) -> None:
        """Keep this place for the answer, which is then made of what the sections below test, and nothing else."""
        self._begun, self._own, self._tested = True, None, ""
        self._ledger().show(self._top())

    @property
    def answer(self) -> Answer:
        """The pillar's checks: what its sections tested and, without `begin`, the shipped ones.

        Displaying it ends the notebook, and fills in the answer at the top.
        """
        ledger = self._ledger()
        ledger.parts.pop(ANSWER, None)
        if not self._begun:
            ledger.parts = {ANSWER: [*pillars.shipped(self.study, self.name)], **ledger.parts}
        checks = listed(judge(ledger.claim, [each for part in ledger.parts.values() for each in part]))
        if not checks:
            checks = [pillars.untested(self.study, self.name)]
            ledger.parts[ANSWER] = [*ledger.parts.get(ANSWER, ()), *checks]
        return Answer(self.name, checks, functools.partial(ledger.show, View(self.name, ANSWER, ANSWER)))


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def method(self: Notebook, *args: Any, **options: Any) -> Any:
        self.study.notice_edits()
        return function(self.study, *args, **options)

    return method


@functools.cache
def with_functions(base: type[Notebook], module: ModuleType) -> type[Notebook]:
    """A class with each of the module's public functions as a method, where tab completion and `help` find it."""
    methods: dict[str, Any] = {name: _method(getattr(module, name)) for name in module.__all__}
    methods |= {name: property(methods[name]) for name in getattr(module, "PROPERTIES", ())}
    return type(base.__name__, (base,), {"__doc__": module.__doc__, "__module__": module.__name__, **methods})
