"""An invented input of each kind, to show what a perturbation does without quoting a test item."""

from typing import Any

import numpy as np
import pandas as pd

from evalbook.prompts import Prompt
from evalbook.robustness.perturbations import PERTURBATIONS, changed, perturb

_TEXT = "Mary says she does not like the soup in Paris."
_PROMPT = Prompt("Which is a fruit?", ("pear", "leek", "rice"), ("A", "B", "C"))
_ROWS = pd.DataFrame({"height": np.linspace(1.58, 1.93, 12), "weight": np.linspace(54.2, 90.1, 12)})
_LETTER = np.pad(np.kron([[1, 1, 1], [1, 0, 0], [1, 1, 0], [1, 0, 0]], np.ones((5, 5))), ((3, 5), (7, 6)))


def made_up(kind: str, name: str, severity: float) -> tuple[Any, Any]:
    """A batch of one input, before and after a perturbation for that `kind` of task."""
    if name in PERTURBATIONS["text"]:
        old: Any = np.array([_TEXT], object)
    else:
        old = {"prompt": np.array([_PROMPT], object), "table": _ROWS[2:3], "image": _LETTER[None]}[kind]
    for seed in range(50):  # one draw may leave so short an input as it is
        new = perturb(old, name, severity, seed, _ROWS if old.ndim == 2 else None)
        if changed(old, new).all():
            break
    return old, new
