"""Every speed benchmark, one after another. Run it on an idle machine; docs/performance.md has the method.

    python tests/benchmarks/all.py [NAME]...

EVALBOOK_REFERENCE_DATA names the public data, EVALBOOK_CORPUS about 100 MB of JSON Lines, and EVALBOOK_PEERS a
folder with an environment for each benchmark's peers, under the benchmark's name. Without a peer there is no ratio.
"""

import os
import subprocess
import sys
from pathlib import Path

NAMES = (
    "workbook",
    "growth",
    "readers",
    "predictions",
    "ranking",
    "scaling",
    "robustness",
    "scan_speed",
    "language_models",
)
NEEDS = {
    "ranking": ["EVALBOOK_REFERENCE_DATA"],
    "robustness": ["EVALBOOK_REFERENCE_DATA"],
    "scan_speed": ["EVALBOOK_REFERENCE_DATA", "EVALBOOK_CORPUS"],
    "language_models": ["EVALBOOK_REFERENCE_DATA"],
}


def run(name):
    """Run one benchmark, and hand it its peer in the way that it takes one."""
    home = Path(os.environ.get("EVALBOOK_PEERS", "peers"), name).absolute()
    peer = [home / "bin" / "python"] if home.is_dir() else []
    python, words, environment = sys.executable, [], dict(os.environ)
    if name == "scan_speed":
        words = [os.environ["EVALBOOK_CORPUS"], *(["--decon", *peer] if peer else [])]
    elif peer and name == "robustness":
        words = peer
    elif peer and name == "language_models":
        python = peer[0]
    elif peer and name == "ranking":
        environment["PYTHONPATH"] = os.pathsep.join(
            map(str, [*sys.path[1:], *home.glob("lib/*/site-packages")])
        )
    elif peer:
        environment["EVALBOOK_PEER_PYTHON"] = str(peer[0])
    return subprocess.run([python, Path(__file__).with_name(f"{name}.py"), *words], env=environment).returncode


if __name__ == "__main__":
    failed = []
    for name in sys.argv[1:] or NAMES:
        absent = [variable for variable in NEEDS.get(name, ()) if variable not in os.environ]
        print(f"\n== {name}" + (f": skipped, for lack of {' and '.join(absent)}" if absent else ""), flush=True)
        failed += [name] if not absent and run(name) else []
    sys.exit(f"Did not finish: {', '.join(failed)}" if failed else 0)
