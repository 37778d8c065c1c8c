"""Ratings from votes: those that count, and each model judge's."""

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from evalbook import ranking, text
from evalbook.checks import HOLDS, Condition, Doubt
from evalbook.errors import InputError, Missing
from evalbook.study import Study, once

if TYPE_CHECKING:
    from evalbook.ranking.votes import Ratings

MAX_JUDGES = 6


def has_votes(study: Study) -> bool:
    return study.reading is not None and study.reading.votes is not None


@once
def split_votes(study: Study) -> tuple[pd.DataFrame, bool, dict[str, pd.DataFrame]]:
    """The votes that count, whether they are people's, and those of the model judges that cast the most."""
    if study.reading is None or study.reading.votes is None:
        raise Missing("Supply pairwise votes (`model_a`, `model_b`, `winner`) to rate the models.")
    from evalbook.ranking.votes import are_people, by_judge

    counted, judges = by_judge(study.reading.votes, study.spec.ranking.people)
    by_people = bool(are_people(counted, study.spec.ranking.people).any())
    if not by_people and "judge" in counted and 1 < counted["judge"].nunique() <= MAX_JUDGES:
        judges = {str(name): votes for name, votes in counted.groupby("judge")}
    busiest = sorted(judges, key=lambda name: (-len(judges[name]), name))[:MAX_JUDGES]
    return counted, by_people, {name: judges[name] for name in busiest}


@once
def ratings(study: Study) -> "Ratings":
    """Bradley-Terry ratings from the votes that count: a sentence, with a `table` of models."""
    return study.standing.ratings or ranking.ratings(split_votes(study)[0], seed=study.spec.seed)


@once
def ratings_by_judge(study: Study) -> dict[str, "Ratings"]:
    """A judge whose votes fall into groups of models that never met has none."""
    found = {}
    for name, votes in split_votes(study)[2].items():
        with contextlib.suppress(InputError):
            found[name] = ranking.ratings(votes, seed=study.spec.seed)
    return found


def _without_order(votes: pd.DataFrame) -> pd.DataFrame:
    """The same outcomes with each winner written first, which says nothing of the order shown."""
    first, second = (votes[side].astype("str") for side in ("model_a", "model_b"))
    swap = votes["winner"] == "model_b"
    return votes.drop(columns=["length_a", "length_b"], errors="ignore").assign(
        model_a=first.mask(swap, second),
        model_b=second.mask(swap, first),
        winner=votes["winner"].astype("str").mask(swap, "model_a"),
    )


def direct_conditions(study: Study) -> list[Condition]:
    """The claim by the votes between each pair alone. Ratings also count how the two did against others."""
    if not has_votes(study) or "votes" not in study.headline.names:
        return []
    claim, votes = study.need_claim(), split_votes(study)[0]
    first, second = (votes[side].astype("str") for side in ("model_a", "model_b"))
    other = second.where(first == claim.model, first.where(second == claim.model))
    if other.nunique() == 1 and other.notna().all():
        return []  # that is the headline again
    met = dict(list(votes.groupby(other.where(other.isin(claim.over)))))
    if not met:
        return []
    gaps, fixed = [], []
    for rival, own in met.items():
        rated = ranking.ratings(own, seed=study.spec.seed)
        if rated.confounded is not None:  # the votes as they were cast can still count against the claim
            fixed.append(rival)
            rated = ranking.ratings(_without_order(own), seed=study.spec.seed)
        gaps.append(rated.gaps(claim.model, [rival]))
    given = Condition(
        "direct votes",
        "in the votes between the two",
        pd.concat(gaps),
        own_unit=study.standing.ratings is None,
        optional=True,
    )
    if fixed:
        note = (
            f"Against {text.listing(fixed)} the order never varies, so a taste for one side is not ruled out."
        )
        given = replace(given, notes=(note,), doubts=(Doubt(HOLDS, "Supply votes in both orders."),))
    return [given]


def vote_notes(study: Study) -> str:
    """What the ratings rest on."""
    found, (counted, by_people, judges) = ratings(study), split_votes(study)
    if found.clusters:
        notes = ["Votes on one prompt are resampled together."]
    else:
        notes = [
            "Each vote counts as independent. If many share a prompt, name the prompt in an `item` column."
        ]
    if found.padded:
        notes.append(
            "Some models never lost, or never won, so each has one imaginary tie to keep the ratings finite."
        )
    if judges:
        names = text.listing(sorted(counted["judge"].dropna().astype("str").unique()))
        if by_people:
            notes.append(f"Only people's votes count here ({names}); `ranking.people` says who they are.")
        else:
            notes.append(f"The votes of {names} are pooled; if some are people, name them in `ranking.people`.")
    if study.standing.ratings is None:
        notes.append(
            "Beside other tasks, the votes count as one: each model's share of wins if it met every other equally often."
        )
    return " ".join(notes)
