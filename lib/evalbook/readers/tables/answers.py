"""Tables that give predictions, or counts of right answers, rather than scores."""

import re

import numpy as np
import pandas as pd

from evalbook.errors import InputError
from evalbook.readers import columns
from evalbook.readers.cells import labels, spread_over
from evalbook.readers.columns import WORDS, plain, quoted
from evalbook.readers.source import READ_AS, NotScores
from evalbook.readers.tables import arithmetic
from evalbook.readers.tables.table import Column, Table

_COUNT = r"((n|num|number|total)_)?({})(_count)?"
_RIGHT = _COUNT.format("correct|passed|solved|resolved|successes")
_WRONG = _COUNT.format("incorrect|wrong|failed|unsolved|unresolved|failures")


def from_counts(table: Table) -> None:
    """Counts like `correct` and `total` as an accuracy and its `n`: 45 of 50 beats 80 of 100."""

    def counting(words: str) -> Column | None:
        named = (each for each in table.free if re.fullmatch(words, plain(each.name)) and "%" not in each.name)
        return next((each for each in named if each.whole), None)

    right, wrong = counting(_RIGHT), counting(_WRONG)
    total = table.roles["n"][0] if "n" in table.roles else counting("total")
    if not right or not (other := total or wrong) or table.source.options.tasks or "score" in table.roles:
        return
    hits, size = (each.reader.numbers(each.cells, whole=True).value for each in (right, other))
    n = size if total else size + hits
    if (hits > n).any() or not (hits > 1).any():
        return
    for column in filter(None, (right, wrong, total)):
        del table.columns[column.name]
    scored = any(each.is_quality and not each.whole for each in table.free if each is not total)
    table.roles["n"] = [table.add("n", n)]
    if not scored:
        table.add("accuracy", hits / np.where(n > 0, n, np.nan))
    given = "`n`" if scored else "`accuracy` and `n`"
    table.source.note(READ_AS, f"{quoted([right.name, other.name])} are counts, and give {given}.")


def _same_label(names: pd.Index) -> pd.Index:
    return names.str.casefold().str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)


def _is_continuous(column: Column) -> bool:
    return column.kind == "number" and (column.known % 1 > 0).mean() > 0.2


def _is_probability(column: Column, target: Column) -> bool:
    return target.binary and _is_continuous(column) and 0 <= column.known.min() <= column.known.max() <= 1


def _predicts(column: Column, target: Column, named: bool) -> bool:
    """Whether a column's cells could be predictions of the target: its labels, or numbers that follow it."""
    said = pd.Index(labels(column.sample).dropna().astype("str"))
    if not _is_continuous(target) and 2 * _same_label(said).isin(_same_label(target.names)).sum() > len(said):
        return True
    if column.kind != "number" or target.kind != "number":
        return False
    if named or _is_probability(column, target):
        return named or columns.has(target.name, "truth")
    alike = np.ptp(target.known) / 3 < np.ptp(column.known) < 3 * np.ptp(target.known)
    follows = arithmetic.agreement(column.numbers.value[:2000], target.numbers.value[:2000]) > 0.3
    return columns.has(target.name, "truth") and alike and follows


def _candidates(table: Table) -> tuple[Column | None, list[Column], bool]:
    """The target, the columns that predict it, and whether their headings say that they do."""
    usable = [
        each
        for each in table.free
        if each.kind != "empty"
        and not columns.is_index(each.name.replace("index", ""))
        and not columns.is_count(each.name)
    ]
    sure = [each for each in usable if columns.has(each.name, "probability") or plain(each.name) == "y_score"]
    named = table.roles.get("prediction") or [
        each
        for each in usable
        if each not in sure and columns.has(each.name, "prediction") and not each.is_quality
    ]
    targets = table.roles.get("target") or [
        each
        for each in usable
        if each not in (*named, *sure)
        and not each.is_quality
        and not each.is_cost
        and (
            columns.has(each.name, "target")
            or (named and plain(each.name) in ("answer", "y", "class", "y_test"))
        )
    ]
    if not targets:
        return None, [], False
    if not named and len(targets) == 2 and sum(columns.has(each.name, "truth") for each in targets) == 1:
        # Beside the truth, a `label` is what the model said.
        targets.sort(key=lambda each: not columns.has(each.name, "truth"))
        named = [targets.pop()] if _predicts(targets[1], targets[0], False) else []
    if "prediction" in table.roles:
        return targets[0], named, True
    if named:
        fitting = {target: [each for each in named if _predicts(each, target, True)] for target in targets}
        target = max(targets, key=lambda each: (bool(fitting[each]), each.kind == "text"))
        return target, fitting[target] or named[:1], True
    if len(probable := [each for each in sure if _is_probability(each, targets[0])]) == 1:
        return targets[0], probable, True
    others = [
        each for each in usable if each not in targets and not each.metric and not columns.is_setting(each.name)
    ]
    fitting_ = (
        [each for each in others if _predicts(each, targets[0], False)] if "model" not in table.roles else []
    )
    if len(fitting_) > 1 and _is_continuous(targets[0]):  # a poor model beside good ones is still one
        low, high = np.quantile(targets[0].known, [0.1, 0.9])
        fitting_ = [
            each
            for each in others
            if each in fitting_ or (_is_continuous(each) and low < np.median(each.known) < high)
        ]
    located = table.per_item or columns.has(targets[0].name, "truth")
    return targets[0], fitting_ if len(fitting_) > 1 and located else [], False


