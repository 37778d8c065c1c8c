from functools import partial
from xml.etree import ElementTree

import pandas as pd
import pytest

from evalbook.figures import draw_on, intervals, lines, palette
from evalbook.sections import Destination, Section, Table

NAMES = ["<script>", "$x$", "_a", "=1+1", "$\\bad{$", "模型"]
ROWS = pd.DataFrame({"value": 1.0, "low": 0.0, "high": 2.0}, index=NAMES)
CURVES = ROWS.rename_axis("model").reset_index().assign(x=1)


@pytest.fixture
def shown(monkeypatch):
    bundles = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, **_: bundles.append(bundle))
    return bundles


@pytest.mark.parametrize(
    "draw",
    [
        partial(intervals, table=ROWS, xlabel="gap"),
        partial(lines, table=CURVES, xlabel="x", ylabel="y", colours=palette(NAMES)),
    ],
)
def test_names_stay_text_in_a_figure(draw):
    svg = ElementTree.fromstring(Section("$a$ leads", figure=draw_on(None, draw)).drawn())
    assert set(NAMES) <= {node.text for node in svg.findall(".//{*}text")}


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_a_shown_section_exports_its_figure_and_table(tmp_path, shown, suffix, start):
    destination = Destination(tmp_path, suffix)
    figure = draw_on(None, intervals, ROWS, "gap")
    Section(
        "Finding", figure=figure, tables=[Table(ROWS)], name="s", destination=destination
    )._ipython_display_()
    assert (tmp_path / "figures" / f"s.{suffix}").read_bytes().startswith(start)
    assert {path.name for path in (tmp_path / "tables").iterdir()} == {"s.csv", "s.tex"}


@pytest.mark.parametrize("quotes", [True, False])
def test_one_setting_keeps_quotes_off_the_page_and_the_disk(tmp_path, shown, quotes):
    table = Table(pd.DataFrame({"text": ["a secret question"]}), quotes=True)
    destination = Destination(tmp_path, quotes=quotes)
    Section("Finding", tables=[table], name="s", destination=destination)._ipython_display_()
    assert ("secret" in str(shown)) == (tmp_path / "tables" / "s.csv").exists() == quotes


def test_a_figure_shows_in_a_notebook_that_is_not_trusted(shown):
    Section('"A" leads', figure=draw_on(None, intervals, ROWS, "gap"))._ipython_display_()
    image = ElementTree.fromstring(shown[1]["text/html"] + "</img>")
    assert (image.get("alt"), image.get("src")[:18]) == ('"A" leads', "data:image/svg+xml")
