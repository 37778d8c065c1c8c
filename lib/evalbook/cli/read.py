"""`evalbook read`."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evalbook.cli._common import Assignments
from evalbook.errors import InputError
from evalbook.text import printable

if TYPE_CHECKING:
    from evalbook.readers import Reading
    from evalbook.study import Study

ROWS = 30


def _lines(study: "Study", limit: int) -> Iterator[str]:
    from evalbook import text
    from evalbook.analyses.comparability import differences
    from evalbook.analyses.evidence import what_was_read

    section, board = what_was_read(study), study.panel.board
    yield repr(section)
    for table in section.tables:
        frame = table.flat
        yield from ("", table.caption)
        if "note" in frame:
            for kind, file, words in frame.head(limit).itertuples(index=False):
                yield f"  {kind}: {file + ': ' if file else ''}{words}"
        else:
            shown = frame.head(limit).to_string(index=False, na_rep="–", float_format="{:.6g}".format)
            yield from textwrap.indent(shown, "  ").split("\n")
        if len(frame) > limit:
            yield f"  … and {len(frame) - limit:,} more; --all shows them"
    claimed = study.spec.claim.model
    model = claimed if claimed and claimed in board.index else board.count(axis=1).idxmax()
    found = differences(study, study.panel, model, list(board.index.drop(model)))
    if len(apart := board.index[board.loc[:, board.loc[model].notna()].count(axis=1) == 0]):
        found.append(f"{model} has no task in common with {text.listing(apart)}.")
    if found:
        yield from ("", "Comparability", *(f"  {each}" for each in found))


def _write(study: "Study", reading: "Reading", out: Path) -> None:
    from evalbook.cache import write_atomically
    from evalbook.readers import scores_csv

    if out.exists() and any(out.samefile(path) for path in (*reading.files, study.source)):
        raise InputError(f"{out} is one of the files that were read, and stays as it is. Choose another --out.")
    # Win shares cannot be turned back into votes.
    only_votes = reading.votes is not None and list(study.scores["task"].cat.categories) == ["votes"]
    table = reading.votes if only_votes and reading.votes is not None else study.scores
    parquet = out.suffix.lower() == ".parquet"
    write_atomically(out, table.to_parquet(index=False) if parquet else scores_csv(table).encode("utf-8-sig"))


def command(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A results file or folder, or a study file.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the scores as CSV or Parquet.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help=f"Show every row, not the first {ROWS}.")] = False,
    assignments: Assignments = None,
) -> None:
    """Show what was understood of some results, and what was left out."""
    from evalbook.cli._questions import answered
    from evalbook.study.loading import open_study, without_models

    def work(settings: dict[str, Any]) -> "tuple[Study, Reading, list[str]]":
        study = without_models(open_study(path, settings=settings))
        if study.reading is None:
            raise InputError(f"{path} lists no `results` to read; `evalbook run` produces its scores.")
        return study, study.reading, list(_lines(study, 10**9 if everything else ROWS))

    study, reading, lines = answered(work, path, assignments)
    if out is not None:
        _write(study, reading, out)
        lines += ["", f"Scores: {out}"]
    # A model's name must not be able to steer the terminal.
    print("\n".join(map(printable, lines)))
