"""The search by meaning: propose passages, encode them, and keep those that chance does not explain."""

import contextlib
import functools
import itertools
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evalbook import parallel
from evalbook.cache import Cache
from evalbook.contamination import encoder, meaning, passages
from evalbook.contamination.corpus import Shard, unpacked_size
from evalbook.contamination.encoder import Encoder, Source
from evalbook.contamination.reading import Batch, Reader
from evalbook.contamination.shards import MAX_EXCERPT, Tally, counted
from evalbook.contamination.statuses import KINDS, SIMILAR
from evalbook.contamination.totals import Work, add_up
from evalbook.errors import InputError

BLOCK = 1 << 16  # bytes handled at a time
TASK = (
    4 * BLOCK
)  # of a corpus that is encoded in full: half a minute's work, which is the most that a kill loses
CONTEXT = 3000  # bytes of running text around a block
WIDER = 2.5
# The false alarms to expect are held to a share of the unflagged items, and to less where little is found.
FALSE_SHARE, FALSE_OF_FOUND, FALSE_SHARE_ALWAYS = 0.025, 0.1, 0.005
SECOND_TAIL = 0.01  # of the null, for a further item in a record that holds one already
TAILS = np.geomspace(0.25, 1e-9, 200)  # the shares of the null that a threshold may let through
# A typical null, which stands in where a handful of items cannot make their own.
_TYPICAL = 0.42 - 0.1 * np.log(-np.log((np.arange(20) + 0.5) / 20))
_SIFTING = 1 / 100  # the time to sift a byte for candidates, beside the time to encode it


def _candidates(
    known: meaning.Meaning,
    model: Encoder,
    everything: bool,
    parts: list[str],
    document: np.ndarray,
    paragraph: np.ndarray,
) -> list[tuple[int, int]]:
    """The runs of these sentences that are worth encoding whole."""
    tokens = model.tokens(parts)
    sizes = np.array([len(each) for each in tokens])
    spaces = [(known.by_tokens, meaning.token_sums(model, tokens, known.token_weights))]
    if everything:
        spaces.append((known.whole, model.vectors(tokens) * sizes[:, None].astype("f")))
    found = set()
    for space, vectors in spaces:
        runs = passages.best_runs(vectors @ space.whitening, sizes, document, space.items, known.lengths)
        start = np.flatnonzero(runs.similarity >= space.gate)
        start = start[passages.apart(start, runs.stop[start], runs.similarity[start])]
        found |= set(zip(start.tolist(), runs.stop[start].tolist(), strict=True))
    # The best run is often a part of the passage, so a paragraph or a document that is not much longer is tried too.
    before = np.cumsum([0, *sizes])
    for (first, stop), unit in itertools.product(list(found), (paragraph, document)):
        low, high = np.searchsorted(unit, unit[first]), np.searchsorted(unit, unit[stop - 1], "right")
        if before[high] - before[low] <= min(
            WIDER * (before[stop] - before[first]), passages.STRETCH * known.lengths[-1]
        ):
            found.add((int(low), int(high)))
    return sorted(found)


