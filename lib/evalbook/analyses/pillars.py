"""What a pillar's module provides, and the checks that follow from it without a notebook.

- `__all__`: plain functions of a study, for its notebook. They return frames, or conditions.
- `PROPERTIES`, if some of those are read without brackets.
- `conditions(study)`: all that its shipped notebook tests, in the notebook's order. The study has a claim.
- `SUPPLY`: what would test the pillar, where there are no conditions.
- `jobs(study)`, if it runs models: the runner does these first, on all cores.
- `prepare(study)`, if it has other heavy work to cache, or settings to refuse, before the notebook starts.
"""

import importlib
import json
import re
from pathlib import Path
from types import ModuleType

from evalbook.checks import Check, Condition, judge, listed, not_tested
from evalbook.study import SHIPPED, Job, Study

ALONE = "There is only one model. Add a rival to test a claim."
_CHANGES = re.compile(
    r"^study\.(claim|scores|rows|spec)\b(\S*\[.*\])? *=[^=]|^study *=.*load_study\(\s*study_path[^)]*\b(?!out\b)\w+ *=",
    re.MULTILINE,
)


def module(name: str) -> ModuleType:
    return importlib.import_module(f"evalbook.analyses.of_{name}")


def jobs(study: Study, name: str) -> list[Job]:
    return module(name).jobs(study) if hasattr(module(name), "jobs") else []


def prepare(study: Study, name: str) -> None:
    if hasattr(module(name), "prepare"):
        module(name).prepare(study)


def untested(study: Study, name: str) -> Check:
    """What stands for a pillar that has nothing to list."""
    return not_tested(name, module(name).SUPPLY if study.claim else ALONE)


def shipped(study: Study, name: str) -> list[Condition]:
    """The conditions that the pillar's shipped notebook tests."""
    return module(name).conditions(study) if study.claim else []


def shipped_checks(study: Study, name: str) -> list[Check]:
    """The pillar's checks, as the verdict lists them."""
    return listed(judge(study.claim, shipped(study, name))) or [untested(study, name)]


def _code(path: Path) -> list[str]:
    try:
        cells = json.loads(path.read_bytes())["cells"]
        return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def is_scratch(path: Path) -> bool:
    """Whether it has a name that Jupyter, a file manager or a run gives to a new notebook or a copy."""
    return bool(re.search(r"^untitled[-\d]*$|[- _]copy ?\d*$| \((\d+|copy)\)$|\.edited-\d+$", path.stem, re.I))


def _notebooks(study: Study) -> list[Path]:
    return [path for path in sorted(study.folder.glob("notebooks/*.ipynb")) if not is_scratch(path)]


def notebooks_that_change(study: Study, other_than: str) -> list[str]:
    """The study's notebooks whose code plainly changes it."""
    return [p.name for p in _notebooks(study) if p.stem != other_than and any(map(_CHANGES.search, _code(p)))]


def notebooks_with_own_checks(study: Study) -> list[str]:
    """The study's notebooks that hand over checks, and whose code is not a shipped notebook's."""
    return [
        path.name
        for path in _notebooks(study)
        if any(call in cell for cell in _code(path) for call in ("record(", ".test("))
        and _code(path)[1:] != _code(SHIPPED / path.name)[1:]  # the first cell has the parameters
    ]
