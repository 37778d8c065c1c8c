"""The scale on which a metric follows a power law: a positive error that falls as the model gets better."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evalbook.inference import Task

ERROR, LOSS, PERPLEXITY, OPEN = "error", "loss", "log perplexity", "score"


@dataclass(frozen=True)
class Scale:
    """Turns scores into errors and back."""

    kind: str
    sign: float
    top: float
    """The ceiling of a share; for an open scale, the best score seen."""
    least: float = 0.0
    """What an error of 0 counts as; for an open scale, the range of the scores."""
    chance: float | None = None
    """The error of guessing."""

    def error(self, score: ArrayLike) -> np.ndarray:
        score = np.asarray(score, float)
        if self.kind == OPEN:
            return np.exp(self.sign * (self.top - score) / self.least)
        error = np.log(score) if self.kind == PERPLEXITY else self.top - score if self.sign > 0 else score
        return np.maximum(error, self.least)

    def score(self, error: ArrayLike) -> np.ndarray:
        error = np.asarray(error, float)
        if self.kind == OPEN:
            return self.top - self.sign * self.least * np.log(error)
        if self.kind == PERPLEXITY:
            return np.exp(np.minimum(error, 700))
        error = np.fmin(error, self.top)
        return self.top - error if self.sign > 0 else error

    def log_error(self, score: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """What slopes are measured on, and its derivative by the score. An open scale keeps its own unit."""
        score = np.asarray(score, float)
        if self.kind == OPEN:
            return -self.sign * score, np.full(score.shape, -self.sign)
        error = self.error(score)
        return np.log(error), -self.sign / error / (score if self.kind == PERPLEXITY else 1)


def scale_of(task: Task, scores: np.ndarray, items: float, chance: float | None = None) -> Scale:
    """The scale for these scores of a task's metric, each from about so many items (NaN if unknown)."""
    bounded = np.isfinite(task.ceiling) and scores.min() >= 0 and scores.max() <= task.ceiling
    if task.sign < 0 and task.known and task.known.geometric and scores.min() > 1:
        return Scale(PERPLEXITY, -1, np.nan, 1e-12)
    if not bounded and (task.sign > 0 or scores.min() < 0):
        best = float(task.sign * (task.sign * scores).max())
        return Scale(OPEN, task.sign, best, float(np.ptp(scores)) or 1.0)
    errors = task.ceiling - scores if task.sign > 0 else scores
    # No mistakes in n items shows only that the error is under about 1/n.
    least = min(errors[errors > 0].min(initial=1.0) / 2, np.nan_to_num(task.ceiling / 2 / items, nan=np.inf))
    guessing = None if chance is None else task.ceiling - chance if task.sign > 0 else chance
    return Scale(ERROR if bounded else LOSS, task.sign, task.ceiling if bounded else np.nan, least, guessing)
