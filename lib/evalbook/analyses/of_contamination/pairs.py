"""Test items beside what was found of them."""

import numpy as np
import pandas as pd

from evalbook import text
from evalbook.analyses.of_contamination.items import KEY, need_quotes, publishable
from evalbook.analyses.of_contamination.searching import SPLIT, need_searches, scans
from evalbook.contamination.neighbours import Duplicates, thumbnails
from evalbook.contamination.statuses import COPY, FLAGGED
from evalbook.contamination.wording import side_by_side
from evalbook.models import Dataset
from evalbook.models.dataset import take
from evalbook.study import Study


def _spaced(rows: pd.DataFrame, limit: int) -> pd.DataFrame:
    """Rows at even steps, so that the weakest matches are shown with the best."""
    places = np.linspace(0, len(rows) - 1, min(limit, len(rows)))
    return rows.iloc[places.round().astype(int)]


def _nearest(study: Study) -> pd.DataFrame:
    """Each test image or row with its nearest training example, closest first. `test` and `train` are places."""
    tables = []
    for search in need_searches(study):
        if isinstance(search.found, Duplicates):
            dataset, found = study.datasets[search.task], search.found.items
            places = {"test": dataset.test, "train": dataset.train[found["nearest"]]}
            tables.append(search.items.assign(**places, distance=found["distance"], inputs=dataset.kind))
    if not tables:
        return pd.DataFrame(columns=[*KEY, "status", "test", "train", "distance", "inputs"])
    return pd.concat(tables).sort_values("distance", kind="stable")


def matches(study: Study) -> pd.DataFrame:
    """A row for each match, without its text: `task`, `item`, `file`, `line`, `kind` and whether it is `complete`.

    Texts have a `part` and a `similarity`; images and rows have a `distance`.
    """
    columns = [*KEY, "file", "line", "kind"]
    tables = [scan.matches[[*columns, "part", "similarity"]] for _, scan in scans(need_searches(study))]
    if len(close := _nearest(study)):
        close = close.assign(file=SPLIT, line=close["train"] + 1, kind=close["status"])
        tables.append(close.loc[close["kind"].isin(FLAGGED), [*columns, "distance"]])
    table = pd.concat(tables, ignore_index=True)
    partial = table["similarity"] < 1 if "similarity" in table else False
    table["complete"] = (table["kind"] == COPY) & np.logical_not(partial)
    return publishable(study, table.sort_values("complete", ascending=False, kind="stable"))


def _text_pairs(study: Study, limit: int) -> list[tuple]:
    found = [scan.matches.merge(search.items, on=KEY) for search, scan in scans(need_searches(study))]
    if not found:
        return []
    ranked = pd.concat(found).sort_values(["kind", "similarity"], ascending=[True, False], kind="stable")
    best = ranked.drop_duplicates(KEY)
    # Word-for-word copies are all alike, so two of them are enough.
    varied = best[best.groupby(["kind", "similarity"]).cumcount() < 2]
    return [
        (
            f"{row['task']}: {row['item']}",
            *side_by_side(row[row["part"]], row["excerpt"]),
            f"{row['file']}, {'example' if row['file'] == SPLIT else 'line'} {row['line']:,}",
            f"{row['kind']} ({row['part']}), {row['similarity']:.0%}",
        )
        for _, row in _spaced(varied, limit).iterrows()
    ]


def _in_words(dataset: Dataset, row: int) -> str:
    values = np.asarray(take(dataset.inputs, np.array([row])), object).ravel()
    words = [text.number(value) if isinstance(value, float) else str(value)[:30] for value in values[:8]]
    if len(values) > 8:
        words.append("…")
    return f"{', '.join(words)} → {dataset.target[row]}"


def matched_pairs(study: Study, limit: int = 6) -> pd.DataFrame:
    """Up to `limit` flagged texts and as many rows of tables, from the strongest match to the weakest.

    Columns: `item`, the `test` item and the `training` text (with shared words marked), `where` and `match`.
    """
    need_quotes(study)
    close = _nearest(study)
    close = close[(close["inputs"] == "table") & close["status"].isin(FLAGGED)]
    rows = [
        (
            f"{row.task}: {row.item}",
            _in_words(study.datasets[row.task], row.test),
            _in_words(study.datasets[row.task], row.train),
            f"{SPLIT}, example {row.train + 1:,}",
            f"{row.status}, distance {row.distance:.2f}",
        )
        for row in _spaced(close, limit).itertuples()
    ]
    return pd.DataFrame(
        _text_pairs(study, limit) + rows, columns=["item", "test", "training", "where", "match"]
    )


def image_pairs(study: Study, limit: int = 6) -> pd.DataFrame:
    """Some `test` images beside their nearest `training` image, with `task`, `item`, `status` and `distance`.

    Where fewer than `limit` are flagged, the next closest are added, so that a reader can judge the threshold.
    """
    need_quotes(study)
    close = _nearest(study).query("inputs == 'image'")
    flagged = close[close["status"].isin(FLAGGED)]
    shown = _spaced(flagged, limit) if len(flagged) >= limit else close.head(limit)
    pairs = [
        thumbnails(np.asarray(study.datasets[row.task].inputs[[row.test, row.train]]), 64)
        for row in shown.itertuples()
    ]
    table = shown[[*KEY, "status", "distance"]].reset_index(drop=True)
    return table.assign(test=[pair[0] for pair in pairs], training=[pair[1] for pair in pairs])
