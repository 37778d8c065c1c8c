"""The rule that turns checks into one verdict."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalbook import text
from evalbook.checks import FAILS, HOLDS, INCONCLUSIVE, NOT_TESTED, PILLARS, Check, Claim, pillar_status
from evalbook.errors import InputError

FORMAT = 1
ERROR = "error"


@dataclass(frozen=True)
class Verdict:
    """A claim's headline check, each pillar's checks, and what they add up to."""

    claim: Claim | None
    """Against every rival, including those that the leader of an unstated claim is not separable from."""
    headline: Check
    checks: Mapping[str, Sequence[Check]]
    beaten: tuple[str, ...] = ()
    """The rivals that the leader is ahead of by the joint rank bounds."""
    errors: Mapping[str, str] = field(default_factory=dict)
    """What went wrong, by the name of the notebook."""
    caveats: tuple[str, ...] = ()
    clear: int = 0
    """How many rivals the leader is ahead of when each is taken alone."""

    def status(self, pillar: str) -> str:
        return ERROR if pillar in self.errors else pillar_status(self.checks.get(pillar, ()))

    def failures(self, pillar: str) -> list[Check]:
        """A pillar's failed checks, worst first."""
        failed = [check for check in self.checks.get(pillar, ()) if check.status == FAILS]
        return sorted(failed, key=lambda check: round(check.gap or 0, 9))

    @property
    def name(self) -> str | None:
        """supported, qualified, unsupported, refuted, no clear leader or incomplete; None for one model."""
        if self.errors:
            return "incomplete"
        if self.claim is None:
            return None
        if self.headline.status == HOLDS:
            return "qualified" if any(map(self.failures, PILLARS)) else "supported"
        if not self.claim.stated:
            return "no clear leader"
        return "refuted" if self.headline.status == FAILS else "unsupported"

    @property
    def title(self) -> str:
        """The verdict as it is printed: `supported` always comes with its reach."""
        if self.name == "supported":
            tested = sum(self.status(pillar) != NOT_TESTED for pillar in PILLARS)
            return f"supported ({tested} of {len(PILLARS)} pillars tested)"
        return self.name or "no verdict"

    @property
    def sentence(self) -> str:
        if self.errors:
            names = f"{text.listing(self.errors)} notebook{'s' * (len(self.errors) > 1)}"
            return f"No verdict can be given: the {names} gave no answer."
        if self.claim is None or self.name in ("unsupported", "refuted"):
            return self.headline.sentence
        model, rivals = self.claim.model, self.claim.over
        if self.name == "no clear leader":
            close = [rival for rival in rivals if rival not in self.beaten]
            if self.headline.status == NOT_TESTED or not close:
                return self.headline.sentence
            if self.clear and not self.beaten:
                return (
                    f"{model} tops the table. Taken one at a time, {self.clear:,} of its {len(rivals):,} leads are "
                    "beyond noise; corrected for every pair of models, none is."
                )
            ahead = f"ahead of {len(self.beaten)} of {len(rivals)} beyond noise, and " if self.beaten else ""
            return f"{model} tops the table. It is {ahead}not separable from {text.listing(close)}."
        standing = "no further behind" if self.claim.margin < 0 else "ahead of"
        allowed = " than the claim allows" * (self.claim.margin < 0)
        ahead = f"{model} is {standing} {text.listing(rivals)}{allowed} on the headline scores"
        if self.name == "supported":
            unsettled = sum(check.status == INCONCLUSIVE for each in self.checks.values() for check in each)
            rest = f" ({text.count(unsettled, 'check')} inconclusive)" if unsettled else ""
            return f"{ahead}, and no check fails{rest}."
        worst = [self.failures(pillar)[0] for pillar in PILLARS if self.failures(pillar)]
        briefs = ", and ".join(check.brief or f"not in the check '{check.name}'" for check in worst)
        more = sum(len(self.failures(pillar)) for pillar in PILLARS) - len(worst)
        return f"{ahead}, but {briefs}" + (f" (and {text.count(more, 'more failed check')})." if more else ".")

    def to_dict(self) -> dict[str, Any]:
        """The content of `verdict.json`."""
        claim = self.claim
        return {
            "format": FORMAT,
            "claim": {
                "model": claim and claim.model,
                "over": list(claim.over) if claim else [],
                "margin": claim.margin if claim else 0.0,
                "tasks": list(claim.tasks) if claim else [],
                "stated": bool(claim and claim.stated),
            },
            "verdict": self.name,
            "sentence": self.sentence,
            "caveats": list(self.caveats),
            "headline": self.headline.to_json(),
            "pillars": {
                pillar: {
                    "status": self.status(pillar),
                    "checks": [check.to_json() for check in self.checks.get(pillar, ())],
                }
                for pillar in PILLARS
            },
            "errors": dict(self.errors),
        }

    def to_json(self) -> str:
        """The text of `verdict.json`."""
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def outcomes(content: str | bytes) -> dict[str, object]:
    """What the text of a `verdict.json` concludes: the claim, the verdict and every status, without the numbers."""
    stored = json.loads(content)
    if stored["format"] != FORMAT:
        raise ValueError(f"it has format {stored['format']}, and this evalbook reads format {FORMAT}")
    claim = stored["claim"]
    found = {"the verdict": stored["verdict"], "the claimed model": claim["model"]}
    found |= {"the rivals": text.listing(sorted(claim["over"]), len(claim["over"]))}
    found |= {"the margin": claim["margin"], "the claim's tasks": ", ".join(sorted(claim["tasks"])) or "all"}
    found["the headline"] = stored["headline"]["status"]
    for name, pillar in stored["pillars"].items():
        found[name] = pillar["status"]
        found |= {f"{name} check '{check['name']}'": check["status"] for check in pillar["checks"]}
    return found


def stored_outcomes(path: Path) -> dict[str, object]:
    """The outcomes of a stored verdict."""
    try:
        return outcomes(path.read_bytes())
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a verdict that can be compared: {error}") from None


def changes(stored: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    """A line for each outcome that differs."""
    return [
        f"{name}: {now.get(name, 'absent')}, stored as {stored.get(name, 'absent')}"
        for name in {**stored, **now}
        if stored.get(name) != now.get(name)
    ]
