"""One run: fill the cache, execute the notebooks side by side, and write the output folder."""

import contextlib
import copy
import pickle
import re
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat

from evalbook.analyses import pillars
from evalbook.analyses.overview import decide
from evalbook.checks import PILLARS, transport
from evalbook.errors import unknown
from evalbook.study import SHIPPED, Study
from evalbook.study.loading import HANDOVER
from evalbook.study.settings import shown
from evalbook.verdict import Verdict
from evalbook.workbook import output
from evalbook.workbook.collecting import collect
from evalbook.workbook.kernels import Executed, kernels
from evalbook.workbook.manifest import manifest
from evalbook.workbook.notebooks import SUMMARY, notebooks_for, stripped, tagged
from evalbook.workbook.privacy import path_from, scrubbed
from evalbook.workbook.report import report

Progress = Callable[[str], contextlib.AbstractContextManager[object]]
# Notebooks run side by side, so each keeps to one thread.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_LOAD = re.compile(r"(load_study\(\s*study_path\b[^()*]*?),?\s*\)")


def prepare(study: Study, names: Collection[str]) -> None:
    """Read the evidence and do the heavy work on all cores, so that bad input shows before any notebook starts."""
    wanted = [name for name in PILLARS if name in names]
    if study.spec.models:
        study.check_names()
        study.run([*study.grid(), *(job for name in wanted for job in pillars.jobs(study, name))])
    study.standing  # noqa: B018 (computed once here, and handed to every notebook)
    for name in wanted:
        pillars.prepare(study, name)


def _kept(run: Executed, study: Study, folder: Path) -> str:
    """An executed notebook as it is stored in `folder`, where it can be run again."""
    notebook = stripped(run.notebook)
    for cell in notebook.cells:
        if tagged(cell, "injected-parameters"):
            cell.source = f"study_path = {path_from(folder, study)!r}\nout = None"
            cell.source += f"\nsettings = {shown(study.settings, study.folder)!r}" if study.settings else ""
        elif study.settings and cell.cell_type == "code":
            # Here they came with the handed study. Alone, the notebook has to pass them itself.
            cell.source = _LOAD.sub(r"\1, **settings)", cell.source)
    return str(nbformat.writes(notebook))


def run(
    study: Study, out: Path, only: Collection[str] = (), progress: Progress = contextlib.nullcontext
) -> Verdict:
    """Run the study's notebooks (or `only` some, and the summary), and write the output folder."""
    notebooks = notebooks_for(study)
    for name in only:
        if name not in notebooks or name == SUMMARY:
            raise unknown("pillar", name, [each for each in notebooks if each != SUMMARY])
    notebooks = {name: path for name, path in notebooks.items() if not only or name in (*only, SUMMARY)}
    output.require_free(
        out, ["report.html", "verdict.json", "manifest.json", *(f"notebooks/{n}.ipynb" for n in notebooks)]
    )
    seconds: dict[str, float] = {}

    @contextlib.contextmanager
    def step(name: str) -> Iterator[None]:
        start = time.perf_counter()
        with progress(name):
            yield
        seconds[name] = time.perf_counter() - start

    with step("evidence"):
        prepare(study, notebooks)
    with output.staging(out.resolve()) as stage, tempfile.TemporaryDirectory(prefix="evalbook-") as private:
        handover, emitted = Path(private, "study"), Path(private, "checks.json")
        handed = copy.copy(study)
        handed.jobs, handed.emitted, handed.out, handed.memo = 1, emitted, stage, {}
        handover.write_bytes(pickle.dumps(handed, protocol=5))
        # Kernels stop first, so that on Ctrl-C the threads that wait for them can end.
        with (
            ThreadPoolExecutor(study.jobs) as threads,
            kernels({HANDOVER: str(handover), **_ONE_THREAD}) as pool,
        ):

            def execute(name: str) -> Executed:
                path, parameters = notebooks[name], {"study_path": str(study.source), "out": str(stage)}
                with step(name):
                    done = pool.execute(
                        path, parameters, Path(private) if path.parent == SHIPPED else path.parent
                    )
                return scrubbed(done, study, stage, Path(private))

            started = {
                name: threads.submit(execute, name)
                for name in sorted(notebooks, key=_slowest_first)
                if name != SUMMARY
            }
            runs = {name: started[name].result() for name in notebooks if name != SUMMARY}
            checks, errors = collect(handed, runs)
            emitted.write_text(transport.dumps({"checks": checks, "errors": errors}))
            runs = {SUMMARY: threads.submit(execute, SUMMARY).result(), **runs}
        verdict = decide(study, checks, errors | ({SUMMARY: crash} if (crash := runs[SUMMARY].error) else {}))
        files = {
            f"notebooks/{name}.ipynb": _kept(each, study, out.resolve() / "notebooks")
            for name, each in runs.items()
        }
        files["verdict.json"] = verdict.to_json()
        files["report.html"] = report(study.spec.name, study.spec.description, runs)
        files["manifest.json"] = manifest(study, notebooks, seconds)
        (stage / "notebooks").mkdir(exist_ok=True)
        for name, content in files.items():
            (stage / name).write_bytes(content.encode())
    return verdict


def _slowest_first(name: str) -> bool:
    return name not in ("ranking", "robustness")
