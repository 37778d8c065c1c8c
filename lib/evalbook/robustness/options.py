"""The study file's `robustness` block."""

from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from evalbook.options import Options

Share = Annotated[float, Field(ge=0, le=1)]


class AttackOptions(Options):
    """The budget of the black-box attack."""

    items: int = Field(default=50, ge=0)
    """How many test items to attack on each of the claim's tasks; 0 turns the attack off."""
    queries: int = Field(default=60, ge=1, le=10_000)
    """The most inputs that a model is shown for one item."""
    edits: int = Field(default=3, ge=1, le=100)
    """The most edits to one item."""


class Behaviour(Options):
    """A behavioural test, as in CheckList. Its cases come from `templates`, a file, or else the test set."""

    name: str = ""
    """With `cases`, the test to take from the file; without a name, all that no other entry names."""
    type: Literal["minimum", "invariance", "directional"] | None = None
    """By default `minimum` with `expect`, `directional` with `never`, else `invariance`."""
    capability: str = ""
    """What it tests, such as negation. Failure rates are summed by it."""
    task: str | None = None
    """The task whose models are tested; by default the claim's first task with text."""
    templates: list[str] = Field(default_factory=list)
    """Texts with {slots}, which are filled from `words`. {thing2} is another word from the list `thing`."""
    cases: str | None = None
    """A JSON Lines file whose rows have `test`, `type`, `capability`, `texts` and `accepted_labels`."""
    labels: dict[str, str] = Field(default_factory=dict)
    """The task's label for each of the file's labels, where they differ."""
    expect: list[str] = Field(default_factory=list)
    """The labels that pass a minimum-functionality test."""
    edited: list[str] = Field(default_factory=list)
    """Templates of the changed texts, with the same slots; {text} is the original."""
    vary: str | None = None
    """A slot whose other words give the changed texts."""
    perturbation: str | None = None
    """A perturbation that gives the changed text."""
    severity: Share = 0.3
    """Of `perturbation`."""
    never: Literal["up", "down"] | None = None
    """The way in which the probability must not move in a directional test."""
    label: str | None = None
    """Whose probability that is; by default the label predicted for the original."""
    unless: list[str] = Field(default_factory=list)
    """Leave out cases whose original is given one of these labels."""
    tolerance: Share = 0.1
    """A probability may move this far."""
    limit: int = Field(default=200, ge=1, le=100_000)
    """The most cases to make from templates or from the test set."""

    @property
    def kind(self) -> str:
        return self.type or ("minimum" if self.expect else "directional" if self.never else "invariance")

    @model_validator(mode="after")
    def _complete(self) -> "Behaviour":
        changes = bool(self.edited or self.vary or self.perturbation)
        if self.cases is not None:
            if self.templates or changes:
                raise ValueError("`cases` cannot go with `templates`, `edited`, `vary` or `perturbation`")
        elif not self.name:
            raise ValueError("a test needs a `name`")
        elif self.kind == "minimum" and (changes or not (self.templates and self.expect)):
            raise ValueError(
                "a minimum-functionality test needs `templates` and `expect`, and no changed texts"
            )
        elif self.kind != "minimum" and not changes:
            raise ValueError("give `expect`, or the changed texts by `edited`, `vary` or `perturbation`")
        elif self.kind == "directional" and not self.never:
            raise ValueError("a directional test needs `never: up` or `never: down`")
        return self


class RobustnessOptions(Options):
    """Settings of the robustness pillar."""

    perturbations: list[str] = Field(default_factory=list)
    """Names, or 'file.py:function'. Each is used on the tasks that it suits; by default a set for each kind."""
    severities: list[Share] = Field(default_factory=lambda: [0.1, 0.3, 0.6], min_length=1, max_length=50)
    """From 0, which changes nothing, to 1."""
    chance: Share | dict[str, Share] | None = None
    """Another spelling of the study's `chance`."""
    baseline: str | None = None
    """The model that corruption errors are relative to; by default the claim's best rival."""
    groups: list[str] = Field(default_factory=list)
    """The attributes to slice by; by default all that describe the item and have few values."""
    words: dict[str, list[str]] = Field(default_factory=dict)
    """Word lists for the slots of the tests' templates."""
    tests: list[Behaviour] = Field(default_factory=list)
    """Behavioural tests."""
    attack: AttackOptions | None = None
    """By default only models from `import` are attacked; with this block, all are."""

    @field_validator("severities")
    @classmethod
    def _in_order(cls, given: list[float]) -> list[float]:
        if not any(given):
            raise ValueError("severity 0 changes nothing; add one above it")
        return sorted(set(given) - {0.0})