def _marks(known: meaning.Meaning, model: Encoder, everything: bool, batch: Batch) -> Iterator[tuple]:
    """A row of `Tally.marks` for each passage that is at all like an item."""
    skip = max(0, batch.own[0] - CONTEXT) if batch.own else 0
    contents = [batch.content[:-1][skip : batch.own[1] + CONTEXT]] if batch.own else batch.texts
    texts = [passages.readable(each) for each in contents]
    spans = [(number, *span) for number, text in enumerate(texts) for span in passages.sentences(text)]
    if not spans:
        return
    parts, document = (
        [texts[number][start:stop] for number, start, stop in spans],
        np.array([span[0] for span in spans]),
    )
    breaks = [a[0] != b[0] or texts[a[0]].count("\n", a[2], b[1]) > 1 for a, b in itertools.pairwise(spans)]
    if not (runs := _candidates(known, model, everything, parts, document, np.cumsum([0, *breaks]))):
        return
    places = [(spans[first][0], spans[first][1], spans[stop - 1][2]) for first, stop in runs]
    quoted = [" ".join(texts[number][start:stop].split()) for number, start, stop in places]
    judged = [
        known.judge(some := quoted[at : at + 250], model.vectors(model.tokens(some)))
        for at in range(0, len(quoted), 250)
    ]
    view, cosine, score = map(np.concatenate, zip(*judged, strict=True))
    for k in passages.apart([run[0] for run in runs], [run[1] for run in runs], score):
        number, *ends = places[k]
        start, stop = (skip + len(texts[number][:end].encode()) for end in ends)
        if cosine[k] < meaning.LEAST_COSINE or (batch.own and not batch.own[0] <= start < batch.own[1]):
            continue
        line = batch.lines[number] + (batch.content.count(b"\n", 0, start) if batch.own else 0)
        span = (batch.offset + start, batch.offset + stop) if batch.own else (-1, -1)
        similarity, strength = round(float(cosine[k]), 3), round(float(score[k]), 3)
        excerpt = quoted[k][:MAX_EXCERPT]
        yield (
            line,
            int(view[k]),
            KINDS.index(SIMILAR),
            similarity,
            batch.record_id(line),
            *span,
            strength,
            excerpt,
        )


def search_shard(known: meaning.Meaning, fields: Sequence[str], everything: bool, shard: Shard) -> Tally:
    """A shard's passages that are like some item. Which of them count is decided when all are in."""
    model, reader = encoder.load(known.source), Reader(shard, fields, BLOCK)
    try:
        marks = [mark for batch in reader.batches() for mark in _marks(known, model, everything, batch)]
    except InputError as error:
        return Tally(error=str(error))
    return counted(reader)._replace(marks=marks)


def bars(null: np.ndarray) -> np.ndarray:
    """The score that each share in `TAILS` of the null exceeds."""
    seen = max(0.05, 5 / len(null))  # beyond this share, the tail is continued as an exponential
    edge = np.quantile(null, 1 - seen)
    beyond = edge + np.mean(null[null >= edge] - edge) * np.log(seen / TAILS)
    return np.where(seen <= TAILS, np.quantile(null, 1 - TAILS), beyond)


def threshold(
    null: np.ndarray, best: np.ndarray, scores: np.ndarray, items: int, found: int
) -> tuple[float, float]:
    """The lowest score at which few enough false alarms are expected, and their number.

    `scores` are those of the passages in records that the word-level tiers left, and `best` the highest in each one's
    record; those tiers `found` so many items. The passages under a threshold show how many look-alikes the corpus
    holds, and the null what share of those would pass it. Taking the flagged records away cannot lower it.
    """
    tried = bars(null)
    under = np.searchsorted(np.sort(best[scores >= np.quantile(null, 0.1)]), tried)
    false = (under + 1) * TAILS / (0.9 - TAILS)
    flagged = found + len(scores) - np.searchsorted(np.sort(scores), tried)
    others = np.minimum(FALSE_OF_FOUND * flagged, FALSE_SHARE * (items - flagged))
    lowest = np.append(np.flatnonzero(false <= np.maximum(others, FALSE_SHARE_ALWAYS * items)), -1)[0]
    return float(tried[lowest]), float(false[lowest])


@dataclass(frozen=True)
class Similar:
    """What the search by meaning found."""

    marks: pd.DataFrame
    """As `Totals.marked`, with `item` in place of `part`."""
    searched: np.ndarray
    """The items that were long enough to look for."""
    by_chance: float


