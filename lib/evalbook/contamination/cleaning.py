"""Write a corpus without its matching records, in the same layout and formats."""

import codecs
import csv
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from evalbook import parallel
from evalbook.contamination import streams
from evalbook.contamination.corpus import BLOCK, Shard
from evalbook.errors import InputError

_STAGING = ".writing-"
_JSON_MARK = re.compile(rb'"(?:[^"\\]++|\\.)*+("|\\?\Z)|[\[\]{},]', re.S)
_JSON_LIST = re.compile(rb'(\xef\xbb\xbf)?\s*\[\s*[\[{"]')


def places(files: Sequence[Shard], target: Path) -> list[Path]:
    """Where each file goes under `target`. Refuses a target that could lose or mix with anything."""
    where = target.resolve()
    if where.exists() and (
        not where.is_dir() or any(not each.name.startswith(_STAGING) for each in where.iterdir())
    ):
        raise InputError(f"{target} is not an empty folder. The cleaned corpus needs one of its own.")
    if any(file.texts is not None for file in files):
        raise InputError("only files can be cleaned.")
    for file in files:
        if file.filesystem is None and file.searched and where.is_relative_to(Path(file.root).resolve()):
            raise InputError(
                f"{target} is inside the corpus, so it would become part of it. Choose a folder outside."
            )
    top = os.path.commonpath([file.root for file in files])
    inside = [Path(os.path.relpath(file.place, top)) for file in files]
    if len(set(inside)) < len(inside) or any(".." in each.parts or not each.parts for each in inside):
        raise InputError("these files do not fit in one folder under their own names. Clean them one by one.")
    return inside


def _without_lines(source: IO[bytes], sink: IO[bytes], lines: np.ndarray) -> None:
    line = 1  # the one that the next byte belongs to
    while block := source.read(BLOCK):
        breaks = block.count(b"\n")
        if len(own := lines[slice(*np.searchsorted(lines, [line, line + breaks + 1]))] - line):
            starts = [0, *(np.flatnonzero(np.frombuffer(block, np.uint8) == 10) + 1).tolist(), len(block)]
            kept = zip([0, *(starts[k + 1] for k in own)], [*(starts[k] for k in own), len(block)], strict=True)
            block = b"".join(block[start:stop] for start, stop in kept)
        sink.write(block)
        line += breaks


def _rows(source: IO[bytes], delimiter: str) -> Iterator[bytes]:
    """A table's rows as they stand, which may hold line breaks."""
    held: list[bytes] = []

    def lines() -> Iterator[str]:
        for line in source:
            held.append(line)
            yield line.decode("latin-1").replace("\r", " ")

    limit = csv.field_size_limit(2**31 - 1)
    try:
        for _ in csv.reader(lines(), delimiter=delimiter):
            yield b"".join(held)
            held.clear()
    finally:
        csv.field_size_limit(limit)


def _elements(source: IO[bytes]) -> Iterator[bytes]:
    """A JSON list as its opening, each element with the comma before it, and its closing."""
    data, start, at, depth = b"", 0, 0, 0
    while more := source.read(BLOCK):
        data, at, start = data[start:] + more, at - start, 0
        for mark in _JSON_MARK.finditer(data, at):
            if mark[1] not in (None, b'"'):  # a string that goes on in the next block
                break
            at, sign = mark.end(), data[mark.start()]
            depth += (sign in b"[{") - (sign in b"]}")
            if (depth, chr(sign)) in ((1, "["), (1, ","), (0, "]")):
                stop = at if sign in b"[" else mark.start()
                yield data[start:stop]
                start = stop
    yield data[start:]


def _outside(pieces: Iterator[bytes], spans: np.ndarray) -> Iterator[bytes]:
    """The pieces that touch none of these spans of bytes."""
    waiting, at = sorted(spans.tolist(), reverse=True), 0
    for piece in pieces:
        while waiting and waiting[-1][1] <= at:
            waiting.pop()
        at += len(piece)
        if not waiting or waiting[-1][0] >= at:
            yield piece


