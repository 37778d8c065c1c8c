"""The study file's `read` block."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from evalbook.errors import Choice, unknown
from evalbook.metrics.own import MetricName
from evalbook.tabular.file import FileOptions

SIZES = ("train_size", "params", "tokens", "flops", "seconds", "cost")
ROLES = (
    *("model", "task", "metric", "item", "score", "n", "stderr", "repeat", "seed", "fold", "cluster"),
    *("variant", "severity", *SIZES, "step", "date", "target", "prediction", "weight", "text"),
    *(
        "changed",
        "version",
        "family",
        "seed_sd",
        "seed_count",
        "plus_minus",
        "time",
        "task_group",
        "probability",
        "computed_as",
    ),
    *("truncated", "unparsed", "lower_is_better", "main", "model_a", "model_b", "winner", "judge"),
)
FIELDS = ("model", "task", "seed", "variant", "severity", *SIZES, "step", "date", "family")


class ReadOptions(FileOptions):
    """Settings for what a results file leaves ambiguous."""

    columns: dict[str, list[str]] = Field(default_factory=dict)
    """The file's name for each column of the scores table, such as `{score: pass1}`. Several names are joined
    into one label, or are several metrics."""
    ignore: list[str] = Field(default_factory=list)
    """Columns of a table to leave out; `*` stands for any text."""
    tasks: list[str] = Field(default_factory=list)
    """The columns of a wide table that are tasks; `*` stands for any text. By default, those of numbers."""
    models_in: Literal["rows", "columns"] | None = None
    """Where a wide table has its models; by default its headings tell."""
    decimal: Literal["point", "comma"] | None = None
    """Settles whether 1,234 is above a thousand (point) or below two (comma)."""
    dates: Literal["day_first", "month_first"] | None = None
    """Settles whether 01/02/2024 is in February or January."""
    missing: list[str] = Field(default_factory=list)
    """More words that mean 'no score'."""
    unscored: Literal["missing", "wrong"] = "missing"
    """What an item without a score is, such as a trial that errored: left out, or a failure."""
    plus_minus: Literal["stderr", "sd", "ci95"] | None = None
    """What follows ±: a standard error, a standard deviation over `runs`, or half of a 95% interval."""
    runs: int | None = Field(default=None, ge=2, le=1000)
    """How many runs a standard deviation was taken over."""
    fractions: Literal["to_percent", "as_written"] | None = None
    """What to do with scores from 0 to 1 that stand beside percentages."""
    markers: Literal["missing", "scores"] | None = None
    """What a number such as −1 is, where no other score is below 0."""
    repeated_rows: Literal["runs", "last", "models"] | None = None
    """What rows are that no column tells apart: runs, corrections of which the last counts, or separate models."""
    unnamed_rows: Literal["above", "skip"] | None = None
    """What to do with a row that has scores and no model: give it the model above, or leave it out."""
    slashed: Literal["first", "last"] | None = None
    """Which number of a cell like 85.3/71.2 is the score, where the heading does not name both."""
    pair_by: Literal["content", "id"] = "content"
    """How to pair items whose ids are positions, where the same id holds different questions."""
    names: list[str] = Field(default_factory=list)
    """Templates that turn a model's name into columns, such as `{model}-{params}`; `*` stands for any text."""
    models: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Columns for models by name, such as `{llama-7b: {model: llama, params: 7B}}`."""
    tokens_per_step: float | None = Field(default=None, gt=0)
    """Turns training steps into `tokens`."""

    @field_validator("columns", mode="before")
    @classmethod
    def _known_roles(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for role in given:
            if role not in ROLES:
                raise unknown("column of the scores table", role, ROLES)
        return {role: names if isinstance(names, list) else [names] for role, names in given.items()}

    @model_validator(mode="after")
    def _consistent(self) -> "ReadOptions":
        templates = [re.findall(r"\{(.*?)\}", template) for template in self.names]
        for fields in [*templates, *self.models.values()]:
            for name in fields:
                if name not in FIELDS:
                    raise unknown("field", name, FIELDS)
            if not fields or len(set(fields)) < len(fields):
                raise ValueError("each of `names` and `models` needs fields such as {params}, each once")
        if self.plus_minus == "sd" and self.runs is None:
            raise ValueError("`plus_minus: sd` needs `runs`, the number of runs behind each deviation")
        return self


class Settings(ReadOptions):
    """All that decides how results are understood: the `read` block, and the study's word on their metrics."""

    metric: list[MetricName] = Field(default_factory=list)
    lower_is_better: list[str] = Field(default_factory=list)
    higher_is_better: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, options: ReadOptions, **more: Any) -> "Settings":
        return cls.model_construct(**dict(options) | more)

    def answered(self, choice: Choice) -> "Settings":
        return self.model_copy(update=self.extended(choice))

    def extended(self, choice: Choice) -> Choice:
        """An answer with what these settings already hold under its keys, so that it can replace them."""
        whole = {}
        for key, value in choice.items():
            held = getattr(self, key)
            adds = isinstance(value, list) and key != "tasks"
            whole[key] = (
                held | value if isinstance(value, dict) else [*dict.fromkeys(held + value)] if adds else value
            )
        return whole