@contextlib.contextmanager
def _threads(count: int) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _announce(model: Encoder, texts: Sequence[str], size: int, everything: bool, workers: int) -> None:
    """Say how long it will take, from the time to encode a few items."""
    sample = [each[:1000] for each in texts[:: max(1, len(texts) // (16 if model.device == "cpu" else 512))]]
    model.vectors(model.tokens(sample[:1]))
    start = time.perf_counter()
    model.vectors(model.tokens(sample))
    pace = (time.perf_counter() - start) / max(1, sum(len(each.encode(errors="replace")) for each in sample))
    sifting = size * max(pace * _SIFTING, 5e-7)  # a GPU does not help with that
    seconds = (
        pace * (sum(min(len(each), 2000) for each in texts) + 1.5 * size * everything) + sifting
    ) / workers
    unit, length = ("hours", 3600) if seconds > 5400 else ("minutes", 60) if seconds > 90 else ("seconds", 1)
    how = (
        "all of the corpus"
        if everything
        else "the best candidates, and longer if much of the corpus is like the items"
    )
    print(
        f"Searching by meaning on the {'CPU' if model.device == 'cpu' else 'GPU'}: about {max(2, round(seconds / length))} "
        f"{unit} to encode {how}. A stopped scan resumes.",
        file=sys.stderr,
        flush=True,
    )


def search(
    source: Source,
    everything: bool,
    texts: Sequence[str],
    tasks: Sequence[str],
    fields: Sequence[str],
    by_words: pd.DataFrame,
    work: Work,
) -> Similar | None:
    """None where no item is long enough. `by_words` has the `item`, `file` and `line` of every word-level match."""
    model = encoder.load(source)
    # One process keeps a GPU busy.
    work = replace(work, jobs=work.jobs if model.device == "cpu" else 1)
    with _threads(1):
        _announce(
            model, texts, unpacked_size(work.files), everything, parallel.workers(work.jobs, work.scheduler)
        )
    with _threads(work.jobs):
        known = meaning.describe(source, model, texts, tasks, functools.partial(_vectors, source, work.cache))
    if known is None:
        return None
    if everything:
        work = replace(work, stripes=lambda file: -(-unpacked_size([file]) // TASK))
    with _threads(1):
        searching = functools.partial(search_shard, known, fields, everything)
        totals = add_up(searching, (source, everything, texts, tasks, fields), work, 1, "by meaning")
    totals.require_readable()
    return _beyond_chance(known, everything, totals.marked(), by_words)


def _beyond_chance(
    known: meaning.Meaning, everything: bool, marks: pd.DataFrame, by_words: pd.DataFrame
) -> Similar:
    null, record = np.concatenate([known.null if everything else known.gated_null, _TYPICAL]), ["file", "line"]
    marks = pd.DataFrame(known.links, columns=["item", "part"]).merge(marks)
    best = marks.groupby(record)["score"].transform("max")
    taken = pd.MultiIndex.from_frame(marks[record]).isin(pd.MultiIndex.from_frame(by_words[record]))
    # A view that several items share is one passage, and so are several passages like one item.
    left = marks.assign(best=best)[~taken].drop_duplicates([*record, "part", "score"])
    left = left.groupby([*record, "item"])[["best", "score"]].max()
    searched = np.unique(known.links[:, 0])
    found = by_words["item"].nunique()
    bar, false = threshold(null, left["best"].to_numpy(), left["score"].to_numpy(), len(searched), found)
    # The rest of a record that holds an item is of the items' kind, and so is like some of them by chance.
    second = max(bar, bars(null)[np.searchsorted(-TAILS, -SECOND_TAIL)])
    passed = marks["score"] >= np.where(taken | (marks["score"] < best), second, bar)
    return Similar(marks[passed].drop(columns="part"), searched, false)


def _vectors(source: Source, cache: Cache | None, tokens: list[list[int]]) -> np.ndarray:
    """The items' vectors, stored as they are made."""

    def of(some: list[list[int]]) -> np.ndarray:
        key = cache and cache.key(source, np.fromiter(itertools.chain(*some, map(len, some)), np.int32))
        if cache and key and (stored := cache.get(key)):
            return np.frombuffer(stored, "f").reshape(len(some), -1)
        vectors = encoder.load(source).vectors(some)
        if cache and key:
            cache.put(key, vectors.tobytes())
        return vectors

    return np.vstack([of(tokens[at : at + 1000]) for at in range(0, len(tokens), 1000)])
