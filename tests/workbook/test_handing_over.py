"""What cells hand over is what a run judges, across notebooks, and what nbval guards."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from cells import kernel
from synthetic import evalbook, study_file

OPENING = "import evalbook as eb\nstudy = eb.load_study(study_path, out)\nitem = study.rows['item'].astype(int)"
PILLAR = [
    OPENING,
    "pillar = eb.analyses.robustness(study)\npillar.begin()",
    "with pillar.section('weak') as s:\n    s.test(study.condition('weak', study.rows[item < 20]))",
    "with pillar.section('parts') as s:\n"
    "    s.test(study.condition(f'part {i}', study.rows[item >= 20 + i]) for i in range(20))",
    "with pillar.section('none') as s:\n    s.test(eb.Condition('none', supply='Supply it.'))",
    "pillar.answer",
]
OWN = [OPENING, "eb.record(study.check('mine', study.rows[item < 21]), pillar='robustness')"]


@pytest.fixture
def folder(tmp_path):
    """Ours loses 6 of the first 20 items and wins none: a failure alone, and chance among 21 conditions."""
    score = [0] * 6 + [1] * 394 + [1] * 20 + [0] * 25 + [1] * 355
    rows = pd.DataFrame({"model": ["ours"] * 400 + ["rival"] * 400, "item": [*range(400)] * 2, "score": score})
    study_file(tmp_path, rows, "claim: ours")
    (tmp_path / "notebooks").mkdir()
    for name, sources in {"robustness": PILLAR, "mine": OWN}.items():
        cells = [new_code_cell('study_path = "../study.yaml"\nout = None', metadata={"tags": ["parameters"]})]
        cells += [cell for each in sources for cell in (new_markdown_cell("## Heading"), new_code_cell(each))]
        nbformat.write(new_notebook(cells=cells), tmp_path / f"notebooks/{name}.ipynb")
    return tmp_path


def test_a_run_judges_what_one_kernel_would(folder):
    done = evalbook("run", "--only", "robustness", "--only", "mine", "--out", "out", cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    with kernel(study_path=folder, out=None) as page:
        seen = page.run(*PILLAR, OWN[1]).names["pillar"].answer.checks
    checks = json.loads((folder / "out/verdict.json").read_bytes())["pillars"]["robustness"]["checks"]
    assert checks == [check.to_json() for check in seen]
    assert (checks[-1]["name"], checks[-1]["status"]) == ("mine", "inconclusive")
    report = (folder / "out/report.html").read_text(encoding="utf-8")
    assert ">fails<" not in report and "last cell" not in report and "<li>Supply it." in report
    assert len(pd.read_csv(folder / "out/tables/robustness-checks.csv")) == len(checks)


@pytest.mark.slow
def test_nbval_accepts_renewed_outputs_and_sees_changed_checks(folder):
    def nbval():
        words = ["-m", "pytest", "--nbval", "--nbval-current-env", "notebooks/robustness.ipynb"]
        return subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)

    shutil.copy(Path(__file__).parents[2] / "conftest.py", folder)
    assert evalbook("refresh", "notebooks/robustness.ipynb", cwd=folder).returncode == 0
    assert "last cell" not in (folder / "notebooks/robustness.ipynb").read_text(encoding="utf-8")
    assert (passed := nbval()).returncode == 0, passed.stdout
    pd.read_csv(folder / "scores.csv").query("item != 0").to_csv(folder / "scores.csv", index=False)
    assert "Cell outputs differ" in nbval().stdout
