"""The perturbed scores, own and read alike, and what every section of the notebook shares."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from evalbook import checks, scores, text
from evalbook.analyses.base import Pillar
from evalbook.analyses.of_robustness.plan import Perturbation, plan
from evalbook.analyses.of_robustness.work import completed, score_perturbed
from evalbook.checks import FAILS, HOLDS, INCONCLUSIVE, Check, Condition, not_tested
from evalbook.inference import Panel, build_panel
from evalbook.robustness.chance import TOPS, allowing_for_room, at_chance, chance_of
from evalbook.robustness.trials import CLEAN, Stress, Trial, condition_name, stress
from evalbook.sections import Section, missing
from evalbook.study import Job

DESCRIBED = 30  # models in the tables; the checks use all
SUPPLY = (
    "Supply scores on perturbed inputs, in rows with a `variant` and its `severity` (`evalbook perturb` exports "
    "the inputs), or give the study `tasks` and `models`."
)


class Stressed(Pillar):
    name = "robustness"

    @cached_property
    def judged(self) -> list[Check]:
        """The checks on perturbations, seeds, groups and slices, corrected together."""
        raise NotImplementedError

    @cached_property
    def plan(self) -> dict[str, tuple[Perturbation, ...]]:
        return plan(self.study)

    def perturbation_jobs(self) -> list[Job]:
        works = {task: partial(score_perturbed, plan=own) for task, own in self.plan.items() if own}
        return [job for task, work in works.items() for job in self.study.grid(work, [task])]

    @cached_property
    def classified(self) -> list[str]:
        """Those of the claim's own tasks whose answers are right or wrong."""
        tasks = self.study.claim_tasks if self.study.spec.models else []
        return [task for task in tasks if self.study.datasets[task].metric != "absolute_error"]

    def first_copies(self, work: partial, tasks: list[str], models: list[str] | None = None) -> list[Job]:
        return [job for job in self.study.grid(work, tasks, models) if job.copy == 0]

    def with_clean(self, jobs: list[Job]) -> list[tuple[Job, pd.DataFrame, pd.DataFrame]]:
        """Each job with the same copy's clean scores and its own frame."""
        frames = (
            self.study.run([*(Job(job.model, job.task, copy=job.copy) for job in jobs), *jobs]) if jobs else []
        )
        return list(zip(jobs, frames, frames[len(jobs) :], strict=False))

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The study's scores, with those of its own models on perturbed inputs."""
        frames = []
        for job, clean, changed in self.with_clean(self.perturbation_jobs()):
            names, severities = zip(
                *((p.name, s) for p in self.plan[job.task] for s in p.severities), strict=True
            )
            which = np.repeat(np.arange(len(names)), len(clean))
            variant = pd.array(names, "str").take(which)
            frames.append(
                completed(clean, changed, len(names)).assign(
                    variant=variant, severity=np.take(severities, which)
                )
            )
        return scores.join([self.study.scores, self.study.as_scores(frames)]) if frames else self.study.scores

    def stress_on(self, clean: Panel) -> Stress | None:
        """None where the panel's tasks have no perturbed scores."""
        if ((self.rows["variant"] != CLEAN) & self.rows["task"].isin(clean.names)).any():
            perturbed = self.rows.loc[self.rows["variant"] != CLEAN, "model"].unique()
            models = list(self.study.shown(DESCRIBED, clean.models.intersection(perturbed)))
            return stress(self.rows, models, clean) if models else None
        return None

    @cached_property
    def stress(self) -> Stress | None:
        """On the claim's tasks."""
        return self.stress_on(self.study.headline)

    @property
    def described(self) -> Stress | None:
        """`stress`, if it has a drop to show."""
        return (
            self.stress
            if self.stress and self.stress.tested and self.stress.table["drop"].notna().any()
            else None
        )

    @property
    def undescribed(self) -> Section:
        idle = self.stress is not None and self.stress.trials and not self.stress.tested
        return missing(
            "No perturbation changed an item; choose others with `perturbations`." if idle else SUPPLY
        )

    @cached_property
    def chance(self) -> dict[str, float | None]:
        """For each task, the share that a model gets right without looking at the input."""
        return self.study.chance

    def at_chance(self, trial: Trial) -> bool:
        return at_chance(trial.reference, trial.panel, chance_of(trial.panel, self.chance))

    @cached_property
    def telling(self) -> list[Trial]:
        """The trials that changed something and left some model above chance."""
        return [trial for trial in self.stress.tested if not self.at_chance(trial)] if self.stress else []

    def on_chance(self, consequence: str) -> list[str]:
        """A sentence on the trials that are not `telling`, if there are any."""
        lost = [
            trial.name for trial in (self.stress.tested if self.stress else ()) if trial not in self.telling
        ]
        return [f"Under {text.listing(lost)}, no score is clearly above chance, {consequence}."] if lost else []

    def measured(self, name: str, where: str, panel: Panel, reference: Panel) -> tuple[Condition, Condition]:
        """The claim on a panel: allowing for the room that the rival's score leaves a lead, and as measured."""
        if len(panel.tasks) < len(self.study.headline.tasks):
            where += f" on {text.listing(panel.names, 2) if len(panel.tasks) < 3 else text.count(len(panel.tasks), 'task')}"
        found = self.study.condition(name, panel, where, reference, shifts_beyond_room=None)
        model, chance = self.study.claim.model, chance_of(panel, self.chance)  # type: ignore[union-attr]
        return allowing_for_room(found, model, reference, panel, chance), found

    @cached_property
    def _unanswered(self) -> dict[str, pd.DataFrame]:
        """By condition, the claimed model's perturbed items that have no score, scored as badly as can be."""
        if self.stress is None or self.study.claim is None or "item" not in self.stress.rows:
            return {}
        rows, top = self.stress.rows, TOPS.get(self.stress.clean.unit, np.nan)
        worst = top * (self.stress.signs < 0)
        lost = rows["score"].isna() & rows["item"].notna() & (rows["model"] == self.study.claim.model)
        groups = rows.assign(score=worst)[lost].groupby(["variant", "severity"], dropna=False)
        return {condition_name(*key): own.dropna(subset="score") for key, own in groups}

    def _trial_check(self, trial: Trial, rows: pd.DataFrame, tried: int) -> Check:
        where = f"under {trial.variant}" + (
            "" if np.isnan(trial.severity) else f" at severity {trial.severity:g}"
        )
        if trial.changed == 0:
            return not_tested(trial.name, f"No item changed {where}.")

        def judged(panel: Panel) -> list[Check]:
            return checks.judge(
                self.study.claim, self.measured(trial.name, where, panel, trial.reference), tried
            )

        check, plain = judged(trial.panel)
        if trial not in self.telling and check.gap is not None:
            if (level := chance_of(trial.panel, self.chance)) is None:
                sentence = (
                    f"Every model falls to the same low level {where}. That may be chance, which decides "
                    "nothing; set `chance` in the study's `robustness` block to have it judged."
                )
            else:
                sentence = (
                    f"No model is clearly above chance ({text.percent(level)}) {where}, which decides nothing."
                )
            return replace(check, status=INCONCLUSIVE, sentence=sentence, brief="")
        if check.status == HOLDS and len(lost := self._unanswered.get(trial.name, ())):
            panel = build_panel(pd.concat([rows.iloc[trial.places], lost]), like=trial.panel).only(
                trial.panel.names
            )
            if judged(panel)[0].status != HOLDS:
                doubt = (
                    f"But {len(lost):,} of its answers have no score, and the lead goes if they count as wrong."
                )
                return replace(check, status=INCONCLUSIVE, sentence=f"{check.sentence} {doubt}")
        if plain.status == FAILS != check.status:
            doubt = f"But the score of {plain.rival} leaves a lead little room, so equal robustness is not ruled out."
            check = replace(plain, status=INCONCLUSIVE, sentence=f"{plain.sentence} {doubt}", brief="")
        if trial.changed < 0.95:
            return replace(
                check, sentence=f"{check.sentence} Of the items, {text.percent(trial.changed)} changed."
            )
        return check

    def trial_checks(self, tried: int) -> list[Check]:
        """A check for each perturbation and severity, corrected for `tried` conditions."""
        found = (
            [self._trial_check(trial, self.stress.rows, tried) for trial in self.stress.trials]
            if self.stress
            else []
        )
        planned = {each.name for own in self.plan.values() for each in own}
        for name in dict.fromkeys(self.study.spec.robustness.perturbations if self.plan else ()):
            if ":" not in name and name not in planned:
                found.append(
                    not_tested(name, f"The perturbation {name} suits the inputs of none of the tasks.")
                )
        return found
