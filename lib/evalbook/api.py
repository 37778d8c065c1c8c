"""The study that users hold: the evidence, with the layers above it one attribute away."""

from pathlib import Path
from typing import Any

from evalbook.analyses import overview
from evalbook.sections.front import Front
from evalbook.sections.kernel import kernel
from evalbook.study import loading, study


class Study(study.Study):
    """A claim, its evidence and its verdict."""

    @property
    def verdict(self) -> Front:
        """The verdict by the shipped checks, without a notebook or a figure. `to_dict()` is `verdict.json`."""
        return overview.shipped_verdict(self)


def load_study(
    study_path: str | Path = loading.STUDY_FILE, out: str | Path | None = None, **settings: Any
) -> Study:
    """Open a study. In a notebook, its sections export their tables and figures to `out`, if that is given.

    `settings` are keys of the study file, and override it.
    """
    found = Study.__new__(Study)
    vars(found).update(vars(loading.load_study(study_path, out, **settings)))
    kernel().load(found)
    return found
