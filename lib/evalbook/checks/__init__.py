"""From evidence to statuses: conditions go in, one function judges them, and checks come out."""

from evalbook.checks.judging import TAIL, judge, listed, pillar_status, worst
from evalbook.checks.power import detectable, gap_that_matters, size_for
from evalbook.checks.records import (
    FAILS,
    HOLDS,
    INCONCLUSIVE,
    NOT_TESTED,
    PILLARS,
    STATUSES,
    Check,
    Claim,
    Condition,
    Doubt,
    Family,
    condition,
    not_tested,
)
from evalbook.checks.wording import SAMPLED

__all__ = [
    "FAILS",
    "HOLDS",
    "INCONCLUSIVE",
    "NOT_TESTED",
    "PILLARS",
    "SAMPLED",
    "STATUSES",
    "TAIL",
    "Check",
    "Claim",
    "Condition",
    "Doubt",
    "Family",
    "condition",
    "detectable",
    "gap_that_matters",
    "judge",
    "listed",
    "not_tested",
    "pillar_status",
    "size_for",
    "worst",
]
