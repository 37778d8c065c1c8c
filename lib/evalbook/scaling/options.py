"""The study file's `scaling` block."""

from datetime import date
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from evalbook.options import Names, Options


class ScalingOptions(Options):
    """Settings of the scaling pillar."""

    resource: Literal["train_size", "params", "tokens", "flops", "seconds", "cost"] | None = None
    """What the curves run along; by default the first of these that gives a curve."""
    families: dict[str, Names] = Field(default_factory=dict)
    """Models that are sizes of one method, as names or patterns like 'pythia-*'. By default a `family` column,
    else models whose names differ only by a size."""
    budgets: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Each model's amount of `resource`, where the results do not give it."""
    chance: NonNegativeFloat | dict[str, NonNegativeFloat] | None = None
    """Another spelling of the study's `chance`, in the metric's unit."""
    released: dict[str, date] = Field(default_factory=dict)
    """Another spelling of the study's `released`."""
    target: float | None = None
    """A score for which to find the budget that each method needs."""
    max_budgets: int = Field(default=24, ge=2, le=500)
    """The most budgets to check. Past it they are thinned evenly on a log scale."""
    sizes: list[PositiveInt] = Field(default_factory=list)
    """Training sizes for the models that evalbook trains; by default up to eight powers of two."""
    draws: int | None = Field(default=None, ge=1, le=100)
    """How many independent sets of nested subsets to train on; by default 5, and up to 20 under 128 examples."""
