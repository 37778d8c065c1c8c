"""The claim at equal budgets: the gaps, and the checks that they make."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from evalbook import text
from evalbook.analyses.of_scaling.evidence import Evidence
from evalbook.checks import NOT_TESTED, Check, Claim, Condition, condition, judge, not_tested
from evalbook.scaling import matched
from evalbook.scaling.ladder import NOUNS, SAME, amount


class Judging(Evidence):
    @cached_property
    def others(self) -> list[str]:
        """The curves that the claimed one is compared with: its rivals, and the rest of those that are shown."""
        return [each for each in dict.fromkeys([*self.rivals, *self.colours]) if each != self.curve]

    @cached_property
    def budgets(self) -> np.ndarray:
        if self.ladder is None or self.curve is None:
            return np.empty(0)
        # A bystander's sizes must not add checks, nor crowd out a rival's.
        found = matched.shared_budgets(self.ladder, self.curve, list(self.rivals))
        return found if len(found) else matched.shared_budgets(self.ladder, self.curve, self.others)

    @cached_property
    def conditions(self) -> dict[float, Condition]:
        """At each budget, the claimed curve's gap over each of `others` that reaches it."""
        ladder, name, headline = self.ladder, self.curve, self.study.headline
        if ladder is None or name is None:
            return {}
        stands_for = (
            {curve: model for model, curve in ladder.curve_of.items()} | self.rivals | {name: self.model}
        )
        # The claimed curve's own sizes come first, because every rival in range is compared at those.
        mine, limit = np.isin(self.budgets, ladder.curves[name]), self.options.max_budgets
        budgets = matched.thinned(self.budgets[mine], limit)
        budgets = np.union1d(budgets, matched.thinned(self.budgets[~mine], limit - len(budgets)))
        meetings = [(float(x), matched.places_at(ladder, name, self.others, x)) for x in budgets]
        last = ladder.points.drop_duplicates("model", keep="last")
        final = set(last.index[last["model"].isin(list(stands_for.values()))])
        if all(p.below in final and not p.share for _, places in meetings for p in places.values()):
            return {}  # that is the headline again
        rows = dict(zip(stands_for, headline.models.get_indexer(list(stands_for.values())), strict=True))
        found = {}
        for x, places in meetings:
            label, parts = amount(x, ladder.resource), []
            for panel in matched.matched_panels(ladder, places):
                before = matched.panel_at(headline, {k: matched.Place(rows[k], rows[k]) for k in panel.models})
                before = before.only(panel.board.loc[name].dropna().index)
                parts.append(condition(Claim(name, tuple(panel.models[1:])), label, "", panel, before))
            gaps = matched.widened(pd.concat(part.gaps for part in parts), ladder.panel, name, places)
            shifts = pd.concat(part.shifts for part in parts)
            shifts["stderr"] = np.hypot(shifts["stderr"], gaps["bend"])
            found[x] = Condition(label, f"at {label}", gaps, shifts)
        return found

    @cached_property
    def gap_rows(self) -> pd.DataFrame:
        """The conditions' gaps, indexed by budget and rival."""
        return pd.concat({x: each.gaps for x, each in self.conditions.items()}, names=["budget"])

    @cached_property
    def budget_checks(self) -> list[Check]:
        claim, checks = self.study.claim, []
        if claim is None or self.ladder is None or self.curve is None or not self.conditions:
            return []
        asked = self.gap_rows[
            self.gap_rows.index.isin(list(self.rivals), level="rival") & (self.gap_rows["tasks"] > 0)
        ]
        for x, rows in asked.groupby(level="budget"):
            over, whole = list(rows.index.get_level_values("rival")), self.conditions[x]
            assert whole.shifts is not None
            part = replace(whole, gaps=whole.gaps.loc[over], shifts=whole.shifts.loc[over])
            here = replace(claim, model=self.curve, over=tuple(over))
            check = judge(here, [part], tried=math.ceil(len(asked) / len(over)))[0]
            sentence = check.sentence
            if self.measured.scores and x < self.ladder.curves[self.curve].iloc[-1]:
                sentence = sentence.replace("take more seeds", "take more subsets (`scaling.draws`)")
            if absent := [rival for rival in self.rivals if rival not in over]:
                sentence += f" Not compared at this budget: {text.listing(absent, 3)}."
            checks.append(replace(check, sentence=sentence))
        return checks

    def _unmatched(self, rivals: list[str]) -> str:
        """Why these rivals were not compared at an equal budget, and what to supply."""
        ladder = self.ladder
        if ladder is None:
            return self.supply
        if self.curve is None or not set(rivals) & set(ladder.curve_of):
            lacking = text.listing([self.model] if self.curve is None else rivals, 3)
            return f"There is no `{ladder.resource}` for {lacking}. Supply it to compare at equal budgets."
        noun, spent = NOUNS[ladder.resource], ladder.points.groupby("model")["x"].max()
        outside = [rival for rival in rivals if ladder.curve_of.get(rival, self.curve) != self.curve]
        if not outside:
            siblings = [rival for rival in rivals if rival in ladder.curve_of]
            return (
                f"{text.listing([self.model, *siblings], 3)} are sizes of one family, {self.curve}, and differ "
                f"in {noun}. Supply another family to compare methods at equal budgets."
            )
        if self.conditions and len(
            matched.shared_budgets(ladder, self.curve, [ladder.curve_of[r] for r in outside])
        ):
            return (
                f"Not compared: {text.listing(outside, 3)}. Raise `scaling.max_budgets` to check more budgets."
            )
        times = spent[self.model] / spent[outside[0]]
        used = f"the same {noun} as" if abs(times - 1) <= SAME else f"{text.number(times)} times the {noun} of"
        return f"{self.model} has {used} {outside[0]}; supply curves over a shared range to compare at equal budgets."

    def checks(self) -> list[Check]:
        checks, claim = self.budget_checks, self.study.claim
        if claim is None:
            return []
        if checks and all(check.status == NOT_TESTED for check in checks):
            supply = "One number a run cannot show noise: supply scores per item, `n`, `stderr`, seeds or more tasks."
            return [not_tested("equal budgets", supply)]
        curve_of = {} if self.ladder is None else self.ladder.curve_of
        met = (
            set(self.gap_rows[self.gap_rows["tasks"] > 0].index.get_level_values("rival")) if checks else set()
        )
        over = set(claim.over)
        left = [rival for rival in self.study.colours if rival in over and curve_of.get(rival) not in met]
        if checks:  # beside real checks, a model's own smaller sizes need no remark
            left = [rival for rival in left if curve_of.get(rival) != self.curve]
        return [*checks, *([not_tested("equal budgets", self._unmatched(left))] if left else [])]
