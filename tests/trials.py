"""Agents with a known chance of passing each item."""

import numpy as np
import pandas as pd
from scipy import special


def trials_of(chances, trials, rng, costs=None, task="errands"):
    """A row for each trial. `chances` has each model's chance on each item."""
    parts = []
    for model, chance in chances.items():
        passed = rng.random((len(chance), trials)) < np.asarray(chance)[:, None]
        item, repeat = np.indices(passed.shape).reshape(2, -1)
        own = {"model": model, "task": task, "item": item, "repeat": repeat, "score": passed.ravel() * 1.0}
        spent = {"cost": costs[model] * rng.uniform(0.5, 1.5, passed.size)} if costs else {}
        parts.append(pd.DataFrame(own | spent))
    return pd.concat(parts, ignore_index=True)


def chances_of(skills, items, rng, spread=1.0, own=0.5):
    """Items share a difficulty, and each suits each model by chance."""
    ease = rng.normal(0, spread, items)
    return {model: special.expit(skill + ease + rng.normal(0, own, items)) for model, skill in skills.items()}
