"""The corpus scan's speed and memory, beside decon.

    python tests/benchmarks/scan_speed.py CORPUS.jsonl [--decon PYTHON] [--only rates|parser|scale]

CORPUS.jsonl is about 100 MB of English with a `text` field. EVALBOOK_REFERENCE_DATA names the folder that has
`contamination/gsm8k_test.jsonl`. decon needs Python 3.12: `pip install decontaminate` in an environment of its
own, and pass that interpreter.

Rates are CPU time on one thread for a whole call (indexing, reading, parsing and tables), once the libraries are
loaded and compiled; both tools get that allowance. The scale figures time the command, from start to exit, and are
the medians of five rounds.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import psutil
import zstandard

import evalbook as eb

DECON = """
import sys, time, decon
config = decon.Config(*sys.argv[1:4], worker_threads=1)
start = time.process_time()
decon.detect(config)
print("seconds", time.process_time() - start)
"""


def report(name, figure, target="", met=None):
    print(
        f"{name:<58}{figure:>20}  {target:<14}{'' if met is None else 'met' if met else 'MISSED'}", flush=True
    )


def benchmarks():
    """GSM8K, and 15,000 items made of every English set at hand."""
    folder = Path(os.environ["EVALBOOK_REFERENCE_DATA"], "contamination")
    names = [
        "gsm8k_test",
        "gsm8k_train_part1",
        "gsm8k_train_part2",
        "mmlu_test_short",
        "gsm_hard",
        "gsm8k_test_rephrased",
    ]
    sets = [pd.read_json(folder / f"{name}.jsonl", lines=True, dtype=False) for name in names]
    sets = [
        each.rename(columns={"question": "text", "target": "answer"}).filter(["text", "answer"])
        for each in sets
    ]
    return sets[0], pd.concat(sets, ignore_index=True).fillna("").astype(str)


def decon_seconds(python, items, corpus, scratch):
    folders = [scratch / name for name in ("training", "evals", "reports")]
    for folder in folders:
        folder.mkdir()
    shutil.copy(corpus, folders[0] / "corpus.jsonl")
    rows = items.rename(columns={"text": "question"}).assign(
        eval_key="gsm8k",
        eval_instance_index=items.index,
        split="test",
        fingerprint=items.index.astype(str),
        doc_id=items.index,
    )
    rows.to_json(folders[1] / "gsm8k.jsonl", orient="records", lines=True)
    done = subprocess.run([python, "-c", DECON, *folders], capture_output=True, text=True, check=True)
    return float(done.stdout.rpartition("seconds")[2])


def rates(corpus, python, scratch):
    small, large = benchmarks()
    megabytes = corpus.stat().st_size / 1e6
    peer = megabytes / decon_seconds(python, small, corpus, scratch) if python else None
    report("decon, GSM8K", f"{peer:.1f} MB/s" if peer else "absent")
    for items, reworded, target in (
        (small, False, 35),
        (large, False, 20),
        (small, True, 10),
        (large, True, 10),
    ):
        seconds = []
        for _ in range(3):
            eb.contamination.scan(items.head(50), items["text"].head(60), cache=False)  # drops the last index
            start = time.process_time()
            eb.contamination.scan(items, corpus, reworded, cache=False)
            seconds.append(time.process_time() - start)
        rate, name = (
            megabytes / min(seconds),
            f"{'with reworded' if reworded else 'copies only'}, {len(items):,} items",
        )
        ratio = rate / peer if peer else None
        report(
            name,
            f"{rate:.0f} MB/s" + (f", {ratio:.0f}×" if ratio else ""),
            f"{target}× decon",
            ratio and ratio >= target,
        )


def beside_the_parser(corpus, scratch):
    """Rates as shares of orjson's, parsing the lines and nothing else; and the cost of cleaning."""
    items = benchmarks()[0]

    def seconds(work):
        eb.contamination.scan(items.head(50), items["text"].head(60), cache=False)  # drops the last index
        start = time.process_time()
        work()
        return time.process_time() - start

    def parse():
        with corpus.open("rb") as stream:
            for line in stream:
                orjson.loads(line)

    def scan(where=corpus, **settings):
        return lambda: eb.contamination.scan(items, where, cache=False, **settings)

    (scratch / "one.jsonl").write_bytes(b'{"text": "one"}\n')
    scan(scratch / "one.jsonl")()  # loads the compiled loops
    rounds = np.array([[seconds(each) for each in (scan(), scan(reworded=False), parse)] for _ in range(5)])
    default, copies, parsing = np.median(rounds, axis=0)
    for name, took, target in (("with reworded", default, 0.4), ("copies only", copies, 0.55)):
        report(f"{name}, beside orjson", f"{parsing / took:.2f}", f"{target}", parsing / took >= target)
    report("first scan of the corpus, beside later ones", f"{rounds[0, 0] / default:.2f}×")
    content = corpus.read_bytes() + b"".join(orjson.dumps({"text": each}) + b"\n" for each in items["text"])
    for suffix, pack in (("", bytes), (".zst", zstandard.compress)):
        packing = seconds(lambda: (scratch / f"leaky.jsonl{suffix}").write_bytes(pack(content)))  # noqa: B023
        leaky = scratch / f"leaky.jsonl{suffix}"
        scanning, cleaning = seconds(scan(leaky)), seconds(scan(leaky, clean=scratch / f"clean{suffix}"))
        ratio = (cleaning - packing * bool(suffix)) / scanning
        report(
            f"scan and clean .jsonl{suffix}, less compression", f"{ratio:.2f}× a scan", "at most 2×", ratio <= 2
        )


