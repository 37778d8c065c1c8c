"""A study: a claim, and the scores that bear on it."""

from evalbook.study.loading import SHIPPED, load_study
from evalbook.study.runs import Job
from evalbook.study.study import Study, once

__all__ = ["SHIPPED", "Job", "Study", "load_study", "once"]
