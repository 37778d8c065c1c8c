"""BRIDGE: what the pillars that are still classes have in common."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar, cast

import pandas as pd

from evalbook.checks import Check, not_tested
from evalbook.figures import STATUS_COLOURS, Plot, intervals, rows_height
from evalbook.inference.gaps import UNITS
from evalbook.sections import Answer, Section
from evalbook.sections.answers import ANSWER, View
from evalbook.sections.ledger import Ledger
from evalbook.study import Job, Study

Method = TypeVar("Method", bound=Callable[..., Section])


class Analysis:
    """A study seen from one notebook. Its methods marked `@section` are the notebook's cells."""

    name: ClassVar[str]

    def __init__(self, study: Study) -> None:
        self.study = study
        self.sections: dict[tuple[str, str], Section] = {}


class Pillar(Analysis):
    """An analysis whose checks go into the verdict."""

    def jobs(self) -> list[Job]:
        """Model runs that the notebook will want. The runner does them first, on all cores."""
        return []

    def prepare(self) -> None:
        """Other heavy work to put in the cache, on all cores, before the notebook starts."""

    def checks(self) -> list[Check]:
        """Every check, corrected together. Without evidence: one `not_tested` that says what to supply."""
        raise NotImplementedError

    @functools.cached_property
    def answer(self) -> Answer:
        """Displays the checks, and emits them."""
        alone = not_tested(self.name, "There is only one model. Add a rival to test a claim.")
        checks = [replace(check) for check in self.checks()] if self.study.claim else [alone]
        ledger = Ledger(self.name, self.study.claim, self.study.destination, {ANSWER: list(checks)})
        return Answer(self.name, checks, functools.partial(ledger.show, View(self.name, ANSWER, ANSWER)))


def section(method: Method) -> Method:
    """Compute a section once for each choice of settings, and name its exported files after the method."""

    @functools.wraps(method)
    def computed_once(self: Analysis, *args: Any, **settings: Any) -> Section:
        key = (method.__name__, repr((args, settings)))
        if key not in self.sections:
            earlier = sum(name == method.__name__ for name, _ in self.sections)
            name = f"{self.name}-{method.__name__.replace('_', '-')}" + (
                f"-take-{earlier + 1}" if earlier else ""
            )
            self.sections[key] = replace(
                method(self, *args, **settings), name=name, destination=self.study.destination
            )
        return self.sections[key]

    return cast(Method, computed_once)


def checks_plot(checks: Sequence[Check], model: str, limit: int = 30) -> Plot | None:
    """Each check's gap over its deciding rival, coloured by status. Past `limit`, the smallest gaps are kept."""
    measured = [check for check in checks if check.gap is not None]
    measured = [check for check in measured if check.unit == measured[0].unit]
    if not measured:
        return None
    kept = sorted(measured, key=lambda check: round(check.gap or 0, 9))[:limit]
    shown = {f"{check.name}: {check.status}": check for check in measured if check in kept}
    factor, words = UNITS[measured[0].unit]
    values = [(check.gap, check.low, check.high) for check in shown.values()]
    table = pd.DataFrame(values, index=list(shown), columns=["value", "low", "high"], dtype=float) * factor
    colours = {name: STATUS_COLOURS[check.status] for name, check in shown.items()}
    xlabel = f"gap of {model} over the deciding rival ({f'{words.strip()}; ' if words else ''}95% interval)"
    draw = functools.partial(intervals, table=table, xlabel=xlabel, colours=colours, zero=0.0)
    return Plot(draw, rows_height(len(table)))
