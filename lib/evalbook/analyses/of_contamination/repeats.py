"""Items that occur twice inside a test set, and whether their labels agree."""

from functools import partial

import numpy as np
import pandas as pd

from evalbook.analyses.of_contamination.items import item_texts, publishable
from evalbook.analyses.of_contamination.searching import scans, searches
from evalbook.contamination.neighbours import duplicates
from evalbook.contamination.scanning import scan
from evalbook.contamination.statuses import COPY, NEAR_COPY, NOT_FOUND
from evalbook.contamination.wording import plain
from evalbook.errors import Missing
from evalbook.models import Dataset
from evalbook.study import Study

NEAR = 0.9  # of each of two texts in the other


def _listed(
    task: object, names: np.ndarray, labels: np.ndarray, same: np.ndarray, near: np.ndarray
) -> pd.DataFrame:
    """Each item, and the earlier one that it repeats. `same` is the place of its first equal, `near` of a near one."""
    places = np.arange(len(names))
    twin = np.where(same < places, same, near)
    kind = np.select([same < places, near < places], [COPY, NEAR_COPY], NOT_FOUND)
    labels = labels.astype(str)
    # Near copies may differ just where it matters, so only equal items can conflict.
    conflict = (kind == COPY) & (labels != labels[twin]) & (labels != "") & (labels[twin] != "")
    repeats = np.where(kind == NOT_FOUND, "", names[twin])
    return pd.DataFrame({"task": task, "item": names, "repeats": repeats, "kind": kind, "conflict": conflict})


def _firsts(groups: np.ndarray) -> np.ndarray:
    return pd.Series(np.arange(len(groups))).groupby(groups).transform("min").to_numpy()


def _near_texts(study: Study, texts: pd.DataFrame, whole: pd.Series) -> np.ndarray:
    """For each text, the place of the first of its task that is nearly the same."""
    near = np.arange(len(texts))
    if not scans(searches(study)):  # the scan's start-up time is paid only where it has run anyway
        return near
    tasks, passages = texts["task"].to_numpy(), texts["passage"].to_numpy()
    questions = texts["text"].map(plain).to_numpy()
    items = pd.DataFrame({"text": whole, "task": tasks}).rename_axis("item")
    found = scan(items, whole, False, threshold=NEAR, keep=5, cache=study.cache).matches
    found = found[found["similarity"] >= NEAR]
    pairs = set(zip(found["item"], found["line"] - 1, strict=True))
    for item, other in pairs:
        # Two questions about one passage are not one question.
        one_question = not passages[item] or questions[item] == questions[other]
        if (other, item) in pairs and tasks[item] == tasks[other] and one_question:
            near[item] = min(near[item], other)
    return near


def _of_texts(study: Study, texts: pd.DataFrame) -> pd.DataFrame:
    whole, tasks = (texts["passage"] + "\n" + texts["text"]).str.strip(), texts["task"].to_numpy()
    labels = texts["answer"].map(plain).to_numpy(object, copy=True)
    for dataset in (each for each in study.datasets.values() if each.kind == "text"):
        own, targets = tasks == dataset.name, pd.Series(dataset.target, dataset.items, dtype=object)
        labels[own] = targets.reindex(texts["item"][own], fill_value="").to_numpy()
    content = whole.map(plain).mask(whole == "", texts["item"])
    same = _firsts(pd.factorize(texts["task"] + "\0" + content)[0])
    return _listed(tasks, texts["item"].to_numpy(), labels, same, _near_texts(study, texts, whole))


def _of_dataset(dataset: Dataset, near: float) -> pd.DataFrame:
    found, places = duplicates(dataset.test_inputs, near=near).items, np.arange(len(dataset.test))
    closest = np.minimum(found["nearest"], places).to_numpy()
    same, close = (np.where(found["status"] == kind, closest, places) for kind in (COPY, NEAR_COPY))
    return _listed(dataset.name, dataset.items[dataset.test], dataset.target[dataset.test], same, close)


def repeated_items(study: Study) -> pd.DataFrame:
    """A row for each test item, repeats first: `task`, `item`, and the earlier item that it `repeats`, if any.

    `kind` is copy, near copy or not found. A copy with another label or answer is a `conflict`.
    """
    near, texts = study.spec.contamination.near, item_texts(study)
    tables = [_of_texts(study, texts)] if len(texts) else []
    for dataset in (each for each in study.datasets.values() if each.kind in ("image", "table")):
        tables.append(study.cache.frame(partial(_of_dataset, dataset, near), "repeats", dataset.key, near))
    if not tables:
        raise Missing("Name a table of the items under `contamination.items`.")
    table = publishable(study, pd.concat(tables).sort_values(["conflict", "kind"], ascending=[False, True]))
    return table.assign(repeats=publishable(study, table.assign(item=table["repeats"]))["item"])