def _stacked(table: Table, predictions: list[Column]) -> Column:
    """One row for each model's prediction."""
    words = "|".join([*WORDS["prediction"], *WORDS["probability"], "y", "label", "class"])
    short = [
        re.sub(rf"(?i)(?<![^\W_])({words})(?![^\W_])", "", each.name).strip(" _-.:") for each in predictions
    ]
    names = short if all(short) and len(set(short)) == len(short) else [each.name for each in predictions]
    table.source.note(READ_AS, f"{quoted(each.name for each in predictions)} are each a model's predictions.")
    size = len(table.index)
    table.roles.pop("prediction", None)
    table.take(np.tile(np.arange(size), len(names)))
    table.roles["model"] = [table.add("model", pd.Categorical(names).repeat(size))]
    for column in predictions:
        del table.columns[column.name]
    return table.add("prediction", pd.concat([each.labels.astype("str") for each in predictions]).array)


def _right_or_wrong(table: Table, target: Column, prediction: Column) -> np.ndarray:
    """Whether each prediction is its target. Predictions take their targets' spelling: `1.0` is 1, and `yes` Yes."""
    known, names = target.labels.cat.categories, prediction.labels.cat.categories
    if np.median(known.str.count(" ")) >= 4:
        raise InputError(
            f"'{target.name}' holds sentences, which a right answer need not match to the letter. "
            "Add a column that scores each, such as `chrf` or `wer`."
        )
    if (folded := _same_label(known)).is_unique:
        at = folded.get_indexer(_same_label(names))
        spelt = pd.Categorical(np.where(at >= 0, known[at], names))
        codes = spread_over(prediction.labels, spelt.codes, -1)
        prediction.labels = pd.Series(pd.Categorical.from_codes(codes, spelt.categories), table.index)
    said = prediction.labels
    same = spread_over(said, known.get_indexer(said.cat.categories), -1)
    right = np.where(target.labels.isna() | said.isna(), np.nan, same == target.labels.array.codes)
    if not np.nansum(right):
        raise NotScores(
            f"no value of '{prediction.name}' equals its '{target.name}', so nothing can be scored."
        )
    table.source.note(READ_AS, "An item is right where its prediction equals its target.")
    return right


def _score(table: Table, target: Column, prediction: Column) -> None:
    """Add the scores that predictions give: right or wrong for labels, else their errors."""
    if _is_probability(prediction, target):
        table.roles["probability"] = table.roles.pop("prediction")
        made = {"brier": (prediction.numbers.value - target.numbers.value) ** 2}
    elif target.kind == prediction.kind == "number" and (_is_continuous(prediction) or _is_continuous(target)):
        errors = prediction.numbers.value - target.numbers.value
        made = {"mae": np.abs(errors), "mse": errors**2}
    else:
        made = {"accuracy": _right_or_wrong(table, target, prediction)}
    table.roles["score"] = [table.add(name, values) for name, values in made.items()]


def _is_confidence(table: Table, score: Column, target: Column, prediction: Column) -> bool:
    """Beside class labels, a column called `score` is often how sure the model was: a right answer would get 1."""
    if plain(score.name) != "score" or "metric" in table.roles or 2 * target.distinct > len(table.index):
        return False
    right = (prediction.labels.astype("str") == target.labels.astype("str")).to_numpy()
    values = score.numbers.value[right]
    return len(values) > 0 and ((values > 0) & (values < 1)).mean() > 0.9


def from_predictions(table: Table) -> None:
    """Find targets and predictions, make each row an item, and score it if the table does not."""
    target, predictions, named = _candidates(table)
    scored = table.roles.get("score") or [
        each for each in table.free if each.is_quality and each not in predictions
    ]
    if not target or (
        scored and not table.per_item and not any(each.binary for each in scored) and len(table.index) < 30
    ):
        return
    if not predictions:
        table.roles |= {"target": [target]} if table.per_item and plain(target.name) != "reference" else {}
        return
    if scored and len(predictions) > 1 and "prediction" not in table.roles:
        return
    if not named and all(each.binary for each in predictions) and not columns.has(target.name, "truth"):
        names = [each.name for each in predictions]
        table.ask(
            f"What do the 0s and 1s in {quoted(names)} say?",
            (f"Each model's prediction of '{target.name}'", {"columns": {"prediction": names}}),
            ("Whether each model was right", {"ignore": [target.name]}),
        )
    if not table.per_item:
        runs = table.groups(table.key(["model", "task", "seed", "repeat", "variant", "severity"]))
        table.roles["item"] = [table.add("position", pd.Series(runs).groupby(runs).cumcount().to_numpy() + 1)]
    table.roles["target"] = [target]
    several = len(predictions) > 1 and "model" not in table.roles
    prediction = _stacked(table, predictions) if several else predictions[0]
    table.roles["prediction"], target = [prediction], table.roles["target"][0]
    if scored and "score" not in table.roles and _is_confidence(table, scored[0], target, prediction):
        name = scored.pop(0).name
        table.ask(
            f"Column '{name}' stands beside labels. What is it?",
            ("The model's confidence, and no score", {"ignore": [name]}),
            ("How good each answer was", {"columns": {"score": [name]}}),
        )
    if not [
        each for each in scored if not columns.has(each.name, "prediction") and plain(each.name) != "y_score"
    ]:
        _score(table, target, prediction)
