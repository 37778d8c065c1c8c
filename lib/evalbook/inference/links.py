"""Tasks that ask the same questions, such as one test set in several languages, and so share their noise."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

BEYOND_CHANCE = 3.5  # standard errors; ids that are only positions coincide on most benchmarks


def linked_covariances(
    errors: Sequence[tuple[pd.Index, np.ndarray]], weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The covariance of the models' weighted totals, with equal labels as one unit across tasks, and with tasks apart.

    Each task gives its labels and its models × labels errors. None where equal labels do not move together.
    """
    places, labels = pd.factorize(errors[0][0].append([each for each, _ in errors[1:]]))
    if len(labels) == len(places):
        return None
    difficulty = np.concatenate([each.mean(0) for _, each in errors])
    total, squares, fourths = (np.bincount(places, difficulty**power) for power in (1, 2, 4))
    if (total**2 - squares).sum() <= BEYOND_CHANCE * np.sqrt(2 * np.abs(squares**2 - fourths).sum()):
        return None
    errors = [(own, each * weight) for (own, each), weight in zip(errors, weights, strict=True)]
    joint = np.zeros((len(errors[0][1]), len(labels)))
    for own, each in errors:
        joint[:, labels.get_indexer(own)] += each
    apart = np.hstack([each for _, each in errors])
    return joint @ joint.T, apart @ apart.T
