"""The files that some paths stand for."""

import fnmatch
import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from evalbook.errors import InputError
from evalbook.tabular.file import parse_json

MAX_FILES = 200_000
MAX_DEPTH = 32
LEDGER = ".evalbook-files.json"  # where a run lists the files that it wrote
_SKIPPED = ("__pycache__", "__MACOSX", "node_modules")
_FORK_FILES = (
    *("study.yaml", "study.schema.json", "README.md", "requirements.txt", "environment.yml", "pytest.ini"),
    *("conftest.py", "models.py"),
)

# What harnesses derive from their results, or keep beside them, by a file that shows whose folder it is.
_INSPECT = ("logs.json", "listing.json", "eval-set.json")
_DERIVED = {
    "groups_metadata.json": (
        *(
            "groups",
            "groups.json",
            "groups_metadata.json",
            "schema.json",
            "summary.json",
            "costs.json",
            "runs.json",
        ),
        *("run_specs.json", "runs_to_run_suites.json", "eval_cache"),
    ),
    "runs/*/*/run_spec.json": ("scenarios", "scenario_instances"),
    "model_meta.json": ("*_predictions.json", "run_settings.jsonl"),
    "*.eval": _INSPECT,
    "????-??-??T*.json": _INSPECT,
    "run_evaluation/*/*/*/run_instance.log": ("run_evaluation", "build_images"),
}


class Found(NamedTuple):
    path: Path
    name: str
    named: bool  # by the user, rather than met in a folder


def _outputs(folder: Path) -> set[Path]:
    try:
        return {folder / name for name in parse_json((folder / LEDGER).read_bytes())["files"]}
    except (OSError, InputError, KeyError, TypeError):
        return set()


def _derived(folder: Path, names: list[str]) -> set[str]:
    found = set()
    for marker, patterns in _DERIVED.items():
        matches = {name for pattern in patterns for name in fnmatch.filter(names, pattern)}
        found |= matches if matches and any(folder.glob(marker)) else set()
    return found


def _walk(root: Path) -> Iterator[Path]:
    """Every file under `root` that is not hidden, derived or evalbook's own output. Links are followed once."""
    seen, outputs = set(), set[Path]()

    def fail(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    for place, folders, names in os.walk(root, onerror=fail, followlinks=True):
        folder = Path(place)
        if len(folder.relative_to(root).parts) > MAX_DEPTH:
            raise InputError(f"{root}: folders are nested more than {MAX_DEPTH} deep.")
        is_fork = {"study.yaml", "study.schema.json"} <= set(names)
        # A fork holds its own copy of the results, which counts only if the fork is what was asked for.
        if folder.resolve() in seen or "pyvenv.cfg" in names or (is_fork and folder != root):
            folders.clear()
            continue
        seen.add(folder.resolve())
        outputs |= _outputs(folder) if LEDGER in names else set()
        outputs |= {folder / name for name in _FORK_FILES} if is_fork else set()
        skipped = (*_SKIPPED, "notebooks", "tests") if is_fork else _SKIPPED
        derived = _derived(folder, [*folders, *names])
        outputs |= {folder / name for name in derived}
        visible = (name for name in folders if name[0] != "." and name not in (*skipped, *derived))
        folders[:] = sorted(visible, key=lambda name: ((folder / name).is_symlink(), name))
        paths = (folder / name for name in sorted(names) if not name.startswith((".", "~$")))
        yield from (path for path in paths if path not in outputs and path.is_file())


def _expanded(path: Path) -> list[Path]:
    if path.exists():
        return [path]
    # Only `*` and `?` are wild, since a real name may hold brackets.
    if matches := sorted(glob.glob(str(path).replace("[", "[[]"), recursive=True)):  # noqa: PTH207
        return list(map(Path, matches))
    raise InputError(f"{path}: no such file or folder.")


def find(paths: Sequence[Path]) -> list[Found]:
    """Each file once. JSON documents come first, since they claim the samples that lie beside them."""
    roots = [Path(os.path.normpath(each.absolute())) for path in paths for each in _expanded(path.expanduser())]
    base = Path(os.path.commonpath([root.parent for root in roots])) if roots else Path()
    base = roots[0] if len(roots) == 1 and roots[0].is_dir() else base
    found: dict[Path, Found] = {}
    for root in roots:
        if not root.is_dir() and not root.is_file():
            raise InputError(f"{root}: neither a file nor a folder.")
        for path in _walk(root) if root.is_dir() else [root]:
            # Far-apart paths share only the file system's root, and a report must not show the way from there.
            name = path.relative_to(base if len(root.relative_to(base).parts) <= 3 else root.parents[1])
            found.setdefault(path, Found(path, name.as_posix(), path == root))
            if len(found) > MAX_FILES:
                raise InputError(f"{root}: more than {MAX_FILES:,} files. Name the folders that hold results.")
    return sorted(
        found.values(), key=lambda each: (each.path.name != "run_spec.json", each.path.suffix != ".json")
    )
