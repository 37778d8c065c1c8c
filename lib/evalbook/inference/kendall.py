"""Kendall's tau-b: how far two rankings put pairs of models in the same order."""

import numpy as np

BLOCK = 1_000_000  # comparisons held at once


@np.errstate(invalid="ignore")
def kendall_matrix(ranks: np.ndarray) -> np.ndarray:
    """Tau-b between every two columns, on the rows that both have; NaN where one of them is all ties."""
    ranks, size = np.asarray(ranks, np.float32), ranks.shape[1]
    same, untied = np.zeros((2, size, size))
    step = max(1, BLOCK // max(ranks.size, 1))
    for start in range(0, len(ranks), step):
        signs = np.sign(ranks[start : start + step, None] - ranks).reshape(-1, size)
        known = ~np.isnan(signs)
        signs[~known] = 0
        same += signs.T @ signs
        untied += np.abs(signs).T @ known.astype(np.float32)
    return same / np.sqrt(untied * untied.T)


def kendall(first: np.ndarray, second: np.ndarray) -> float:
    """Tau-b between two rankings of the same models."""
    return float(kendall_matrix(np.column_stack([first, second]))[0, 1])
