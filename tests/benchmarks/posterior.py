"""The figures of docs/posterior.md.

python tests/benchmarks/posterior.py known [SEEDS] [FIRST] [LAST]   how often the 95% interval holds a known evidence
python tests/benchmarks/posterior.py peer NAME PYTHON DIMENSION     dynesty or nautilus on a ring, in its environment
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from samplers import known_evidences as known
from samplers.integrating import explore
from samplers.known_volumes import island_share

CASES = [
    ("ring", known.ring(6), 44_000),
    ("ring", known.ring(12), 150_000),
    ("funnel", known.funnel(10), 50_000),
    ("3 modes, widths 1 to 2", known.modes(5, [0.03, 0.02, 0.015], [0.4, 0.3, 0.3]), 50_000),
    ("peak with 4 narrow roots of a phase", known.roots(-7, 4), 20_000),
    ("peak on a plateau", known.plateau(4), 20_000),
    ("peak cut off by 2 constraints", known.cut(5), 20_000),
    ("choice, integer and phase", known.kinds(), 20_000),
    ("16 equal modes", known.signs(8, 4), 50_000),
    ("ring, as one column", known.ring(6).opaque(), 44_000),
    ("ring, as one column", known.ring(12).opaque(), 150_000),
    ("Gaussian, widths 1 to 5,000", known.gaussian(30, 1e-5), 30_000),
    ("Gaussian, as one column", known.gaussian(20, 1e-3).opaque(), 50_000),
    ("ring", known.ring(24), 150_000),
    ("3 modes, widths 1 to 3", known.modes(6, [0.03, 0.02, 0.01], [0.4, 0.3, 0.3]), 50_000),
]


def known_evidences(seeds=20, first=0, last=None):
    print("| Likelihood | Parameters | Evaluations | Held | Bias | Scatter | Stated error | Effective sample | CPU |")
    for name, fit, evaluations in CASES[first:last]:
        found, shares, began = [], [], time.process_time()
        for seed in range(1000, 1000 + seeds):
            run = explore(fit, evaluations, seed)
            summary = run.findings.summary
            low, high = summary["log_evidence_interval"]
            miss, held = summary["log_evidence"] - fit.log_evidence, low <= fit.log_evidence <= high
            found.append((held, miss, summary["log_evidence_error"], summary["effective_sample"]))
            shares += [island_share(fit, run.findings, run.unit)] if fit.island else []
        held, miss, error, effective = np.transpose(found)
        print(
            f"| {name} | {fit.dimension} | {evaluations:,} | {held.sum():.0f} of {seeds} | {miss.mean():+.3f} "
            f"| {miss.std():.3f} | {np.median(error):.3f} | {np.median(effective):,.0f} "
            f"| {(time.process_time() - began) / seeds:.1f} s |",
            f"share {np.mean(shares):.3f} +- {np.std(shares):.3f} for {fit.share:.3f}" if shares else "",
            flush=True,
        )


def peer(name, python, dimension):
    subprocess.run([python, Path(__file__).with_name("posterior_peers.py"), name, dimension], check=True)
    print(f"the truth is {known.ring(int(dimension)).log_evidence:.3f}")


if __name__ == "__main__":
    if sys.argv[1] == "peer":
        peer(*sys.argv[2:])
    else:
        known_evidences(*map(int, sys.argv[2:]))
