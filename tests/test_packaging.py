"""evalbook installed outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")]


def installed(folder, requirement):
    """The command of an evalbook that is installed in `folder`, on top of this environment's other packages."""
    site = folder / "site é {1}"
    words = [
        "uv",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--python",
        sys.executable,
        "--target",
        site,
        requirement,
    ]
    subprocess.run(words, check=True)
    environment = {**os.environ, "PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}

    def python(*words):
        done = subprocess.run(
            [sys.executable, *words], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert str(site) in python("-c", "from evalbook.study import SHIPPED; print(SHIPPED)")
    return site, python


def test_a_wheel_runs_classic_on_one_core_with_the_stored_verdict(tmp_path):
    subprocess.run(["uv", "build", "-q", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "-checkpoint" in name or "/." in name]
    site, python = installed(tmp_path, wheel)
    before = sorted(site.rglob("*"))
    python("-m", "evalbook", "run", "--jobs", "1")
    # The stored one was made on all cores, from the checkout.
    assert (tmp_path / "outputs/classic/verdict.json").read_bytes() == (
        ROOT / "notebooks/verdict.json"
    ).read_bytes()
    assert sorted(site.rglob("*")) == before, "an install may be read-only"
    python("-m", "evalbook", "new", "fork", "--no-run")
    assert (tmp_path / "fork" / "vendor" / wheel.name).exists()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_a_git_url_runs_on_results(tmp_path):
    _, python = installed(tmp_path, f"evalbook @ git+{ROOT.as_uri()}")
    (tmp_path / "scores.csv").write_text("model,score,n\nours,0.9,1000\nrival,0.7,1000\n")
    assert "Verdict: supported" in python("-m", "evalbook", "run", "scores.csv")
    python("-m", "evalbook", "new", "fork", "--no-run")
    assert f"git+{ROOT.as_uri()}@" in (tmp_path / "fork" / "requirements.txt").read_text()
