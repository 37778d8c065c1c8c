"""Work on this machine's cores, and on a real Dask cluster that loses a worker."""

import os
import signal
import subprocess
import sys
import time
from functools import partial

import joblib
import pandas as pd
import psutil
import pytest

import evalbook as eb
from evalbook import parallel
from evalbook.cache import Cache
from evalbook.contamination import tiers
from prose import among_filler, benchmark, json_lines


def test_results_keep_their_order_and_errors_come_through():
    assert parallel.spread(partial(pow, 2), range(20), jobs=2) == [2**k for k in range(20)]
    with pytest.raises(ValueError, match="invalid literal"):
        parallel.spread(int, ["1", "x", "3", "x"], jobs=2)
    assert parallel.spread(int, [], jobs=2, scheduler="never contacted") == []


def test_jobs_is_the_total_and_includes_this_process():
    workers = set(parallel.spread(lambda _: time.sleep(0.05) or os.getpid(), range(8), jobs=2))
    assert len(workers) == 2 and os.getpid() in workers


@pytest.mark.slow
def test_a_models_own_use_of_joblib_still_works():
    assert parallel.spread(abs, [-1, -2], jobs=2) == [1, 2]
    assert joblib.Parallel(2)(joblib.delayed(abs)(k) for k in (-1, -2)) == [1, 2]


def test_a_worker_that_dies_is_reported():
    parent = os.getpid()
    with pytest.raises(eb.InputError, match="worker process died"):
        parallel.spread(lambda _: time.sleep(0.1) if os.getpid() == parent else os._exit(1), range(4), jobs=2)


BUSY = """
import os, signal, time
from evalbook import parallel
signal.signal(signal.SIGINT, signal.default_int_handler)
parallel.spread(lambda _: os.write(1, b"busy\\n") and time.sleep(600), range(2), jobs=2)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_parent(how):
    with psutil.Popen(
        [sys.executable, "-c", BUSY], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == [b"busy\n"] * 2
        family = [parent, *parent.children()]
        parent.send_signal(how)
        try:
            parent.communicate(timeout=60)  # the pipe closes when the last of them has ended
        except subprocess.TimeoutExpired:
            for each in filter(psutil.Process.is_running, family):
                each.kill()
            raise


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **local) as running:
        yield running


def killing_a_worker(cluster, monkeypatch):
    """Make the next `run_each` kill one of the cluster's processes once two results are in."""
    real, killed = parallel.run_each, []

    def run_each(function, inputs, done, *where):
        results = []

        def then(place, result):
            done(place, result)
            results.append(place)
            if len(results) == 2 and not killed:
                killed.append(next(iter(cluster.workers.values())).pid)
                os.kill(killed[0], signal.SIGKILL)

        real(lambda each: time.sleep(0.1) or function(each), inputs, then, *where)

    monkeypatch.setattr(parallel, "run_each", run_each)
    return killed


@pytest.mark.slow
def test_a_scan_on_a_cluster_survives_a_killed_worker(cluster, tmp_path, monkeypatch):
    items = benchmark(48)
    for k in range(24):
        (tmp_path / f"{k}.jsonl").write_bytes(json_lines(among_filler(items["text"][2 * k :][:1])))
    scan = partial(eb.contamination.scan, items, tmp_path / "*.jsonl")
    alone, cache = scan(cache=False), Cache(tmp_path / "cache")
    killed = killing_a_worker(cluster, monkeypatch)
    spread = scan(scheduler=cluster.scheduler_address, cache=cache)
    assert killed and not psutil.pid_exists(killed[0]) and len(alone.matches) == 24
    for name in ("items", "matches", "files"):
        pd.testing.assert_frame_equal(getattr(spread, name), getattr(alone, name))
    (tmp_path / "0.jsonl").unlink()
    monkeypatch.setattr(tiers, "scan_shard", pytest.fail)  # the other shards must come from the cache
    assert len(scan(cache=cache).matches) == 23


@pytest.mark.slow
def test_model_runs_on_a_cluster_survive_a_killed_worker(cluster, tmp_path, monkeypatch):
    (tmp_path / "models.py").write_text(
        "from sklearn.datasets import load_wine as wine\nfrom sklearn.tree import ExtraTreeClassifier as tree"
    )
    (tmp_path / "study.yaml").write_text(
        "tasks: {wine: {import: 'models.py:wine'}}\nmodels: {tree: {import: 'models.py:tree', seeds: 12}}"
    )
    alone, spread = eb.load_study(tmp_path), eb.load_study(tmp_path)
    expected = alone.scores
    killed = killing_a_worker(cluster, monkeypatch)
    spread.cache, spread.scheduler = Cache(tmp_path / "other"), cluster.scheduler_address
    columns = ["item", "seed", "score", "prediction"]
    pd.testing.assert_frame_equal(spread.scores[columns], expected[columns])
    assert killed
