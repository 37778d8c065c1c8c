"""Which notebooks a study runs, and the form in which executed ones are kept."""

from pathlib import Path

import nbformat

from evalbook.checks import PILLARS
from evalbook.errors import InputError
from evalbook.sections import CHECKS_MIME
from evalbook.study import SHIPPED, Study
from evalbook.study.loading import STUDY_FILE, is_study_file

SUMMARY = "summary"


def tagged(cell: nbformat.NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def own_notebooks(folder: Path) -> dict[str, Path]:
    """A folder's evalbook notebooks by name: those whose `parameters` cell sets `study_path`."""
    found = {}
    for path in sorted(folder.glob("[!.]*.ipynb")):
        standard = path.stem in (*PILLARS, SUMMARY)
        if not standard and b"study_path" not in path.read_bytes():
            continue
        try:
            cells = nbformat.read(path, as_version=4).cells
        except (ValueError, AttributeError, nbformat.ValidationError) as error:
            raise InputError(f"{path} is not a readable notebook: {str(error)[:100]}") from error
        if any(tagged(cell, "parameters") and "study_path" in cell.source for cell in cells):
            found[path.stem] = path
        elif any(cell.cell_type == "code" and "load_study(" in cell.source for cell in cells):
            raise InputError(f"{path}: tag the cell that sets `study_path` and `out` with 'parameters'.")
    return found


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
