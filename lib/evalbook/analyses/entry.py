"""`eb.analyses.scaling(study)` and its kin."""

from typing import Any

from evalbook.analyses import overview, pillars
from evalbook.analyses.notebook import Pillar, Summary, with_functions
from evalbook.study import Study
from evalbook.study.loading import follow_objects


def _pillar(study: Study, name: str) -> Any:
    follow_objects(study)
    return with_functions(Pillar, pillars.module(name))(study, name)


def scaling(study: Study) -> Any:
    """At which budgets does the claim hold?"""
    return _pillar(study, "scaling")


def robustness(study: Study) -> Any:
    """Does the lead survive changes that should not matter?"""
    return _pillar(study, "robustness")


def contamination(study: Study) -> Any:
    """Does the lead survive without the items found in training data?"""
    return _pillar(study, "contamination")


def ranking(study: Study) -> Any:
    """What would it take to change the order?"""
    return _pillar(study, "ranking")


def summary(study: Study) -> Any:
    """What do the four pillars add up to?"""
    follow_objects(study)
    return with_functions(Summary, overview)(study, "summary")
