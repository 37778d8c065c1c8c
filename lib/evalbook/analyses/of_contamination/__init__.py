"""Does the lead survive without the items found in training data?"""

from evalbook.analyses.of_contamination import control, secret
from evalbook.analyses.of_contamination.control import planted_finds, planted_gains
from evalbook.analyses.of_contamination.gains import flagged_gains, older_gains
from evalbook.analyses.of_contamination.items import texts
from evalbook.analyses.of_contamination.membership import (
    membership_aucs,
    membership_jobs,
    membership_rows,
    order_conditions,
    order_tests,
)
from evalbook.analyses.of_contamination.overlap import (
    item_statuses,
    overlaps,
    published_rules,
    threshold_curves,
    unread_lines,
)
from evalbook.analyses.of_contamination.pairs import image_pairs, matched_pairs, matches
from evalbook.analyses.of_contamination.repeats import repeated_items
from evalbook.analyses.of_contamination.searching import SUPPLY as SUPPLY
from evalbook.analyses.of_contamination.searching import searched, searches
from evalbook.analyses.of_contamination.secret import (
    cutoff_conditions,
    release_gains,
    release_scores,
    twin_conditions,
    twin_excesses,
)
from evalbook.analyses.of_contamination.unflagged import unflagged_conditions, unflagged_gaps
from evalbook.checks import Condition
from evalbook.study import Job, Study

__all__ = [
    "cutoff_conditions",
    "flagged_gains",
    "image_pairs",
    "item_statuses",
    "matched_pairs",
    "matches",
    "membership_aucs",
    "membership_jobs",
    "membership_rows",
    "older_gains",
    "order_conditions",
    "order_tests",
    "overlaps",
    "planted_finds",
    "planted_gains",
    "published_rules",
    "release_gains",
    "release_scores",
    "repeated_items",
    "searched",
    "searches",
    "texts",
    "threshold_curves",
    "twin_conditions",
    "twin_excesses",
    "unflagged_conditions",
    "unflagged_gaps",
    "unread_lines",
]
PROPERTIES = ("membership_rows", "searches", "texts")


def jobs(study: Study) -> list[Job]:
    return control.jobs(study) + membership_jobs(study)


def prepare(study: Study) -> None:
    """Refuse bad settings, and fill the cache."""
    secret.check_options(study)
    secret.dated_items(study)
    searches(study)
    membership_rows(study)


def conditions(study: Study) -> list[Condition]:
    prepare(study)
    return [
        *unflagged_conditions(study),
        *order_conditions(study),
        *cutoff_conditions(study),
        *twin_conditions(study),
    ]
