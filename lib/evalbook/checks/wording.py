"""The sentences of checks. Nothing here decides a status."""

import math

import pandas as pd

from evalbook import text
from evalbook.checks.power import detectable, gap_that_matters, size_for
from evalbook.checks.records import FAILS, HOLDS, Check, Claim, Condition, Reason, Ruling
from evalbook.inference.gaps import UNITS, WON, in_words, wins_in_words
from evalbook.inference.pairs import FOLDS, ITEMS, NOWHERE, PROMPTS, SEEDS, TASKS, VOTES

SAMPLED = {ITEMS: "item", TASKS: "task", SEEDS: "seed", FOLDS: "fold", VOTES: "vote", PROMPTS: "prompt"}


def _standing(claim: Claim, row: pd.Series, where: str) -> str:
    """'A leads B by 2.3 points (…) under blur, on 900 items'."""
    gap, low, high, unit = row["gap"], row["low"], row["high"], row["unit"]
    if unit in WON:
        opening = f"{claim.model} beats {row.name} in {wins_in_words(gap, low, high, unit)}"
    elif abs(gap) <= 1e-9 * min(high - low, 1):
        opening = f"{claim.model} ties with {row.name}, a gap of {in_words(0.0, low, high, unit)},"
    else:
        verb, size = ("leads", (gap, low, high)) if gap > 0 else ("trails", (-gap, -high, -low))
        opening = f"{claim.model} {verb} {row.name} by {in_words(*size, unit)}"
    basis = []
    if row["scope"] not in (TASKS, NOWHERE) and row["n"] > 0:
        basis.append(text.count(row["n"], SAMPLED[row["scope"]]))
    if row["tasks"] < row["of_tasks"]:
        basis.append(f"{row['tasks']:.0f} of {text.count(row['of_tasks'], 'task')}")
    elif row["tasks"] > 1:
        basis.append(text.count(row["tasks"], "task"))
    sentence = f"{opening} {where}".rstrip(", ")
    return f"{sentence}, from {' of '.join(basis)}" if basis else sentence


def _unsettled(claim: Claim, row: pd.Series, seeds: str) -> str:
    """Why a gap settles nothing, and what would."""
    if 2 * row["tasks"] < row["of_tasks"]:
        return "The two share under half of the tasks, too few to decide"
    if row["high"] < min(claim.margin, 0):
        return "Among so many comparisons, that could be chance"
    if row["high"] < claim.margin:
        return f"That is short of the claimed margin of {text.number(claim.margin * UNITS[row['unit']][0])}"
    noun = SAMPLED[row["scope"]]
    doubt = "That is within noise" + (" of the claimed margin" if claim.margin else "")
    if row.get("interpolated"):  # no number of items would remove the doubt from interpolating
        return doubt
    if row["scope"] == FOLDS:
        return f"{doubt}; folds overlap, so it would take more data, not more folds"
    if row["unit"] in WON or not 0 < (seen := detectable(row)) < math.inf:
        return doubt
    wanted = gap_that_matters(row, claim)
    able = f"{doubt}. This test can show a gap of about {_amount(seen, row['unit'])}"
    size, smaller = size_for(row, wanted), f"one of {_amount(wanted, row['unit'])}"
    if math.isinf(size):
        return f"{able}; {smaller} would take more {seeds}, not only more items"
    return able if math.isnan(size) else f"{able}; {smaller} would take about {text.count(size, noun)}"


def _amount(gap: float, unit: str) -> str:
    factor, words = UNITS[unit]
    rounded = float(f"{gap * factor:.2g}")
    return text.number(rounded) + (words.removesuffix("s") if rounded == 1 else words)


def _shrunk(given: Condition, row: pd.Series) -> str:
    assert given.shifts is not None
    factor, words = UNITS[row["unit"]]
    places = text.decimals((row["high"] - row["low"]) * factor / 2)
    was = text.number(given.shifts.loc[row.name, "was"] * factor, places)
    return f"Its lead of {was}{words} has shrunk beyond noise and no longer holds"


def _measured(claim: Claim, given: Condition, ruling: Ruling, row: pd.Series) -> list[str]:
    """The deciding gap, and what it means, as sentences without their full stops."""
    standing, why = _standing(claim, row, given.where), ""
    match ruling.reason:
        case Reason.BEHIND if len(ruling.rivals) > 1:
            why = f"It also trails {text.listing(name for name in ruling.rivals if name != row.name)}"
        case Reason.SHRUNK:
            why = _shrunk(given, row)
        case Reason.NO_ROOM:
            why = (
                f"{_shrunk(given, row)}. But the score of {row.name} leaves a lead little room, which "
                "could explain that"
            )
        case Reason.AHEAD:
            if row["low"] <= 0:
                standing += ", which is within the claimed margin"
            if len(ruling.rivals) > 1:
                why = f"That is the least certain of its {len(ruling.rivals):,} {'gaps' if claim.margin < 0 else 'leads'}"
        case Reason.RIVALS_ABSENT:
            why = f"There are no scores to compare with {text.listing(ruling.rivals)}"
        case Reason.NO_NOISE if row.get("supply"):
            why = row["supply"]
        case Reason.NO_NOISE:
            why = "One number a model cannot show noise: supply scores per item, `n`, `stderr` or more tasks"
        case Reason.UNSETTLED:
            why = _unsettled(claim, row, given.seeds)
    estimated = (
        "One of the two was not run at this budget, so its score is estimated from its two nearest sizes"
    )
    return [standing, why, estimated if row.get("interpolated") else ""]


def sentence(claim: Claim, given: Condition, ruling: Ruling) -> str:
    """What a check says."""
    if ruling.reason == Reason.NO_MARGIN:
        return f"The claim's margin has no meaning {given.where}."
    if ruling.reason == Reason.NO_SCORES:
        return given.supply or f"{claim.model} and its rivals share no scores {given.where}".strip() + "."
    if ruling.reason == Reason.UNDECIDABLE:
        return given.undecidable
    parts = [given.opening]
    if ruling.row is not None:
        parts += [f"{part}." for part in _measured(claim, given, ruling, ruling.row) if part]
    parts += given.notes
    if given.otherwise and ruling.status == FAILS:
        parts.append(f"It is {given.otherwise}.")
    if ruling.picked:
        advice = "; if you chose it before seeing the scores, name it in `claim.model`"
        picked = f"The best of {given.best_of:,} {'tries' if given.tried else 'models'} could lead so by chance"
        parts.append(f"{picked}{'' if given.tried else advice}.")
    if ruling.doubt:
        parts.append(ruling.doubt.why)
    return " ".join(filter(None, parts))


def brief(given: Condition, ruling: Ruling) -> str:
    """A failure in a few words."""
    if ruling.status != FAILS:
        return ""
    if ruling.reason == Reason.AGAINST:
        return given.against
    standing = "behind" if ruling.reason == Reason.BEHIND else "no longer clearly ahead of"
    said = f"{standing} {text.listing(ruling.rivals, 3)} {given.where}".strip()
    if ruling.row is not None and ruling.row["unit"] == "pairings won":
        said += " in most pairings of seeds"
    return f"{said} ({given.otherwise})" if given.otherwise else said


def for_family(check: Check, size: int) -> str:
    """What a check says when it stands for `size` of them."""
    return f"The {'closest' if check.status == HOLDS else 'worst'} of {size:,} cases: {check.sentence}"
