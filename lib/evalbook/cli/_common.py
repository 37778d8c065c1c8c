"""Arguments and progress display that several commands share."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

StudyArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[STUDY]",
        help="A study file, a shipped study's name, or a results file or folder. Default: ./study.yaml, else classic.",
        show_default=False,
    ),
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", min=1, metavar="N", help="Cores to use in all. Default: every core.")
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Any key of the study file, such as claim.margin=0.01; repeatable."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask cluster.")
]


def study_or_default(study: str | None) -> str:
    return study or ("study.yaml" if Path("study.yaml").is_file() else "classic")


def cores(jobs: int | None) -> int:
    import joblib

    return jobs or int(joblib.cpu_count())


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str], contextlib.AbstractContextManager[None]]]:
    """Gives a context for each named step: a spinner on a terminal while it runs, then a line with its time."""
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from evalbook.parallel import console

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(*columns, console=console(), transient=True, disable=not sys.stderr.isatty()) as display:

        @contextlib.contextmanager
        def step(name: str) -> Iterator[None]:
            task, start = display.add_task(name), time.perf_counter()
            yield
            display.remove_task(task)
            display.console.print(
                f"  {name:<14}{time.perf_counter() - start:6.1f} s", markup=False, highlight=False
            )

        yield step
