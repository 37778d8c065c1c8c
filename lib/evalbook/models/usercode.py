"""`import: file.py:name`: the only way in which a study runs its author's code."""

import contextlib
import importlib.util
import sys
import traceback
from collections.abc import Collection, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from evalbook.cache import digest
from evalbook.errors import InputError, unknown
from evalbook.models import footprint
from evalbook.models.footprint import python_files, stamp
from evalbook.models.live import Live


class Loaded(NamedTuple):
    """A module, and the stamp of all that it depended on when it was run."""

    module: ModuleType
    stamps: dict[str, str]


_loaded: dict[Path, Loaded] = {}


@contextlib.contextmanager
def blamed(what: str, folder: Path) -> Iterator[None]:
    """Report a crash in the user's code or model as bad input, with the last line of theirs that ran."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # their `sys.exit()` must not end the run as a success
        frames = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        theirs = [
            f"{p.name}, line {n}"
            for p, n in frames
            if p.is_relative_to(folder) and "site-packages" not in p.parts
        ]
        place = f" ({theirs[-1]})" if theirs else ""
        raise InputError(f"{what}{place}: {type(error).__name__}: {error}") from error


def _run(path: Path, folder: Path, known: Collection[str]) -> Loaded:
    for key, old in list(sys.modules.items()):
        file = str(getattr(old, "__dict__", {}).get("__file__"))
        if file in known and file.endswith(".py") and key.split(".")[0] not in ("evalbook", "__main__"):
            del sys.modules[key]
    spec = importlib.util.spec_from_file_location(f"study_{digest(str(path))[:12]}", path)
    if spec is None or spec.loader is None:
        raise InputError(f"{path.name} cannot be loaded.")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    importlib.invalidate_caches()
    # Bytecode is checked by the second only, so it could outlive a quick edit.
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    try:
        with (
            blamed(f"{path.name} failed on import", path.parent),
            contextlib.chdir(folder),
            footprint.watched() as read,
        ):
            spec.loader.exec_module(module)
    finally:
        sys.dont_write_bytecode = before
    code = [path, *(Path(each) for each in read if each.endswith(".py"))]
    return Loaded(module, {each: stamp(each) for each in read | footprint.mentioned(code, folder)})


def loaded(reference: str, folder: Path, files: Collection[str] = ()) -> Loaded:
    """The module of 'file.py:name'. It is run again when anything that it depends on, or one of `files`, changes."""
    file = reference.rpartition(":")[0]
    path = (folder / file).resolve()
    if not file.endswith(".py"):
        raise InputError(f"import '{reference}' must have the form 'file.py:name'.")
    if not path.is_file():
        raise InputError(f"import '{reference}': there is no file {file} beside the study.")
    given = {*map(str, python_files(path.parent)), *(str(folder / name) for name in files)}
    before = _loaded[path].stamps if path in _loaded else {}
    if (now := {each: stamp(each) for each in given | before.keys()}) != before:
        module, stamps = _run(path, folder, now)
        _loaded[path] = Loaded(module, now | stamps)
    return _loaded[path]


def imported(reference: str, folder: Path, files: Collection[str] = ()) -> Any:
    """The object that 'file.py:name' names."""
    if isinstance(reference, Live):
        return reference.thing
    module, (file, _, name) = loaded(reference, folder, files).module, reference.rpartition(":")
    if not hasattr(module, name):
        raise InputError(f"{file}: {unknown('name', name, [n for n in vars(module) if n[0] != '_'])}")
    return getattr(module, name)


def code_digest(reference: str, folder: Path) -> str:
    """A hash of all that a reference depends on."""
    return digest(footprint.contents(loaded(reference, folder).stamps), footprint.installed())
