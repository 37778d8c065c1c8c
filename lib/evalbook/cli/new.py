"""`evalbook new`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from evalbook.cli import refresh
from evalbook.cli._common import Assignments, Jobs


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to make.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="PATH", help="Results, a table of labelled examples, or a study to copy."
        ),
    ] = None,
    assignments: Assignments = None,
    gate: Annotated[
        bool, typer.Option("--gate", help="Make CI a release gate: it passes whenever the claim is supported.")
    ] = False,
    no_run: Annotated[
        bool,
        typer.Option("--no-run", help="Only write the files; `evalbook refresh` stores the results later."),
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Start a study of your own, with editable notebooks, tests and CI."""
    from evalbook.cli._questions import answered
    from evalbook.workbook.fork import plan, write

    fork = answered(lambda settings: plan(folder, source, settings, gate), source, assignments, hint=False)
    write(folder, fork)
    print("\n".join([f"Wrote {folder / 'study.yaml'}, its notebooks, tests and CI.", *fork.notes]), flush=True)
    if not no_run:
        refresh.command(folder / "notebooks", jobs)
    print(f"Next: cd {shlex.quote(str(folder))} && evalbook run")
