"""A HELM scenario's main metric and split, and each metric's direction. Only HELM's schemas define them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from evalbook import metrics
from evalbook.readers.harness_facts import facts
from evalbook.readers.measures import is_spread
from evalbook.readers.source import Source, naming
from evalbook.tabular.file import parse_json


class Headline(NamedTuple):
    metric: str | None
    split: str = "test"
    benchmark: str = ""


@cache
def _listed(key: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, facts("helm")[key].split())))


@cache
def _shipped() -> dict[str, list[Headline]]:
    """The headlines that HELM's own schemas give each run group. A few groups differ between its leaderboards."""
    found: dict[str, list[Headline]] = {}
    for key, groups in facts("helm")["main"].items():
        metric, _, split = key.partition(" ")
        for group in groups.split():
            found.setdefault(group, []).append(Headline(metric, split or "test", group))
    return found


def _known(group: str) -> list[Headline]:
    """A group's headlines, else those of the group that it is a subject of: `mmlu_anatomy` is in `mmlu`."""
    while group and group not in _shipped():
        group = group.rpartition("_")[0]
    return _shipped().get(group, [])


def is_score(metric: str, method: str) -> bool:
    if _listed("of_the_corpus").match(metric):  # elsewhere these are of the model's own answer
        return method == "language_modeling"
    return not (_listed("bookkeeping").match(metric) or is_spread(metric))


@dataclass(frozen=True)
class Schema:
    """What a `schema.json` says. HELM's own schemas answer for whatever it leaves out."""

    headlines: dict[str, Headline] = field(default_factory=dict)
    directions: dict[str, bool] = field(default_factory=dict)

    def lower(self, metric: str) -> bool | None:
        if metric in self.directions:
            return self.directions[metric]
        if (lower := bool(_listed("lower").match(metric))) or _listed("higher").match(metric):
            return lower
        return known.lower if (known := metrics.find(metric)) else None

    def headline(self, groups: Sequence[str], scored: Collection[str], method: str) -> Headline:
        """Of the first of a run's groups whose main metric it has; else the usual one for its metrics."""
        shipped = next((each for group in groups for each in _known(group) if each.metric in scored), None)
        for own in filter(None, map(self.headlines.get, groups)):
            if own.metric in scored:
                return own._replace(benchmark=shipped.benchmark if shipped else "")
        usual = [
            *(["exact_match"] if method.startswith("multiple_choice") else []),
            *facts("helm")["usual"].split(),
        ]
        return shipped or Headline(next((metric for metric in usual if metric in scored), None))


@lru_cache(maxsize=8)
def _parsed(path: Path, changed: int) -> Schema:
    """Every run of a suite asks for the same file."""
    schema = parse_json(path.read_bytes())
    found = Schema()
    for group in schema.get("run_groups") or ():
        if "main_name" in (given := group.get("environment") or {}):
            found.headlines[group["name"]] = Headline(given["main_name"], given.get("main_split", "test"))
    for metric in schema.get("metrics") or ():
        if metric.get("lower_is_better") is not None:
            found.directions[metric["name"]] = metric["lower_is_better"]
    return found


def beside(run_spec: Source) -> Schema:
    """The schema that `helm-summarize` wrote for a run's suite, or else for the last release."""
    suite = run_spec.path.absolute().parent.parent
    releases = sorted(suite.parent.parent.glob("releases/*/schema.json")) if suite.parent.name == "runs" else []
    for path in (suite / "schema.json", *releases[-1:]):
        if path.is_file():
            with naming(run_spec.beside(path), "HELM"):
                return _parsed(path, path.stat().st_mtime_ns)
    return Schema()
