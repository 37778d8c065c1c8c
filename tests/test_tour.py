"""The made-up study `tour` gives every cell of every notebook its evidence."""

import pytest

from cells import run_notebook
from evalbook.checks import PILLARS


@pytest.mark.slow
@pytest.mark.parametrize("name", [*PILLARS, "summary"])
def test_no_section_is_absent(name):
    page = run_notebook(name, "tour")
    assert page.absent == [] and page.figures
    if name in PILLARS:
        checks = page.names[name].answer.checks
        assert checks == page.names["study"].verdict.checks[name]
        assert "holds" in {check.status for check in checks}
