"""Execute a notebook, or a folder of them, in place, as nbval will."""

import ast
import contextlib
import copy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat

from evalbook.analyses.overview import decide
from evalbook.cache import write_atomically
from evalbook.checks import PILLARS
from evalbook.errors import InputError
from evalbook.study import Study
from evalbook.study.loading import open_study
from evalbook.verdict import stored_outcomes
from evalbook.workbook.collecting import collect
from evalbook.workbook.kernels import Executed, kernels
from evalbook.workbook.notebooks import SUMMARY, own_notebooks, stripped, tagged
from evalbook.workbook.privacy import scrubbed
from evalbook.workbook.runner import Progress, prepare


def _study_of(path: Path) -> Study:
    """The study that a notebook's `parameters` cell names."""
    cells = nbformat.read(path, 4).cells
    injected = [cell for cell in cells if tagged(cell, "injected-parameters")]  # by `evalbook run`
    source = "\n".join(cell.source for cell in cells if tagged(cell, "parameters") or cell in injected)
    try:
        named = {
            ast.unparse(s.targets[0]): s.value for s in ast.parse(source).body if isinstance(s, ast.Assign)
        }
        study = ast.literal_eval(named["study_path"])
        settings = ast.literal_eval(named["settings"]) if injected and "settings" in named else None
    except (SyntaxError, ValueError, KeyError):
        raise InputError(f"{path}: the `parameters` cell must set `study_path` to a quoted path.") from None
    return open_study(path.parent / study if (path.parent / study).exists() else study, settings=settings)


def refresh(path: Path, jobs: int, progress: Progress = contextlib.nullcontext) -> dict[str, str]:
    """Renew the stored outputs, with each notebook's own parameters. One that crashes is left as it was.

    A folder with all five notebooks also gets their `verdict.json`. Returns the errors by notebook.
    """
    folder = path.parent if path.is_file() else path
    notebooks = {name: each for name, each in own_notebooks(folder).items() if path in (folder, each)}
    if not notebooks:
        raise InputError(f"there are no evalbook notebooks in {path}.")
    stored, whole = folder / "verdict.json", {SUMMARY, *PILLARS} <= set(notebooks)
    if whole and stored.exists():
        try:
            stored_outcomes(stored)
        except InputError:
            raise InputError(f"{stored} is not a verdict of this evalbook, and stays. Move it.") from None
    study = _study_of(notebooks.get(SUMMARY) or next(iter(notebooks.values())))
    study.jobs = jobs
    with progress("evidence"):
        prepare(study, notebooks)
    with ThreadPoolExecutor(jobs) as threads, kernels({}) as pool:

        def renew(name: str) -> Executed:
            before = notebooks[name].read_bytes()
            with progress(name):
                done = pool.execute(notebooks[name], {}, folder.resolve())
            if notebooks[name].read_bytes() != before:
                return Executed(done.notebook, "It was edited while it ran.")
            if done.error is None:
                kept = stripped(copy.deepcopy(scrubbed(done, study, results_too=False).notebook))
                write_atomically(notebooks[name], f"{nbformat.writes(kept)}\n".encode())
            return done

        # The summary goes last, to find the pillars' work in the cache.
        order = sorted(notebooks, key=lambda name: name == SUMMARY)
        runs = dict(zip(order, threads.map(renew, order), strict=True))
    checks, errors = collect(study, runs)
    if not errors and whole:
        write_atomically(stored, decide(study, checks, {}).to_json().encode())
    return errors
