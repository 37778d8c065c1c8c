"""Wholes and parts: how tasks weigh in a mean over them. A whole is a group of tasks, or a task on its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evalbook.inference.intervals import Moments, moments, residuals
from evalbook.inference.task import Task


@dataclass(frozen=True, eq=False)
class Wholes:
    """A panel's wholes. The methods take arrays whose last axis is its tasks, with NaN for 'not scored'."""

    names: pd.Index
    of_task: np.ndarray  # each task's whole
    weights: np.ndarray  # of the wholes, with a mean of 1

    @property
    def grouped(self) -> bool:
        return len(self.names) < len(self.of_task)

    @cached_property
    def even(self) -> bool:
        """Whether the wholes weigh alike."""
        return bool((self.weights == 1).all())

    @property
    def plain(self) -> bool:
        """Whether every task is on its own, and weighs as the others do."""
        return self.even and not self.grouped

    @property
    def by_name(self) -> dict[str, float]:
        """Each whole's weight."""
        return dict(zip(self.names, self.weights, strict=True))

    @cached_property
    def task_weights(self) -> np.ndarray:
        """Each task's weight where none is missing."""
        return (self.weights / np.bincount(self.of_task, minlength=len(self.names)))[self.of_task]

    def _sums(self, values: np.ndarray) -> np.ndarray:
        order = np.argsort(self.of_task, kind="stable")
        starts = np.flatnonzero(np.diff(self.of_task[order], prepend=-1))
        return np.add.reduceat(values[..., order], starts, axis=-1, dtype=float)

    def weights_among(self, present: np.ndarray) -> np.ndarray:
        """Each task's weight when a whole's is shared by those of its tasks that are present."""
        if not self.grouped:
            return present * self.weights
        return present * (self.weights / self._sums(present).clip(1))[..., self.of_task]

    def count(self, present: np.ndarray) -> np.ndarray:
        """How many wholes are present, where half of a group's tasks are half a whole."""
        if not self.grouped:
            return present.sum(-1)
        return (self._sums(present) / np.bincount(self.of_task)).sum(-1).round(9)

    @np.errstate(invalid="ignore")
    def means(self, values: np.ndarray) -> np.ndarray:
        """Each whole's mean, in place of its tasks."""
        if not self.grouped:
            return values
        present = ~np.isnan(values)
        return self._sums(np.where(present, values, 0)) / self._sums(present)

    @np.errstate(invalid="ignore")
    def mean(self, values: np.ndarray) -> np.ndarray:
        """The weighted mean of the wholes that are present."""
        means = self.means(values)
        return np.nansum(means * self.weights, axis=-1) / (~np.isnan(means) * self.weights).sum(-1)

    @np.errstate(invalid="ignore", divide="ignore")
    def _effective(self, means: np.ndarray) -> np.ndarray:
        """How many wholes of equal weight would give as certain a mean (Kish)."""
        weights = ~np.isnan(means) * self.weights
        return np.nan_to_num(weights.sum(-1) ** 2 / (weights**2).sum(-1))

    @np.errstate(invalid="ignore", divide="ignore")
    def moments(self, values: np.ndarray) -> Moments:
        """The moments of the weighted mean, with each whole as one unit of noise."""
        sums = moments(means := self.means(values))
        if self.even:
            return sums
        # The spread is unweighted: a heavy whole pulls the mean to itself, and would hide its own deviation.
        n, mean = self._effective(means), self.mean(values)
        variance = sums.spread(sums.total / sums.n) / np.maximum(sums.n - 1, 1)
        return Moments(n, n, n, n * mean, n * mean, n * mean**2 + (n - 1) * variance)

    @np.errstate(invalid="ignore")
    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Each whole's part in the error of the weighted mean. Their squares sum to its variance."""
        errors = residuals(means := self.means(values))
        if self.even:
            return errors
        return errors * np.sqrt(np.nan_to_num((~np.isnan(means)).sum(-1) / self._effective(means)))[..., None]


def wholes_of(tasks: Sequence[Task]) -> Wholes:
    """The wholes that these tasks make. A group that holds them all is the benchmark itself, and so no whole."""
    of_task, names = pd.factorize(pd.Index([task.group or task.name for task in tasks]))
    if len(names) <= 1:
        return Wholes(pd.Index([task.name for task in tasks]), np.arange(len(tasks)), np.ones(len(tasks)))
    weights = np.ones(len(names))
    weights[of_task] = [task.weight for task in tasks]
    return Wholes(names, of_task, weights / weights.mean() if np.ptp(weights) else np.ones(len(names)))
