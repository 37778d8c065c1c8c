"""Kendall's tau-b: how far two rankings put pairs of models in the same order."""

import numpy as np

BLOCK = 200_000  # comparisons held at once


@np.errstate(invalid="ignore")
def kendall_matrix(ranks: np.ndarray) -> np.ndarray:
    """Tau-b between every two columns, on the rows that both have; NaN where one of them is all ties."""
    columns = np.ascontiguousarray(ranks.T, np.float32)
    size, known = len(columns), ~np.isnan(columns)
    same, untied = np.zeros((2, size, size))
    step = max(1, BLOCK // max(columns.size, 1))
    for start in range(0, len(ranks), step):
        some, others = columns[:, start : start + step, None], columns[:, None]
        signs = (
            ((some > others).view(np.int8) - (some < others).view(np.int8)).reshape(size, -1).astype(np.float32)
        )
        same += signs @ signs.T
        if not known.all():
            both = known[:, start : start + step, None] & known[:, None]
            untied += np.abs(signs) @ both.reshape(size, -1).T.astype(np.float32)
    if known.all():
        untied += np.diag(same)[:, None]
    return same / np.sqrt(untied * untied.T)


def kendall(first: np.ndarray, second: np.ndarray) -> float:
    """Tau-b between two rankings of the same models."""
    return float(kendall_matrix(np.column_stack([first, second]))[0, 1])
