"""What the parts of the ranking notebook share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import pandas as pd

from evalbook import text
from evalbook.analyses.base import Pillar, checks_plot
from evalbook.checks import FAILS, HOLDS, LEAST_CERTAIN, NOT_TESTED, Check, Condition, judge, worst
from evalbook.figures import Plot, rows_height
from evalbook.inference import Panel
from evalbook.inference.gaps import UNITS
from evalbook.inference.ranks import whole_board
from evalbook.ranking import plots
from evalbook.sections import Table

# Families of which the verdict lists only the worst check, once they have more than this many.
_SUMMED_UP = {"omissions": ("any one task left out", 1), "dates": ("every earlier date", 6)}


def scale(unit: str) -> tuple[float, str]:
    """What to multiply a gap by for display, and its unit in brackets for an axis or a caption."""
    factor, words = UNITS[unit]
    return factor, f" ({words.strip()})" if words else ""


def amount(value: float, unit: str) -> str:
    """'2.3 points', to two significant digits."""
    factor, words = UNITS[unit]
    return text.number(float(f"{value * factor:.2g}")) + words


def paragraph(*notes: str) -> list[str]:
    """The notes that there are, as a section's one paragraph."""
    return [" ".join(filter(None, notes))]


def sentences(checks: Sequence[Check], caption: str) -> Table:
    """Checks as a folded table."""
    rows = [(check.name, check.status, check.sentence) for check in checks]
    return Table(pd.DataFrame(rows, columns=["check", "status", "finding"]), caption, limit=60, folded=True)


def first_of(places: pd.Series) -> str:
    """Who is first, or tied for it."""
    first = places.index[places == places.min()]
    return text.listing(first, 3) + (" (tied)" if len(first) > 1 else "")


def who_leads(places: pd.DataFrame, noun: str) -> str:
    found: dict[str, list[str]] = {}
    for name, column in places.items():
        found.setdefault(first_of(column), []).append(str(name))
    if len(found) == 1:
        return (
            f"First place goes to {next(iter(found))} under "
            f"{'both' if places.shape[1] == 2 else f'all {places.shape[1]}'} {noun}s."
        )
    parts = [f"{leader} by {text.listing(names, 3)}" for leader, names in found.items()]
    return (
        f"First place depends on the {noun}: {'; '.join(parts[:4])}{'; and so on' if len(parts) > 4 else ''}."
    )


class Part(Pillar):
    """Some sections of the ranking notebook."""

    name = "ranking"

    def conditions(self) -> dict[str, list[Condition]]:
        """Every condition under which the claim is measured, by family."""
        raise NotImplementedError

    @cached_property
    def judged(self) -> dict[str, list[Check]]:
        """Each family's checks, all corrected together."""
        found = self.conditions() if self.study.claim else {}
        tried = sum(map(len, found.values()))
        return {family: judge(self.study.claim, each, tried) for family, each in found.items()}

    def reported(self, family: str) -> list[Check]:
        """A family's checks as they enter the verdict."""
        checks = [check for check in self.judged.get(family, []) if check.status != NOT_TESTED]
        standing = self.study.standing
        if family == "dates" and standing.tested == standing.claim and standing.check.status != HOLDS:
            # A past lead is no support for today's.
            checks = [check for check in checks if check.status != HOLDS]
        name, most = _SUMMED_UP.get(family, ("", len(checks)))
        if len(checks) <= most:
            return checks
        check = worst(checks)
        sentence = check.sentence.partition(f" {LEAST_CERTAIN}")[0]
        opening = "The closest" if check.status == HOLDS else "The worst"
        return [replace(check, name=name, sentence=f"{opening} of {len(checks):,} cases: {sentence}")]

    def outcome(self, checks: Sequence[Check], plural: str) -> str:
        """'The lead holds in all 4 other aggregations.', or the worst failure's own sentence."""
        held, check = sum(check.status == HOLDS for check in checks), worst(checks)
        if check.status == FAILS or len(checks) == 1:
            return check.sentence
        claim, asked, lead = self.study.claim, self.study.standing.claim, "The lead"
        if claim and asked and claim.over != asked.over:
            lead = f"The lead of {claim.model} over the {text.count(len(claim.over), 'model')} that it beat"
        elif claim and len(claim.over) < len(self.study.headline.models) - 1:
            lead = f"The lead of {claim.model} over {text.listing(claim.over, 3)}"
        count = f"{len(checks):,} {plural}"
        if held == len(checks):
            return f"{lead} holds in {f'both {plural}' if held == 2 else f'all {count}'}."
        if not held:
            return f"{'Neither' if len(checks) == 2 else 'None'} of the {count} settles the claim either way."
        return (
            f"{lead} holds in {held:,} of {count}, and is not settled in the "
            f"{'other' if len(checks) - held == 1 else 'rest'}."
        )

    def gaps_figure(self, checks: Sequence[Check], limit: int = 15) -> Plot | None:
        return checks_plot(checks, self.study.claim.model, limit) if self.study.claim else None

    @property
    def stress(self) -> str | None:
        return self.study.claim.model if self.study.claim else None

    @property
    def wide(self) -> Panel:
        """The panel whose tasks are compared: the claim's or, if the claim is about one task, all."""
        return self.study.headline if len(self.study.headline.tasks) > 1 else self.study.panel

    @property
    def beyond_claim(self) -> str:
        """A note for sections that describe more tasks than the claim is about."""
        if len(self.wide.tasks) == len(self.study.headline.tasks):
            return ""
        return (
            f"This describes all {len(self.wide.tasks):,} tasks, whereas the claim is about "
            f"{self.study.headline.names[0]} alone."
        )

    @cached_property
    def board(self) -> pd.DataFrame:
        """`wide` as a board in which higher is better, and a group of tasks is one column."""
        return whole_board(self.wide).dropna(how="all")

    def part_note(self, part: pd.DataFrame) -> str:
        """A note for sections that need a board without missing cells, and so use `part` of it."""
        sizes = zip(part.shape, self.board.shape, ("models", "tasks"), strict=True)
        used = [f"{kept:,} of the {size:,} {noun}" for kept, size, noun in sizes if kept < size]
        return f"This needs a table without gaps, so it uses {text.listing(used)}." if used else ""

    def top(self, ranked: pd.Index, limit: int) -> list[str]:
        """The first `limit` names, with the claimed model in place of the last if it is not among them."""
        names = list(ranked[:limit])
        return [*names[:-1], self.stress] if self.stress in ranked[limit:] and self.stress else names

    def ranks_figure(self, places: pd.DataFrame, limit: int) -> Plot:
        """Models by ways of ranking them, darker where the rank is better."""
        shown = self.top(places.min(axis=1).sort_values(kind="stable").index, limit)
        places = places[places.index.isin(shown)]
        cells = places.map(lambda rank: "" if pd.isna(rank) else f"{rank:.0f}")
        draw = partial(
            plots.grid, cells=cells, tones=places.to_numpy(float) ** -0.7, stress=self.stress, xlabel="rank"
        )
        return Plot(draw, rows_height(len(places)) + 0.5 * (places.shape[1] > 5))
