"""Wrong decisions and power of `study.verdict`, on each design of `tests/simulated.py`, as a Markdown table.

    python tests/benchmarks/designs.py [--quick] [RUNS] [DESIGN]...

It exits with 1 if a design misses a target by more than simulation error. 100 runs take about ten CPU minutes;
`--quick` skips the file and the pillars where it can.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

sys.path.insert(0, str(Path(__file__).parents[1]))
from simulated import DESIGNS, findings


def row(key, runs, quick):
    """A design's cells, and whether it met both targets."""
    chosen = DESIGNS[key]
    wrong = (findings(key, 0.0, runs, quick) != 0).mean(0)
    met = wrong[0] * runs <= stats.binom.isf(0.01, runs, 0.05)
    cells = [f"{wrong[0]:.1%}", "–", chosen.test, "–", "–"]
    if chosen.lead is not None:
        ours, theirs = (findings(key, chosen.lead, runs, quick) == 1).T
        short = 0.9 * theirs - ours
        met &= short.mean() <= 2 * short.std() / np.sqrt(runs)
        cells = [cells[0], f"{ours.mean():.0%}", chosen.test, f"{wrong[1]:.1%}", f"{theirs.mean():.0%}"]
    return [chosen.name + " (missed)" * (not met), *cells], met


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--quick"]
    runs, missed = int(words[0]) if words else 100, False
    print("| Design | Wrong | Power | Textbook test | Its wrong | Its power |\n|---|---|---|---|---|---|")
    for key in words[1:] or DESIGNS:
        cells, met = row(key, runs, "--quick" in sys.argv)
        missed |= not met
        print(f"| {' | '.join(cells)} |", flush=True)
    sys.exit(int(missed))