def command(items, corpus, jobs, scratch):
    """Wall seconds, and the peak memory of the largest process in MB, with an empty cache."""
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        words = [sys.executable, "-m", "evalbook", "scan", items, corpus, "--jobs", str(jobs), "--out", out]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(words, env=os.environ | {"EVALBOOK_CACHE": out}, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                peak = max(peak, *(each.memory_info().rss for each in [process, *process.children()]))
                process.wait(0.25)
            except psutil.Error:
                continue
        assert process.returncode == 0
        return time.perf_counter() - start, peak / 1e6


def scale(corpus, scratch):
    items, tenfold, repeated = (scratch / name for name in ("items.jsonl", "tenfold.jsonl", "repeated.jsonl"))
    small = benchmarks()[0]
    small.to_json(items, orient="records", lines=True)
    with tenfold.open("wb") as stream:
        for _ in range(10):
            stream.write(corpus.read_bytes())
        os.fsync(stream.fileno())
    repeated.write_text((json.dumps({"text": small["text"][0]}) + "\n") * 1_000_000)
    command(items, items, 1, scratch)  # compiles
    cases = ((corpus, 1), (tenfold, 1), (tenfold, 2))
    rounds = [[command(items, *each, scratch) for each in cases] for _ in range(5)]
    print("Seconds with one worker and two:", *(f"{one[0]:.1f}/{two[0]:.1f}" for _, one, two in rounds))
    (once, base), (one, peak), (two, _) = np.median(rounds, axis=0)
    report("ten times the corpus: time", f"{one:.1f} s, {one / once:.1f}×", "at most 10×", one <= 10 * once)
    report("ten times the corpus: memory", f"{peak:.0f} MB, {peak / base:.2f}×", "flat", peak < 1.2 * base)
    report("two workers on one file", f"{two:.1f} s, {one / two:.2f}×", "1.6× one", one >= 1.6 * two)
    seconds, peak = command(items, repeated, 1, scratch)
    report("one item a million times", f"{seconds:.1f} s, {peak:.0f} MB", "under 1 GB", peak < 1000)
    report(
        "core-hours a terabyte, with reworded", f"{(one - once) / 9 / corpus.stat().st_size * 1e12 / 3600:.1f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--decon", metavar="PYTHON")
    parser.add_argument("--only", choices=["rates", "parser", "scale"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.only in (None, "parser"):
            beside_the_parser(given.corpus, Path(folder))
        if given.only in (None, "rates"):
            rates(given.corpus, given.decon, Path(folder))
        if given.only in (None, "scale"):
            scale(given.corpus, Path(folder))
