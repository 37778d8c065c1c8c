"""Contamination from the model alone: the contamination notebook's sections on language models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evalbook import text
from evalbook.analyses.base import Pillar, section
from evalbook.checks import FAILS, HOLDS, INCONCLUSIVE, Check, judge, not_tested
from evalbook.contamination import membership
from evalbook.contamination.membership import FEWEST_ITEMS, METHODS, OrderTest
from evalbook.contamination.membership_options import MembershipOptions
from evalbook.errors import InputError, unknown
from evalbook.figures import GREY, Plot, intervals, rows_height
from evalbook.models import Dataset, Predictor
from evalbook.prompts import Prompt
from evalbook.readers import read_table
from evalbook.sections import Section, Table, missing
from evalbook.study import Job
from evalbook.study.datasets import load_dataset

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT = 1
NUMBERS = [*METHODS, "blind", "start", "size", "gain", "blind_gain"]
COLUMNS = ["format", "model", "task", "kind", *NUMBERS]
"""`kind` is item, reference or shard; or unable, for a model without log-probabilities."""
ALPHA = 0.05
BLIND_ALPHA = 0.01
MAX_ROWS = 30
CHECK = "published order"
UNABLE = (
    "it needs a causal model under `hf`, or an endpoint that returns the prompt's log-probabilities (`echo`)"
)


def _texts(dataset: Dataset) -> list[str]:
    """The test items in their published order; a question comes with its answer."""
    rows = np.sort(dataset.test)
    pairs = zip(dataset.inputs[rows], dataset.target[rows], strict=True)
    return [f"{each.question} {target}" if isinstance(each, Prompt) else str(each) for each, target in pairs]


def _measure(
    predictor: Predictor, dataset: Dataset, reference: Sequence[str], options: MembershipOptions, seed: int
) -> pd.DataFrame:
    texts = _texts(dataset)
    order = membership.order_test(predictor.log_probabilities, texts, options.shuffles, options.items, seed)
    if order is None:
        return pd.DataFrame({"kind": ["unable"]})
    frames, rng = [order.shards.assign(kind="shard")], np.random.default_rng(seed)
    if reference:
        # Copies of a text would count as independent evidence, and give the blind classifier its answers.
        distinct = (list(dict.fromkeys(side)) for side in (texts, reference))
        items, others = (
            [side[i] for i in np.sort(rng.permutation(len(side))[: options.items])] for side in distinct
        )
        ask = partial(predictor.log_probabilities, standardised=True)
        if (
            len(items) >= FEWEST_ITEMS
            and (scores := membership.membership_scores(ask, items + others, options.k)) is not None
        ):
            kinds = ["item"] * len(items) + ["reference"] * len(others)
            frames.append(scores.assign(blind=membership.blind_scores(items, others, seed), kind=kinds))
    return pd.concat(frames, ignore_index=True)


def _by_method(axes: Sequence["Axes"], tables: dict[str, pd.DataFrame], colours: dict[str, str]) -> None:
    for ax, (method, table) in zip(axes, tables.items(), strict=True):
        intervals(ax, table, f"AUC of {method}", colours, zero=0.5)
        ax.set_xlim(0, 1.02)
        ax.tick_params(labelleft=ax is axes[0])


def _pairs(index: pd.Index) -> str:
    return text.listing([f"{model} on {task}" for task, model in index], 3)


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"


class Membership(Pillar):
    """Does a language model remember the test set?"""

    def _reference(self, task: str) -> list[str]:
        study = self.study
        if (source := study.spec.contamination.membership.reference.get(task)) is None:
            return []
        made = ".py:" in source
        changes = {"data": None if made else source, "import_": source if made else None, "test_share": 1.0}
        dataset = load_dataset(
            task, study.spec.tasks[task].model_copy(update=changes), study.folder, 0, study.spec.read
        )
        known = set(_texts(study.datasets[task]))
        texts = [each for each in dict.fromkeys(_texts(dataset)) if each not in known]
        if len(texts) < FEWEST_ITEMS:
            raise InputError(
                f"{source} has {len(texts)} items that are not in task '{task}'; a reference needs {FEWEST_ITEMS}."
            )
        return texts

    def membership_jobs(self) -> list[Job]:
        study, options = self.study, self.study.spec.contamination.membership
        for task in options.reference.keys() - study.spec.tasks.keys():
            raise unknown("task under `membership.reference`", task, study.spec.tasks)
        models = [name for name, spec in study.spec.models.items() if spec.kind != "import"]
        jobs = []
        for task in study.claim_tasks if models else ():
            dataset = study.datasets[task]
            if dataset.kind in ("text", "prompt") and min(len(dataset.test), options.items) >= FEWEST_ITEMS:
                work = partial(_measure, reference=self._reference(task), options=options, seed=study.spec.seed)
                jobs += study.grid(work, [task], models)
        return jobs

    def _stored(self, name: str) -> pd.DataFrame:
        table = read_table(self.study.folder / name)
        if set(COLUMNS) - set(table) or set(table["format"]) != {str(FORMAT)}:
            raise InputError(
                f"{name} is not a file of membership results in format {FORMAT}, as `membership_rows` gives."
            )
        try:
            return table.assign(**{column: pd.to_numeric(table[column]) for column in NUMBERS})
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None

    @cached_property
    def membership_rows(self) -> pd.DataFrame:
        """Everything that the tests measured, without any item's text. Saved as CSV, it is a `measured` file."""
        frames, stored = (
            self.study.run(self.membership_jobs()),
            self.study.spec.contamination.membership.measured,
        )
        if stored is not None:
            table, tasks = self._stored(stored), self.study.spec.claim.tasks
            frames.append(
                table[~table["model"].isin(self.study.spec.models) & (table["task"].isin(tasks) | (not tasks))]
            )
        return (
            pd.concat([*frames] or [pd.DataFrame()], ignore_index=True)
            .assign(format=FORMAT)
            .reindex(columns=COLUMNS)
        )

    @cached_property
    def _orders(self) -> pd.DataFrame:
        """The order test of each task and model, with its `reading`."""
        shards = self.membership_rows[self.membership_rows["kind"] == "shard"]
        tests = {key: OrderTest(rows) for key, rows in shards.groupby(["task", "model"], sort=False)}
        rows = [
            (*key, *test.gain(), len(test.shards), test.p_value, test.blind_p_value)
            for key, test in tests.items()
        ]
        table = pd.DataFrame(rows, columns=["task", "model", "gain", "low", "high", "shards", "p", "blind p"])
        found, sorted_somehow = table["p"] < ALPHA / max(len(table), 1), table["blind p"] < BLIND_ALPHA
        table["reading"] = np.select([sorted_somehow, found], ["order not arbitrary", "preferred"], "no sign")
        return table.set_index(["task", "model"])

    @property
    def _unable(self) -> list[str]:
        return list(self.membership_rows.loc[self.membership_rows["kind"] == "unable", "model"].unique())

    def _without_evidence(self) -> Section:
        if self._unable:
            return missing(f"Memory of the test set is not tested for {text.listing(self._unable)}: {UNABLE}.")
        return missing(
            f"Add a language model under `models` (`hf` or `openai`), and a task of at least {FEWEST_ITEMS} texts, "
            "to test its memory of the test set."
        )

    def membership_checks(self) -> list[Check]:
        """The order test can show a leak but never its absence, so finding nothing is inconclusive."""
        study, claim, orders = self.study, self.study.claim, self._orders.reset_index()
        if claim is None or claim.model not in set(self.membership_rows["model"]):
            return []
        own = orders[orders["model"] == claim.model]
        if own.empty:
            return [not_tested(CHECK, f"{claim.model} cannot be tested for memory of the test set: {UNABLE}.")]
        if (own := own[own["reading"] != "order not arbitrary"]).empty:
            return [
                not_tested(
                    CHECK, "Neighbouring test items resemble each other, so their order can show no leak."
                )
            ]
        if (known := own[own["reading"] == "preferred"]).empty:
            least = own["p"].min()
            smallest = f"{'smallest ' * (len(own) > 1)}{_p(least)}"
            smallest += f", which chance can give in {len(orders)} tests" * bool(least < ALPHA)
            sentence = (
                f"{claim.model} shows no clear memory of the order of the items in {text.listing(own['task'])} "
                f"({smallest}). "
                "That does not rule out a leak: the test can miss items that were seen once, or in another order."
            )
            return [Check(CHECK, INCONCLUSIVE, sentence)]
        tasks = text.listing(known["task"])
        found = f"{claim.model} prefers the published order of {tasks} ({_p(known['p'].max())}), a sign of training on it"
        if rest := [task for task in study.headline.names if task not in set(known["task"])]:
            (check,) = judge(claim, [study.condition(CHECK, study.headline.only(rest), f"without {tasks}")])
            return [replace(check, sentence=f"{found}. {check.sentence}")]
        rivals = orders[orders["model"].isin(claim.over) & orders["task"].isin(known["task"])]
        if len(rivals) and (rivals["reading"] == "preferred").all():
            sentence = f"{found}. So does every rival tested: either all saw it, or the order is not arbitrary."
            return [Check(CHECK, INCONCLUSIVE, sentence)]
        sentence = (
            f"{found} unless that order follows the items' content. No other task is left to support the claim."
        )
        status = FAILS if study.standing.check.status == HOLDS or not claim.stated else INCONCLUSIVE
        return [Check(CHECK, status, sentence, brief=f"it may have been trained on {tasks}")]

    def _rows_shown(self, index: pd.Index) -> tuple[list[tuple[str, str]], dict[str, str]]:
        """The tasks and models that fit in a figure, and the colour of each by its label."""
        colours = self.study.shown(8, index.get_level_values("model")) | {"blind": GREY}
        tasks = index.get_level_values("task").unique()
        pairs = [(task, model) for task in tasks for model in colours if (task, model) in index][:MAX_ROWS]
        return pairs, {f"{task}: {model}": colours[model] for task, model in pairs}

    @section
    def published_order(self) -> Section:
        """Oren et al.'s test, for each language model and task."""
        if (table := self._orders).empty:
            return self._without_evidence()
        found, void = (table.index[table["reading"] == each] for each in ("preferred", "order not arbitrary"))
        if len(found):
            title = f"The published order is preferred by {_pairs(found)}: a sign of training on the test set."
        elif len(void) == len(table):
            title = "The published order is not arbitrary, so a model's preference for it shows nothing."
        else:
            title = "No model shows a clear memory of the order in which the test items were published."
        notes = [
            f"A preference counts at p below {ALPHA / len(table):.2g}, which allows for {text.count(len(table), 'test')}. "
            "The figure's intervals do not, so one in twenty will miss zero by chance. "
            "A preference shows a leak only if the published order was arbitrary. Its absence rules out little: "
            "the test can miss items that were seen once, or in another order.",
            f"In {text.listing(void.get_level_values('task').unique())} neighbouring items resemble each other, as a "
            "compressor shows without any model (blind p), so the test says nothing there." * bool(len(void)),
            f"Not tested for {text.listing(self._unable)}: {UNABLE}." * bool(self._unable),
        ]
        pairs, colours = self._rows_shown(table.index)
        shown = (
            table.loc[pairs, ["gain", "low", "high"]].set_axis(list(colours)).rename(columns={"gain": "value"})
        )
        xlabel = "log-probability of the published order less shuffled ones (nats an item; 95% interval)"
        draw = partial(intervals, table=shown, xlabel=xlabel, colours=colours, zero=0.0)
        figure = Plot(draw, rows_height(len(shown))) if pairs else None
        return Section(title, notes, figure, [Table(table, "Every test of the order", limit=60, folded=True)])

    @section
    def membership(self) -> Section:
        """Min-K%, Min-K%++ and the zlib ratio, against reference items and a classifier that asks no model."""
        rows, found = self.membership_rows, {}
        for (task, model), part in rows[rows["kind"].isin(["item", "reference"])].groupby(
            ["task", "model"], sort=False
        ):
            sides = (part.loc[part["kind"] == kind, [*METHODS, "blind"]] for kind in ("item", "reference"))
            found[task, model] = membership.separation(*sides)
        if not found:
            supply = "For membership scores, name items that no model has seen in `contamination.membership.reference`."
            return missing(supply) if len(self._orders) else self._without_evidence()
        every = pd.concat(found, names=["task", "model", "score"]).rename(
            columns={"auc": "AUC", "p_value": "p"}
        )
        blind, table = (
            every.xs("blind", level="score").groupby("task", sort=False).first(),
            every.drop("blind", level="score"),
        )
        table = table.rename(METHODS, level="score").join(blind["AUC"].rename("blind AUC"), on="task")
        beyond = table.index[table["p"] < ALPHA / len(table)].droplevel("score").unique()
        unlike = blind.index[blind["p"] < BLIND_ALPHA]
        title = (
            f"Test items are more familiar than reference items to {_pairs(beyond)}, beyond the blind baseline."
            if len(beyond)
            else "No membership score tells test items from reference items better than chance and a blind baseline."
        )
        notes = [
            "AUC is the chance that a test item scores as more familiar than a reference item; 0.5 is no difference. "
            f"A score counts at p below {ALPHA / len(table):.2g}, which allows for {text.count(len(table), 'comparison')}. "
            "These scores are often near chance even for text that was trained on, and they carry no status.",
            f"In {text.listing(unlike)} the blind classifier tells the two sets apart from their text alone, so a high "
            "AUC there may reflect that difference and not memory." * bool(len(unlike)),
        ]
        drawn = pd.concat(
            {
                name: pd.concat(
                    [part.droplevel("score"), blind.assign(model="blind").set_index("model", append=True)]
                )
                for name, part in table.groupby("score", sort=False)
            },
            axis=1,
        )
        pairs, colours = self._rows_shown(drawn.index)
        panels = {
            name: drawn[name]
            .loc[pairs, ["AUC", "low", "high"]]
            .set_axis(list(colours))
            .rename(columns={"AUC": "value"})
            for name in drawn.columns.unique(0)
        }
        figure = Plot(
            partial(_by_method, tables=panels, colours=colours),
            rows_height(len(pairs)),
            len(panels),
        )
        return Section(
            title, notes, figure, [Table(table, "Every score (95% interval)", limit=100, folded=True)]
        )
