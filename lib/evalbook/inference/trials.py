"""What repeated trials of an item say about `k` tries of it."""

import numpy as np
from numpy.typing import ArrayLike


def all_pass(trials: ArrayLike, passed: ArrayLike, k: int) -> np.ndarray:
    """pass^k: the chance that `k` tries all pass, without bias. NaN for an item with fewer than `k` trials."""
    trials, passed = np.broadcast_arrays(np.asarray(trials, float), np.asarray(passed, float))
    chance = np.ones(trials.shape)
    for drawn in range(k):  # C(passed, k) / C(trials, k), as a product that cannot overflow
        chance *= np.maximum(passed - drawn, 0) / np.maximum(trials - drawn, 1)
    return np.where(trials >= k, chance, np.nan)


def pass_at(trials: ArrayLike, passed: ArrayLike, k: int) -> np.ndarray:
    """pass@k: the chance that any of `k` tries passes (Chen et al., 2021). NaN as for `all_pass`."""
    return 1 - all_pass(trials, np.subtract(trials, passed), k)
