"""One fork, made and run as a user would, in a folder and with models whose names are awkward."""

import getpass
import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import sync_playwright

from evalbook.checks import PILLARS
from synthetic import answers, evalbook

NAMES = {"<script>window.hacked=1</script>": 2.0, "$x$": 0.8, "_a": 0.0, "=1+1": -0.5}
OWN_CHECK = """
import evalbook as eb

study = eb.load_study(study_path, out)
eb.record(study.check("early items", study.rows[study.rows["item"].str.len() < 4]), pillar="robustness")
"""


def notebook(*sources):
    parameters = new_code_cell('study_path = "../study.yaml"\nout = None', metadata={"tags": ["parameters"]})
    return new_notebook(cells=[new_markdown_cell("# My question"), parameters, *map(new_code_cell, sources)])


@pytest.fixture(scope="module")
def fork(tmp_path_factory):
    place = tmp_path_factory.mktemp("run")
    tasks = [answers(NAMES, 300, seed, task) for seed, task in enumerate(["<b>quiz</b>", "$y$", "+exam"])]
    pd.concat(tasks).to_csv(place / "my {résultats}.csv", index=False)
    made = evalbook("new", "my {étude} 1", "--from", "my {résultats}.csv", "--no-run", cwd=place)
    assert made.returncode == 0, made.stderr
    folder = place / "my {étude} 1"
    nbformat.write(notebook(OWN_CHECK), folder / "notebooks" / "mine.ipynb")
    edited = nbformat.read(folder / "notebooks" / "scaling.ipynb", 4)
    edited.cells[0].source += "\n\nA sentence that only this fork has."
    nbformat.write(edited, folder / "notebooks" / "scaling.ipynb")
    return folder


@pytest.fixture(scope="module")
def done(fork):
    return evalbook("run", "--jobs", 2, "--strict", cwd=fork)


@pytest.fixture(scope="module")
def out(fork, done):
    assert done.returncode == 0, done.stdout + done.stderr
    return fork / "outputs" / fork.name


def test_the_command_prints_the_verdict_and_where_the_report_is(done, out):
    assert "Verdict: supported (2 of 4 pillars held)" in done.stdout
    assert done.stdout.rstrip().endswith(str(Path("outputs", out.name, "report.html")))


def test_the_output_folder(out):
    visible = {path.name for path in out.glob("[!.]*")}
    assert visible - {"notebooks", "tables", "figures"} == {
        "report.html",
        "summary.md",
        "verdict.json",
        "manifest.json",
    }
    assert {path.stem for path in out.glob("notebooks/*")} == {"summary", "mine", *PILLARS}
    verdict = json.loads((out / "verdict.json").read_bytes())
    assert (verdict["format"], verdict["claim"]["model"]) == (2, next(iter(NAMES)))
    assert {"name", "status", "scope", "rival", "gap", "low", "high", "n", "sentence"} <= set(
        verdict["headline"]
    )
    assert verdict["pillars"]["scaling"]["status"] == "not tested"
    inputs = json.loads((out / "manifest.json").read_bytes())["inputs"]
    assert [each["path"] for each in inputs] == ["results/my {résultats}.csv", "study.yaml"]


def test_a_forks_notebooks_join_the_report_and_the_verdict(out):
    checks = json.loads((out / "verdict.json").read_bytes())["pillars"]["robustness"]["checks"]
    assert ("early items", "holds") in [(check["name"], check["status"]) for check in checks]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "My question" in page
    assert "A sentence that only this fork has." in page


def test_no_output_names_this_machine(out, fork):
    for path in (each for each in out.rglob("[!.]*") if each.is_file()):
        content = path.read_text(encoding="utf-8")
        for private in (str(fork.parent), sys.prefix, f"/{getpass.getuser()}/"):
            assert private not in content, path.name


def test_no_exported_cell_is_a_formula(out):
    cells = {
        cell
        for path in out.glob("tables/*.csv")
        for cell in pd.read_csv(path, header=None, dtype=str).stack().dropna()
    }
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell[0] in "=+@"]


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (390, 844)])
def test_the_report_in_a_browser(out, width, height):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.set_viewport_size({"width": width, "height": height})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((out / "report.html").as_uri())
        assert ([url for url in requests if not url.startswith(("file:", "data:"))], complaints) == ([], [])
        assert page.locator("script, b").count() == 0
        assert all(name in page.inner_text("body") for name in NAMES)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".pillar").count() == 5
        assert page.locator(".scores").bounding_box()["y"] <= height
        images = page.evaluate("[...document.querySelectorAll('figure img')].map(i => [i.naturalWidth, i.alt])")
        assert len(images) >= 3
        assert all(drawn and len(alt) > 20 for drawn, alt in images)
        assert page.evaluate("[...document.links].every(a => document.getElementById(a.hash.slice(1)))")


@pytest.mark.slow
def test_the_stored_results_guard_a_fork(fork, out):
    def nbval():
        words = [sys.executable, "-m", "pytest", "tests", "notebooks/summary.ipynb", "-x"]
        return subprocess.run(words, cwd=fork, capture_output=True, text=True)

    assert "evalbook refresh" in nbval().stdout
    assert evalbook("refresh", cwd=fork).returncode == 0
    assert (fork / "notebooks" / "verdict.json").read_bytes() == (out / "verdict.json").read_bytes()
    assert nbval().returncode == 0
    assert "mine.ipynb count only in" in (fork / "notebooks" / "summary.ipynb").read_text(encoding="utf-8")
    (results,) = fork.glob("results/*")
    scores = pd.read_csv(results)
    scores.assign(score=1 - scores["score"]).to_csv(results, index=False)
    assert "Cell outputs differ" in nbval().stdout
    changed = evalbook("run", "--out", "second", "--expect", "notebooks/verdict.json", cwd=fork)
    assert changed.returncode == 1
    assert "the claimed model: =1+1" in changed.stdout
