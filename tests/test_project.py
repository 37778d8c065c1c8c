import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def test_the_conda_environment_agrees_with_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    declared = set(map(Requirement, project["project"]["dependencies"] + project["dependency-groups"]["dev"]))
    *packages, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    named = {each for each in map(Requirement, packages + pip["pip"][1:]) if each.name not in ("python", "pip")}
    assert len(named) >= 6
    assert named <= declared
    assert pip["pip"][0] == "-e ."


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "evalbook", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"pandas", "seaborn", "sklearn", "numpy", "torch"}


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_stored_notebooks_are_executed(path):
    # nbval passes a cell that was stored without being run.
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert all(cell.outputs or cell.source.startswith("def ") for cell in cells[1:])
    assert not any(output.get("name") == "stderr" for cell in cells for output in cell.outputs)
