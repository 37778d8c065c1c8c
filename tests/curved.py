"""Scores along curves whose truth is known."""

import numpy as np
import pandas as pd


def runs(curves, items=600, seed=0, resource="train_size", name="{curve}", **columns):
    """Right-or-wrong scores. `curves` gives each curve's {size: error rate}; the same items are hard for all."""
    rng, frames = np.random.default_rng(seed), []
    hardness = rng.random(items)
    for curve, errors in curves.items():
        for size, error in errors.items():
            luck = np.where(rng.random(items) < 0.7, hardness, rng.random(items))
            model = name.format(curve=curve, size=size)
            row = {"model": model, resource: size, "item": np.arange(items), "score": (luck > error) * 1}
            frames.append(pd.DataFrame(row | columns))
    return pd.concat(frames, ignore_index=True)


def power(sizes, at_100, slope):
    return {size: at_100 * (size / 100) ** slope for size in sizes}


def means(curves, **columns):
    """One score a run, from each curve's {size: error rate}."""
    rows = [(name, size, 1 - error) for name, errors in curves.items() for size, error in errors.items()]
    return pd.DataFrame(rows, columns=["model", "train_size", "score"]).assign(**columns)
