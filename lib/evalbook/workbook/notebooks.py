"""Which notebooks a study runs, and the form in which executed ones are kept."""

import hashlib
import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import nbformat

from evalbook.analyses import overview, pillars
from evalbook.checks import PILLARS
from evalbook.errors import InputError
from evalbook.sections import CHECKS_MIME
from evalbook.study import SHIPPED, Study
from evalbook.study.loading import STUDY_FILE, is_study_file
from evalbook.text import listing, printable

SUMMARY = "summary"
_PARAMETER = re.compile(r"""(study_path|out) *= *(None|"[^"]*"|'[^']*') *(#.*)?""")


def tagged(cell: nbformat.NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def own_notebooks(folder: Path, quiet: bool = False) -> dict[str, Path]:
    """A folder's evalbook notebooks by name: those whose `parameters` cell sets `study_path`."""
    found, skipped = {}, {}
    for path in sorted(folder.glob("[!.]*.ipynb")):
        standard = path.stem in (*PILLARS, SUMMARY)
        if pillars.is_scratch(path):
            skipped[path] = "it is named as a scratch notebook or a copy. Rename it to make it a chapter"
            continue
        try:
            cells = nbformat.read(path, 4).cells if standard or b"study_path" in path.read_bytes() else []
        except (ValueError, AttributeError, nbformat.ValidationError) as error:
            raise InputError(f"{path} is not a readable notebook: {str(error)[:100]}") from error
        code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
        if any(tagged(cell, "parameters") and "study_path" in cell.source for cell in cells):
            found[path.stem] = path
        elif "load_study(" in code and (standard or "record(" in code or ".test(" in code):
            raise InputError(f"{path}: tag the cell that sets `study_path` and `out` with 'parameters'.")
        else:
            skipped[path] = "it has no cell tagged 'parameters' that sets `study_path`"
    for path, why in skipped.items() if found and not quiet else ():
        print(printable(f"Skipped {path.name}: {why}."), file=sys.stderr)
    return found


def content_key(notebook: nbformat.NotebookNode) -> str:
    """A hash of what an author wrote, without the parameters."""
    cells = [cell for cell in notebook.cells if cell.source.strip() and not _only_parameters(cell)]
    written = [(cell.cell_type, cell.source.strip(), list(cell.metadata.get("tags", ()))) for cell in cells]
    return hashlib.sha256(json.dumps(written).encode()).hexdigest()[:16]


def _only_parameters(cell: nbformat.NotebookNode) -> bool:
    lines = filter(None, cell.source.splitlines())
    return tagged(cell, "parameters") and all(map(_PARAMETER.fullmatch, lines))


def _code(path: Path) -> list[str]:
    cells = nbformat.read(path, as_version=4).cells
    return [c.source for c in cells if c.cell_type == "code" and c.source.strip() and not _only_parameters(c)]


def runs_shipped_code(path: Path) -> bool:
    shipped = SHIPPED / path.name
    return path == shipped or (shipped.is_file() and _code(path) == _code(shipped))


def is_outdated(name: str, path: Path) -> bool:
    """Whether it is a standard notebook of the first release, in which a cell was one call of a method."""
    if name not in (*PILLARS, SUMMARY) or runs_shipped_code(path):
        return False
    code = "\n".join(_code(path))
    if ".section(" in code or not (called := set(re.findall(rf"(?m)^{name}\.(\w+)\(", code)) - {"begin"}):
        return False
    return not called <= set(getattr(overview if name == SUMMARY else pillars.module(name), "__all__", ()))


def require_current(notebooks: Mapping[str, Path]) -> None:
    """Refuse notebooks that this version cannot run, before any work is done."""
    if old := [path.name for name, path in notebooks.items() if is_outdated(name, path)]:
        raise InputError(
            f"an earlier evalbook wrote {listing(old, 5)}. Run `evalbook refresh --upgrade` in the study's "
            "folder: it renews the notebooks, and keeps any that you edited."
        )


def notebooks_for(study: Study) -> dict[str, Path]:
    """The five standard notebooks and any added ones. Those in `notebooks/` beside the study file, or else here, win."""
    standard = {name: SHIPPED / f"{name}.ipynb" for name in (SUMMARY, *PILLARS)}
    here, bare = Path.cwd() / "notebooks", not is_study_file(study.source)
    # Bare results are data, perhaps someone else's: a notebook that came with them is not run.
    if bare and here != SHIPPED and not Path(STUDY_FILE).is_file():
        return standard
    return standard | (({} if bare else own_notebooks(study.folder / "notebooks")) or own_notebooks(here))


def stripped(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """The notebook without what changes from run to run: timings, paths and the interpreter's version."""
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook.metadata.update({"kernelspec": kernel, "language_info": {"name": "python"}})
    for passing in ("papermill", "widgets"):
        notebook.metadata.pop(passing, None)
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        for output in cell.get("outputs", ()):
            output.get("metadata", {}).pop(CHECKS_MIME, None)
        if not cell.metadata.get("tags", True):
            del cell.metadata["tags"]
    return notebook