def _without_spans(file: Shard, source: io.BufferedReader, spans: np.ndarray) -> Iterator[bytes]:
    """Running text less the records that hold a match: a table's rows, a JSON list's elements, or lines."""
    suffixes, head = PurePosixPath(file.name.lower()).suffixes[-2:], source.peek(4096)
    if ".json" in suffixes and _JSON_LIST.match(head):
        for number, piece in enumerate(_outside(_elements(source), spans)):
            yield piece.removeprefix(b",") if number == 1 else piece
    elif ".json" in suffixes and head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        raise InputError("one JSON object, so it has no records to remove. Convert it to JSON Lines.")
    elif ".csv" in suffixes or ".tsv" in suffixes:
        yield from _outside(
            _rows(source, max(",;\t", key=head.partition(b"\n")[0].decode("latin-1").count)), spans
        )
    else:
        yield from _outside(iter(source), spans)


class _Job(NamedTuple):
    file: Shard
    path: Path
    lines: np.ndarray
    spans: np.ndarray
    """Of running text: the first and last byte of each match."""


def _write(job: _Job) -> None:
    file, path, lines, spans = job
    path.parent.mkdir(parents=True, exist_ok=True)
    if file.filesystem is None and not len(lines):
        shutil.copyfile(file.path, path)
        return
    try:
        with streams.opened(file) as source, streams.created(path, file.compression) as sink:
            if not len(lines):
                shutil.copyfileobj(source, sink, BLOCK)
            elif file.columnar:
                from evalbook.contamination.columnar import Columnar

                Columnar(source, str(file.format)).write_without(lines, sink)
            elif len(spans):
                for piece in _without_spans(file, source, spans):
                    sink.write(piece)
            else:
                _without_lines(source, sink, lines)
    except InputError as error:
        raise error.within(f"cleaning {file.name}") from error


def _job(file: Shard, path: Path, marks: pd.DataFrame | None) -> _Job:
    found = np.zeros((0, 3), int) if marks is None else marks[["line", "start", "stop"]].to_numpy()
    return _Job(file, path, np.unique(found[:, 0]), found[found[:, 1] >= 0, 1:])


def clean(
    files: Sequence[Shard],
    marks: pd.DataFrame,
    target: Path,
    jobs: int,
    search: Callable[[list[Shard]], pd.DataFrame],
    unchanged: Callable[[], bool],
) -> pd.DataFrame:
    """Write `files` under `target` without what `marks` name, all or nothing. Returns the marks that were acted on.

    In running text a removal brings other lines together, so `search` is asked again until it finds nothing.
    """
    inside, target = places(files, target), target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=target if target.exists() else target.parent, prefix=_STAGING
    ) as folder:
        draft, removed = Path(folder, "corpus"), [marks]
        by_file = dict(list(marks.groupby("file")))
        waiting = [_job(file, draft / inside[k], by_file.get(k)) for k, file in enumerate(files)]
        with parallel.progress_bar("cleaning", sum(file.size for file in files)) as advance:
            parallel.run_each(_write, waiting, lambda k, _: advance(files[k].size), jobs)
        again = [k for k, job in enumerate(waiting) if len(job.spans)]
        while again:
            written = [_as_written(files[k], draft / inside[k]) for k in again]
            more = search(written)
            for k, found in more.groupby("file"):
                _write(_job(written[k], Path(folder, "next"), found))
                Path(folder, "next").replace(written[k].path)
            removed.append(more.assign(file=np.array(again)[more["file"]], line=-1))
            again = sorted(set(removed[-1]["file"]))
        if not unchanged():
            raise InputError("the corpus changed while it was being cleaned. Nothing was written.")
        if target.exists():
            for each in list(draft.iterdir()):
                each.replace(target / each.name)
        else:
            draft.replace(target)
    return pd.concat(removed, ignore_index=True)


def _as_written(file: Shard, path: Path) -> Shard:
    name = PurePosixPath(file.name).name
    return replace(file, name=name, path=str(path), size=path.stat().st_size, version="", filesystem=None)
