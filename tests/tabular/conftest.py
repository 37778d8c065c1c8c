import pytest

from evalbook.tabular.file import File, FileOptions
from evalbook.tabular.grids import read_grids
from harness_files import write


@pytest.fixture
def notes():
    return []


@pytest.fixture
def grids(tmp_path, notes):
    """The grids of some content, saved under a name."""
    return lambda content, name, **options: read_grids(
        File(write(tmp_path / name, content), name, FileOptions(**options), notes)
    )


@pytest.fixture
def grid(grids):
    """The only grid."""

    def of(content, name):
        (found,) = grids(content, name).values()
        return found

    return of


@pytest.fixture
def cells(grid):
    """The only grid, as its headings and then its rows."""

    def of(content, name):
        found = grid(content, name)
        return [list(found), *found.to_numpy().tolist()]

    return of
