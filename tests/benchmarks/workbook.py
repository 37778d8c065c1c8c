"""Whole runs of `evalbook run`, against five notebooks that only import pandas, seaborn and scikit-learn.

The baseline is the wall time of the `papermill` and `jupyter nbconvert` commands on those five, in series.
Name cases to run only those: verdict, classic, board, tenfold, large.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import psutil

BIN = Path(sys.executable).parent
BOARDS = {  # models, tasks and items in all; the target ratio
    "board": ((100, 57, 14_000), 2),
    "tenfold": ((100, 57, 140_000), None),
    "large": ((1500, 200, 6_667), None),
}


def timed(folder, *command):
    """Wall seconds and the peak of all the command's processes' memory together, in GB."""
    environment = {**os.environ, "EVALBOOK_CACHE": str(folder / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start, peak = time.perf_counter(), 0
    with (folder / "log").open("w") as log:
        process = psutil.Popen(
            [BIN / command[0], *command[1:]], cwd=folder, env=environment, stdout=log, stderr=log
        )
        while process.poll() is None:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
                process.wait(0.5)
            except psutil.Error:
                continue
    if process.wait():
        sys.exit((folder / "log").read_text())
    return time.perf_counter() - start, peak / 1e9


def baseline(folder):
    cell = nbformat.v4.new_code_cell("import pandas\nimport seaborn\nimport sklearn")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), folder / "in.ipynb")
    execute = ("papermill", "in.ipynb", "out.ipynb", "-k", "python3", "-l", "python")
    convert = ("jupyter", "nbconvert", "--to", "html", "out.ipynb")
    timed(folder, *execute), timed(folder, *convert)  # neither side pays for compiling its imports
    return sum(timed(folder, *command)[0] for _ in range(5) for command in (execute, convert))


def results(path, models, tasks, items, seed=0):
    """Right-or-wrong scores of models of varying skill, on items of varying difficulty."""
    rng = np.random.default_rng(seed)
    task = np.sort(np.arange(items) % tasks)
    skill = rng.normal(0, 0.7, (models, 1)) + rng.normal(0, 0.3, (models, tasks))[:, task]
    right = skill - rng.normal(0, 1.2, items) + rng.logistic(size=(models, items)) > 0

    def names(prefix, codes):
        return pd.Categorical.from_codes(codes, [f"{prefix}-{i}" for i in range(codes.max() + 1)])

    pd.DataFrame(
        {
            "model": names("model", np.repeat(np.arange(models), items)),
            "task": names("task", np.tile(task, models)),
            "item": names("item", np.tile(np.arange(items), models)),
            "score": right.ravel().astype(int),
        }
    ).to_csv(path, index=False)


def verdict_seconds(folder):
    """From a DataFrame to the verdict's page: the first time in a process, and the median on five new frames."""
    import evalbook as eb

    os.environ["EVALBOOK_CACHE"], seconds = str(folder / "cache"), []
    for seed in range(6):
        results(folder / "pair.csv", 2, 1, 10_000, seed)
        frame, start = pd.read_csv(folder / "pair.csv"), time.perf_counter()
        eb.load_study(frame, claim="model-0").verdict._repr_html_()
        seconds.append(time.perf_counter() - start)
    return seconds[0], np.median(seconds[1:])


def show(case, measured, base, target, folder):
    seconds, memory = measured
    ratio, size = seconds / base, (folder / "out" / "report.html").stat().st_size / 1e6
    outcome = "" if target is None else f"target {target}: {'met' if ratio <= target else 'missed'}"
    print(f"{case:<52}{seconds:7.1f} s {ratio:6.2f}x {memory:5.1f} GB {size:5.1f} MB  {outcome}", flush=True)


def main(cases):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        base = baseline(folder)
        print(f"{'five import-only notebooks':<52}{base:7.1f} s", flush=True)
        run = ("evalbook", "run", "--out", "out")
        if "verdict" in cases:
            first, later = verdict_seconds(folder)
            for case, seconds in (("first call, with its imports", first), ("later calls", later)):
                title, ratio = f"study.verdict, 2 × 10,000: {case}", seconds / base
                print(
                    f"{title:<56}{seconds:6.3f} s {ratio:.4f}x  target 0.01: {'met' if ratio < 0.01 else 'missed'}"
                )
        if "classic" in cases:
            show("classic, empty cache", timed(folder, *run, "classic"), base, 0.75, folder)
            show("classic, warm cache", timed(folder, *run, "classic"), base, 0.25, folder)
        for case, (shape, target) in BOARDS.items():
            if case in cases:
                results(folder / f"{case}.csv", *shape)
                title = "{:,} models, {} tasks, {:,} items, empty cache".format(*shape)
                show(title, timed(folder, *run, f"{case}.csv"), base, target, folder)


if __name__ == "__main__":
    main(sys.argv[1:] or ["verdict", "classic", *BOARDS])
