"""Accuracy and speed of the scaling methods, against their targets.

    python tests/benchmarks/scaling.py [forecasts] [joint] [crossing] [grid]

EVALBOOK_REFERENCE_DATA names the folder of public data. EVALBOOK_PEER_PYTHON names an interpreter that has the
peers: `pip install chinchilla scikit-learn`, and the folder `revisiting_neural_scaling_laws` (for M4) from
github.com/google-research/google-research on its path. A peer that is absent is skipped. Times are CPU seconds.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import evalbook as eb
from evalbook.analyses import of_scaling
from evalbook.scaling import compare_curves, fit_curve, fit_joint

DATA = Path(os.environ.get("EVALBOOK_REFERENCE_DATA", "."), "scaling")
PUBLISHED_ERRORS = [0.02566, 124.52, 1293.28, 0.01540, 0.02060]  # epoch-research/analyzing-chinchilla

M4 = """
from revisiting_neural_scaling_laws.methods import m4
start = time.process_time()
m4.Estimator(dict(zip(*given))).estimate_scaling_params(max_iterations=1000, verbose=False)
"""
CHINCHILLA = """
import functools, tempfile, numpy as np, pandas as pd
from chinchilla import Chinchilla
from chinchilla._metrics import log_huber
folder = tempfile.TemporaryDirectory()
pd.DataFrame(given).to_csv(f"{folder.name}/df.csv", index=False)
line = np.linspace
grid = dict(E=line(1, 2, 5), a=line(1, 10, 5), b=line(1, 10, 5), alpha=line(0.1, 0.7, 5), beta=line(0.1, 0.7, 5))
law = Chinchilla(folder.name, param_grid=grid, loss_fn=functools.partial(log_huber, delta=1e-3), log_level=50)
law.visualizer.optim = lambda *args, **options: None
start = time.process_time()
law.fit(parallel=False)
"""
MODELS = """
from sklearn import datasets, linear_model, naive_bayes, neighbors, svm, tree
digits = datasets.load_digits
models = [svm.SVC(), linear_model.LogisticRegression(), naive_bayes.GaussianNB(), neighbors.KNeighborsClassifier()]
m0, m1, m2, m3, m4 = models = [*models, tree.DecisionTreeClassifier()]
"""


def report(name, figure, target="", met=None):
    print(
        f"{name:<62}{figure:>12}  {target:<16}{'' if met is None else 'met' if met else 'MISSED'}", flush=True
    )


def timed(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peer(name, code, given):
    """The CPU seconds that the peer took, or None."""
    script = f"import json, sys, time\ngiven = json.load(sys.stdin)\n{code}\nprint(time.process_time() - start)"
    python = os.environ.get("EVALBOOK_PEER_PYTHON", sys.executable)
    environment = os.environ | {"MPLBACKEND": "agg", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [python, "-c", script], input=json.dumps(given), capture_output=True, text=True, env=environment
    )
    if done.returncode:
        return print(f"{name} is skipped: {done.stderr.strip().splitlines()[-1]}")
    return float(done.stdout.split()[-1])


def single_law(x, y, new):
    """The baseline: the one best law, with weights (x / x_max)² · Δln x / y²."""
    u, best = x / x[-1], (np.inf, None)
    w = u**2 * np.gradient(np.log(x)) / y**2
    for b in np.geomspace(0.01, 3, 120):
        f = u**-b
        mean_f, mean_y = np.average(f, weights=w), np.average(y, weights=w)
        a = max(w @ ((f - mean_f) * (y - mean_y)) / (w @ (f - mean_f) ** 2), 0)
        a, c = (a, mean_y - a * mean_f) if mean_y >= a * mean_f else (w @ (f * y) / (w @ f**2), 0)
        best = min(best, (w @ (c + a * f - y) ** 2, c + a * (new / x[-1]) ** -b), key=lambda pair: pair[0])
    return best[1]


def lcdb():
    rows = pd.read_csv(DATA / "lcdb_crossing_curves.csv")
    means = rows.groupby(["dataset", "method", "size_train"])["score_test"].mean()
    return {
        key: (each.index.get_level_values(2).to_numpy(float), 1 - each.to_numpy())
        for key, each in means.groupby(level=[0, 1])
    }


def openlm():
    """Each loss against tokens at one size, and against size at one ratio of tokens to parameters."""
    rows = pd.read_csv(DATA / "openlm_overtraining.csv")
    for fixed, along in (("params", "tokens"), ("chinchilla_multiplier", "params")):
        for _, runs in rows.sort_values(along).groupby(["train_set", fixed]):
            yield from (
                (runs[along].to_numpy(float), runs[loss].to_numpy()) for loss in runs.filter(like="loss_")
            )


def cut(curves, horizon):
    """Each curve without its last factor of `horizon`, where that leaves four points."""
    for x, y in curves:
        seen = x <= 1.001 * x[-1] / horizon
        if seen.sum() >= 4 and x[-1] <= 2 * horizon * x[seen][-1]:
            yield x[seen], y[seen], x[~seen], y[~seen]


def scored(cases):
    """Means over curves: three methods' RMSLE, and the 90% bands' coverage and interval score."""
    rows = []
    for x, y, new, truth in cases:
        estimate, low, high = np.log(fit_curve(x, y).predict(new).to_numpy()).T
        z = np.log(truth)
        guesses = estimate, np.log(single_law(x, y, new)), np.log(y[-1])
        miss = np.maximum(np.maximum(low - z, z - high), 0)
        errors = [np.sqrt(np.mean((guess - z) ** 2)) for guess in guesses]
        rows.append([*errors, np.mean(miss == 0), np.mean(high - low + 20 * miss)])
    return pd.DataFrame(rows, columns=["ours", "single", "last", "coverage", "interval"]).mean()


def forecasts():
    for name, curves in (("LCDB", list(lcdb().values())), ("OpenLM", list(openlm()))):
        for horizon in (2, 4, 8):
            cases = list(cut(curves, horizon))
            found, label = scored(cases), f"{name}, {horizon}×, {len(cases)} curves:"
            beaten = min(found["single"], found["last"])
            baselines = f"{label} RMSLE (single law {found['single']:.4f}, last {found['last']:.3f})"
            report(baselines, f"{found['ours']:.4f}", "below both", found["ours"] < beaten)
            report(
                f"{label} coverage", f"{found['coverage']:.1%}", "85 to 95%", 0.85 <= found["coverage"] <= 0.95
            )
    rows, cases = pd.read_csv(DATA / "extrapolation_benchmark.csv", dtype={"model": str}), {}
    for key, curve in rows.sort_values("x").groupby(["domain", "task", "model"]):
        sides = (curve[curve["is_train"] == side] for side in (1, 0))
        cases[key] = [side[column].to_numpy() for side in sides for column in ("x", "error")]
    found = scored(cases.values())
    baselines = f"92 curves: RMSLE (single law {found['single']:.4f}, last {found['last']:.3f})"
    report(baselines, f"{found['ours']:.4f}", "≤ 0.030", found["ours"] <= 0.030)
    report("92 curves: coverage", f"{found['coverage']:.1%}", "85 to 95%", 0.85 <= found["coverage"] <= 0.95)
    report("92 curves: interval score", f"{found['interval']:.3f}", "≤ 0.165", found["interval"] <= 0.165)
    x, y, new, _ = next(case for key, case in cases.items() if key[0] == "IC")
    ours = timed(lambda: fit_curve(x, y).predict(new), 5)
    if theirs := peer("M4", M4, [x.tolist(), y.tolist()]):
        report(
            f"One curve: M4 {theirs:.1f} s (iterations capped), ours {ours:.4f} s",
            f"{theirs / ours:,.0f}×",
            "≥ 100×",
            theirs > 100 * ours,
        )


def joint():
    runs = pd.read_csv(DATA / "chinchilla_runs.csv").query("used_in_fit == 1")
    given = runs["params"], runs["tokens"], runs["loss"]
    law = fit_joint(*given)
    off = (law.table["stderr"] / PUBLISHED_ERRORS - 1).abs().max()
    report("Chinchilla: objective", f"{law.objective:.9f}", "≤ 0.00101828", law.objective <= 0.00101828)
    report("Chinchilla: standard errors, furthest from the published", f"{off:.1%}", "≤ 10%", off <= 0.1)
    alone, resampled = timed(lambda: fit_joint(*given, resamples=0), 3), timed(lambda: fit_joint(*given), 3)
    columns = runs[["flops", "params", "tokens", "loss"]].set_axis(["C", "N", "D", "loss"], axis=1)
    if theirs := peer("chinchilla", CHINCHILLA, columns.to_dict("list")):
        report(
            f"The fit: chinchilla {theirs:.0f} s, ours {alone:.4f} s",
            f"{theirs / alone:,.0f}×",
            "≥ 100×",
            theirs > 100 * alone,
        )
        report(f"With our 1,000 resamples too, {resampled:.3f} s", f"{theirs / resampled:,.0f}×")


def crossing():
    rows = pd.read_csv(DATA / "lcdb_crossing_curves.csv").query("dataset == 'letter'")
    names = {
        "method": "model",
        "size_train": "train_size",
        "score_test": "score",
        "outer_seed": "seed",
        "inner_seed": "repeat",
    }
    scores = rows[list(names)].rename(columns=names)
    pair = [next(name for name in scores["model"] if word in name) for word in ("KNeighbors", "Logistic")]
    found = compare_curves(scores, *pair).crossovers.iloc[-1]
    name = f"letter: k-NN passes logistic regression ({found['low']:,.0f} to {found['high']:,.0f})"
    report(name, f"{found['budget']:,.0f}", "1,024 to 1,448", 1024 < found["budget"] < 1448)
    fits, true = {}, []
    for (dataset, _), (x, y) in lcdb().items():
        seen = x <= 1.001 * x[-1] / 8
        fits.setdefault((dataset, x[-1]), []).append(
            (y[seen][-1], fit_curve(x[seen], y[seen]).predict(x[-1]).iloc[0, 0], y[-1])
        )
    for errors in map(np.array, fits.values()):
        now, forecast, later = np.sign(errors[:, None] - errors)[np.triu_indices(len(errors), 1)].T
        true += list((forecast == later)[forecast != now])
    report(f"LCDB: of {len(true)} crossovers forecast at 8×, those that came true", f"{np.mean(true):.0%}")


def grid():
    from sklearn.model_selection import learning_curve

    def study_in(folder, models, sizes):
        lines = [
            "tasks: {digits: {import: 'models.py:digits'}}",
            f"scaling: {{sizes: {sizes}, draws: 5}}",
            "models:",
        ]
        lines += [f"  m{i}: {{import: 'models.py:m{i}'}}" for i in range(models)]
        (folder / "models.py").write_text(MODELS)
        (folder / "study.yaml").write_text("\n".join(lines))
        study = eb.load_study(folder)
        return study, [job for job in of_scaling.jobs(study) if job.rows is not None]

    sizes, ours, theirs, scope = [32, 64, 128, 256, 512], [], [], {}
    exec(MODELS, scope)
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            study, jobs = study_in(Path(folder), 5, sizes)
            data = study.datasets["digits"]
            study.run(study.grid())  # the fits at full size, which the headline pays for
            ours.append(timed(lambda: of_scaling.own.measure(study)))  # noqa: B023
            folds = [(rows, data.test) for rows in jobs[len(sizes) - 1].rows]
            given = {
                "X": data.inputs.reshape(len(data.inputs), -1),
                "y": data.target,
                "train_sizes": sizes,
                "cv": folds,
            }
            theirs.append(timed(lambda: [learning_curve(model, **given) for model in scope["models"]]))  # noqa: B023
            study, more = study_in(Path(folder), 5, [*sizes, 48])
            stored = len(list(Path(folder).glob(".evalbook/??/*")))
            study.run(more)
            added = len(list(Path(folder).glob(".evalbook/??/*"))) - stored
    ratio = min(ours) / min(theirs)
    report(
        f"{len(jobs) * len(folds)} fits: ours {min(ours):.2f} s, learning_curve {min(theirs):.2f} s",
        f"{ratio:.2f}×",
        "≤ 1.2×",
        ratio <= 1.2,
    )
    report(
        "Points computed when one size is added to five models",
        str(added),
        str(len(more) - len(jobs)),
        added == len(more) - len(jobs),
    )


if __name__ == "__main__":
    from threadpoolctl import threadpool_limits

    warnings.filterwarnings("ignore", module="sklearn")
    with threadpool_limits(1):
        for part in (forecasts, joint, crossing, grid):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part() if part is grid or DATA.is_dir() else print(f"{part.__name__}: no reference data")
