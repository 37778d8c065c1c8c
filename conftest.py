"""Settings shared by the tests and by nbval."""

import os
from pathlib import Path

import pytest


def pytest_collectstart(collector):
    # Pictures and warnings differ between machines; titles, text and tables are still compared.
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("image/svg+xml", "stderr")
        collector.sanitize_patterns[r'src="data:image/[^"]*"'] = ""
        collector.sanitize_patterns[r"(?s)<!--renewed-->.*?<!--/renewed-->"] = (
            ""  # the last cell has these checks
        )


@pytest.fixture(scope="session")
def reference():
    """The folder of public reference data."""
    folder = os.environ.get("EVALBOOK_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("EVALBOOK_REFERENCE_DATA does not name a folder")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Keep the tests out of the user's cache folder."""
    monkeypatch.setenv("EVALBOOK_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
