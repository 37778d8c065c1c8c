"""A study: a claim, and the scores that bear on it."""

from evalbook.study.loading import SHIPPED
from evalbook.study.runs import Job
from evalbook.study.study import Study, once

__all__ = ["SHIPPED", "Job", "Study", "once"]
