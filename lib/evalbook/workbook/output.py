"""Put a run's files into the output folder without losing the last good report or anyone else's files."""

import contextlib
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from evalbook.cache import file_digest, write_atomically
from evalbook.errors import InputError

LEDGER = ".evalbook-files.json"  # what evalbook wrote here: the only content that it replaces or deletes
_LAST = ("manifest.json", "summary.md", "verdict.json", "report.html")


def owned(out: Path) -> dict[str, list[str]]:
    """The hashes that evalbook's files in `out` may have, by name."""
    try:
        files = json.loads((out / LEDGER).read_bytes())["files"].items()
        return {
            name: [*hashes] for name, hashes in files if (out / name).resolve().is_relative_to(out.resolve())
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def _note(out: Path, files: dict[str, list[str]]) -> None:
    write_atomically(out / LEDGER, json.dumps({"format": 1, "files": files}, indent=1, sort_keys=True).encode())


def require_free(out: Path, names: list[str]) -> None:
    """Refuse to write where someone else's file has one of these names."""
    ours = owned(out)
    for name in names:
        if name not in ours and os.path.lexists(out / name):
            raise InputError(
                f"{out / name} was not written by evalbook, and stays. Choose another --out, or move it."
            )


@contextlib.contextmanager
def staging(out: Path) -> Iterator[Path]:
    """A folder to write a run's files in. They move into `out` only if the block ends well."""
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".evalbook-lock"):
        for old in out.glob(".evalbook-run-*"):
            # A run that was killed holds its lock no longer.
            with contextlib.suppress(Timeout, OSError), FileLock(old / "lock", timeout=0):
                shutil.rmtree(old, ignore_errors=True)
        place = Path(tempfile.mkdtemp(dir=out, prefix=".evalbook-run-"))
        alive = FileLock(place / "lock")
        alive.acquire()
    try:
        (place / "files").mkdir()
        yield place / "files"
        with FileLock(out / ".evalbook-lock"):
            _publish(place / "files", out)
    finally:
        alive.release()
        shutil.rmtree(place, ignore_errors=True)


def _set_aside(path: Path) -> None:
    """Keep a file that was changed after evalbook wrote it, under a name that evalbook never uses."""
    names = (path.with_name(f"{path.stem}.edited-{number}{path.suffix}") for number in itertools.count(1))
    path.rename(next(name for name in names if not os.path.lexists(name)))


def _publish(stage: Path, out: Path) -> None:
    new = {
        path.relative_to(stage).as_posix(): [file_digest(path)] for path in stage.rglob("*") if path.is_file()
    }
    require_free(out, list(new))
    old = owned(out)
    # A run that is killed among the renames leaves some files of each run.
    _note(out, {name: [*old.get(name, ()), *new.get(name, ())] for name in old | new})
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
    # Only renames from here on, which need no free space, with the report last.
    for name in sorted(old | new, key=lambda name: _LAST.index(name) if name in _LAST else -1):
        if name in old and (out / name).is_file() and file_digest(out / name) not in old[name]:
            _set_aside(out / name)
        if name in new:
            (stage / name).replace(out / name)
        elif (out / name).is_file():
            (out / name).unlink()
    _note(out, new)
