"""The claim under every other metric in the data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from evalbook import metrics, scores, text
from evalbook.analyses.base import section
from evalbook.analyses.of_ranking.base import Part, paragraph, sentences, who_leads
from evalbook.checks import Condition, condition
from evalbook.errors import unknown
from evalbook.inference import Panel, build_panel
from evalbook.inference.metrics import is_macro_f1
from evalbook.inference.ranks import ordered
from evalbook.sections import Section, missing

MAX_METRICS = 12
MACRO_F1 = "macro-F1"


def _aside(metric: str, others: Sequence[str]) -> bool:
    """What a model costs, or how it did on its training data, is no evidence about its score on the test set."""
    known = metrics.find(metric)
    return bool(known and known.kind == "cost") or scores.on_training_data(metric, others)


def _directed(metric: str, rows: pd.DataFrame) -> pd.DataFrame:
    """A metric's rows on the tasks where it is known which way is better."""
    if metrics.find(metric):
        return rows
    flagged = rows["task"][rows["lower_is_better"].notna()] if "lower_is_better" in rows else []
    return rows[rows["task"].isin(flagged)]


class Metrics(Part):
    def _as_macro_f1(self) -> pd.DataFrame:
        """The headline rows of the claim's classification tasks, relabelled so that they are scored by macro-F1."""
        rows = self.study.rows
        if not {"item", "target", "prediction"} <= set(rows):
            return rows.iloc[:0]
        tasks = []
        for task in self.study.headline.tasks:
            if metrics.find(task.metric) == metrics.find("accuracy") and task.binary and not task.linearised:
                own = rows[(rows["task"] == task.name) & rows["score"].notna()]
                right = own["target"].astype("str") == own["prediction"].astype("str")
                if (
                    own["target"].notna().all()
                    and (right == (own["score"] > 0)).all()
                    and 10 * own["target"].nunique() <= len(task.items)
                ):
                    tasks.append(task.name)
        rows = rows[rows["task"].isin(tasks)]
        return rows.assign(metric=pd.Categorical.from_codes(np.zeros(len(rows), int), [MACRO_F1]))

    def _counts(self, metric: str) -> bool:
        """Whether a metric can decide the claim: cost counts only if asked for, or if the claim is about cost."""
        asked = self.study.spec.ranking.metrics is not None
        names, tasks = list(self.study.scores["metric"].cat.categories), self.study.headline.tasks
        return asked or not _aside(metric, names) or any(_aside(task.metric, names) for task in tasks)

    @cached_property
    def _other_metrics(self) -> tuple[dict[str, Panel], list[str], list[str]]:
        """The headline panel with each other metric put in wherever it exists; the metrics past the limit; and
        those of unknown direction."""
        head, wanted, rows = self.study.headline, self.study.spec.ranking.metrics, self.study.scores
        known = list(rows["metric"].cat.categories)
        for name in wanted or ():
            if name not in (*known, MACRO_F1):
                raise unknown("metric in `ranking.metrics`", name, known)
        groups = {}
        if len(known) > 1:
            rows, main = scores.clean(rows), {task.name: task.metric for task in head.tasks}
            own = rows["metric"].cat.categories.get_indexer(
                [main.get(task) for task in rows["task"].cat.categories]
            )
            own = own[rows["task"].array.codes]
            rows = rows[(own >= 0) & (own != rows["metric"].array.codes) & rows["score"].notna()]
            groups = {name: _directed(name, own) for name, own in rows.groupby("metric")}
        if not any(map(is_macro_f1, known)) and len(derived := self._as_macro_f1()):
            groups[MACRO_F1] = derived
        names = [
            name
            for name in (groups if wanted is None else wanted)
            if name in groups and groups[name]["model"].nunique() > 1
        ]
        names.sort(key=lambda name: (not self._counts(name), -groups[name]["task"].nunique()))
        most = len(wanted or ()) or MAX_METRICS
        panels = {
            name: head.updated(build_panel(scores.final(groups[name]), head.models)) for name in names[:most]
        }
        undirected = [name for name, own in groups.items() if own.empty and (wanted is None or name in wanted)]
        return panels, names[most:], undirected

    def _metric_conditions(self) -> list[Condition]:
        claim, head, found = self.study.claim, self.study.headline, []
        for name, panel in self._other_metrics[0].items():
            if claim is None or not self._counts(name):
                continue
            changed = [task.name for task in panel.tasks if task.metric == name]
            where = (
                f"by {name}"
                if len(changed) == len(panel.tasks)
                else f"with {name} for {text.listing(changed, 3)}"
            )
            # A lead can be said to have shrunk only on the same scale.
            alike = panel.unit == head.unit != "raw"
            each = condition(claim, f"metric {name}", where, panel, head if alike else None, own_unit=not alike)
            # A pair that lacks the metric would be judged on the other tasks' main metrics alone.
            scored = panel.board[changed].notna()
            shared = (scored.loc[list(claim.over)] & scored.loc[claim.model]).any(axis=1)
            found.append(replace(each, gaps=each.gaps.assign(tasks=each.gaps["tasks"].where(shared, 0))))
        return found

    @section
    def metrics(self, limit: int = 12) -> Section:
        """The order, and the claim, under every other metric in the data."""
        (panels, skipped, undirected), head = self._other_metrics, self.study.headline
        say_which = (
            f"To check the claim by {text.listing(undirected)}, set `higher_is_better` or `lower_is_better`."
            if undirected
            else ""
        )
        if not panels or len(head.models) < 2:
            return missing(
                say_which
                or "Supply a second metric, or `target` and `prediction`, to check the claim under another metric."
            )
        main = {task.metric for task in head.tasks}
        columns = {f"{next(iter(main)) if len(main) == 1 else 'main'} (headline)": head, **panels}
        places = pd.DataFrame(
            {name: ordered(panel).where(panel.board.notna().any(axis=1)) for name, panel in columns.items()}
        )
        places = places.sort_values(list(places), kind="stable")
        checks = self.reported("metrics")
        notes = [self.outcome(checks, "other metrics") if checks else "", say_which]
        if MACRO_F1 in panels:
            notes.append("Macro-F1 is computed from the targets and predictions.")
        if aside := [name for name in panels if not self._counts(name)]:
            notes.append(
                f"The claim is not about {text.listing(aside)}, so {'that is' if len(aside) == 1 else 'those are'} "
                "only shown; `ranking.metrics` names the metrics that count."
            )
        if skipped:
            notes.append(f"Not checked: {text.listing(skipped)}; choose in `ranking.metrics`.")
        tables = [sentences(checks, "The claim under each metric")] if len(checks) > 1 else []
        return Section(
            who_leads(places, "metric"),
            paragraph(*notes),
            self.ranks_figure(places, limit),
            tables,
            checks,
        )
