"""Run a scan's tiers over a corpus, and put what they find in tables. Items and files are named by their places."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from evalbook.contamination.encoder import Source
from evalbook.contamination.index import FIELDS, Benchmark, catalogue, groups
from evalbook.contamination.rules import measures
from evalbook.contamination.shards import Settings, scan_shard
from evalbook.contamination.statuses import KINDS, NOT_FOUND, TOO_SHORT
from evalbook.contamination.totals import Totals, Work, add_up

MATCHES = ["item", "file", "line", "record_id", "kind", "similarity", "excerpt", "part"]
MARKS = ["file", "line", "record_id", "item", "kind", "similarity", "start", "stop"]


def _by_words(
    benchmark: Benchmark, places: np.ndarray, settings: Settings, work: Work
) -> tuple[Totals, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """One pass for one group of items, which have these `places` among all: its totals, items, matches and marks."""
    if work.scheduler:
        catalogue(benchmark)  # refuses an item that is too long here, before it is sent anywhere
    searching = functools.partial(scan_shard, benchmark, settings)
    totals = add_up(searching, (benchmark.key, settings), work, settings.keep, "scanning")
    totals.require_complete(settings.fields)
    known = catalogue(benchmark)
    links = pd.DataFrame(known.links, columns=["item", "part", "field"]).assign(item=places[known.links[:, 0]])
    items = pd.DataFrame({"searched": known.stands_alone}, places)
    for name, values, kind in (("documents", totals.documents, int), ("copied", totals.best, float)):
        by_part = pd.Series(dict(values), dtype=kind).reindex(links["part"], fill_value=0)
        items[name] = by_part.groupby(links["item"].to_numpy()).max().reindex(places, fill_value=0)
    items = items.join(measures(known, totals.longest, benchmark.tasks).set_axis(places))
    return totals, items, links.merge(totals.matched()), links.merge(totals.marked())


def _labelled(places: pd.Series, labels: Sequence[str]) -> pd.api.extensions.ExtensionArray:
    return pd.array(np.array(labels, object)[places], "str")


def tables(
    benchmark: Benchmark, settings: Settings, work: Work, source: Source | None, everything: bool
) -> dict[str, pd.DataFrame]:
    """`items`, `matches`, `files` and `faults` as in a `Scan`; `marks`, every match where the settings ask for it;
    and `about`, one row."""
    passes = [_by_words(group, places, settings, work) for places, group in groups(benchmark)]
    totals, by_chance = passes[0][0], 0.0
    items, matches, marks = (pd.concat([each[k] for each in passes]) for k in (1, 2, 3))
    items = items.sort_index().reset_index(drop=True)
    if source:
        from evalbook.contamination.semantic import search

        texts = benchmark.fields["text"]
        if similar := search(source, everything, texts, benchmark.tasks, settings.fields, marks, work):
            marks, by_chance = pd.concat([marks, similar.marks]), similar.by_chance
            matches = pd.concat([matches, similar.marks.assign(field=0, part=0)[matches.columns]])
            items.loc[similar.searched, "searched"] = True
            more = similar.marks.drop_duplicates(["item", "file", "line"])["item"].value_counts()
            items["documents"] = np.maximum(items["documents"], more.reindex(items.index, fill_value=0))
    order = ["item", "kind", "similarity", "file", "line", "field", "part"]
    matches = matches.sort_values(order, ascending=[name != "similarity" for name in order])
    matches = matches.drop_duplicates(["item", "file", "line"]).groupby("item").head(settings.keep)
    names = [file.name for file in work.files]
    matches = matches.assign(
        kind=_labelled(matches["kind"], KINDS),
        part=_labelled(matches["field"], FIELDS),
        file=_labelled(matches["file"], names),
    )
    best = matches.drop_duplicates("item").set_index("item").reindex(items.index)
    items.insert(
        0, "status", best["kind"].fillna(pd.Series(np.where(items.pop("searched"), NOT_FOUND, TOO_SHORT)))
    )
    items.insert(1, "similarity", best["similarity"])
    counts = [
        (name, each["documents"], each["size"], each["bad"])
        for name, each in zip(names, totals.counts, strict=True)
    ]
    faults = [
        (names[file], totals.line(file, start, line), cause)
        for file, found in enumerate(totals.faults)
        for start, line, cause in found
    ]
    order = ["file", "line", "kind", "similarity", "item", "start"]
    marks = marks.sort_values(order, ascending=[name != "similarity" for name in order])
    marks = marks.drop_duplicates(["file", "line", "start"])
    return {
        "items": items,
        "matches": matches[MATCHES].reset_index(drop=True),
        "files": pd.DataFrame(counts, columns=["file", "documents", "bytes", "bad_lines"]),
        "faults": pd.DataFrame(faults, columns=["file", "line", "cause"]).astype(
            {"file": "str", "line": int, "cause": "str"}
        ),
        "marks": marks.assign(kind=_labelled(marks["kind"], KINDS))[MARKS].reset_index(drop=True),
        "about": pd.DataFrame({"by_chance": [by_chance]}),
    }
