"""The figures of docs/uniform.md.

python tests/benchmarks/uniform.py known [SEEDS] [FIRST] [LAST] how often the 95% interval holds a known volume
python tests/benchmarks/uniform.py steep [SEEDS] [FIRST] [LAST] the same where an island is easy to lose
python tests/benchmarks/uniform.py budgets [SEEDS]              the same for 2 to 100 parameters and any budget
python tests/benchmarks/uniform.py workers                      how busy simulated workers are, in order of arrival
python tests/benchmarks/uniform.py 3hdm [SEEDS] [EVALUATIONS]   real scans of 3hdm/uniform
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bsmscout

sys.path.insert(0, str(Path(__file__).parents[1]))
from samplers import known_volumes as known
from samplers.integrating import explore, explore_with_workers

CASES = [
    ("disc", known.ball(2, np.log10(0.3)), 300),
    ("disc", known.ball(2, -3), 1000),
    ("interval", known.ball(1, -8), 5000),
    ("ball", known.ball(6, -20), 100_000),
    ("ball", known.ball(30, -20), 100_000),
    ("ball, 96 idle parameters", known.ball(4, -8, free=96), 30_000),
    ("corner of the box", known.corner(16, -15), 100_000),
    ("thin shell", known.shell(8, -9), 50_000),
    ("curved filament", known.filament(6, -10), 50_000),
    ("islands, 1 to 4", known.islands(4, -6), 20_000),
    ("islands, 1 to 4", known.islands(6, -12), 300_000),
    ("4 roots of a phase", known.roots(2, -4.2, 4), 10_000),
    ("6 roots of a phase", known.roots(3, -5.2, 6), 10_000),
    ("6 narrow roots of a phase", known.roots(3, -8, 6), 15_000),
    ("3 roots of each of two phases", known.phases_bounded(3, -8, 3, phases=2), 20_000),
    ("10 roots of a phase", known.roots(4, -4.2, 10), 50_000),
    ("roots of the sum of two phases", known.roots(4, -5.2, 3, summed=2), 10_000),
    ("plateaus", known.terraces(5, -9), 50_000),
    ("99.9% unphysical", known.unphysical(3, -7), 50_000),
    ("violations of 1e-45 to 1e10", known.scales(6, -9), 30_000),
    ("4 categories, slopes 1 to 30", known.flavours(4, -8, [0.5, 0, 0.3, 0.2], [1, 1, 5, 30]), 40_000),
    ("ball across the ends of 4 periods", known.phases(4, -8), 20_000),
]
STEEP = [
    ("2 balls, slopes 1 and 3", known.islands(4, -8, 0.5, 3), 100_000),
    ("a sheet and a ball", known.sheet_and_ball(5, -6), 200_000),
    ("2 ellipsoids, slopes 1 and 15", known.archipelago(2, -9, [1, 15], seed=11), 100_000),
    ("4 ellipsoids, slopes 1 to 5", known.archipelago(3, -10, [1, 2, 3, 5], seed=12), 200_000),
    ("3 ellipsoids, slopes 1 to 2", known.archipelago(6, -12, [1, 1.5, 2], seed=13), 200_000),
    ("10 ellipsoids, slopes 1 to 3", known.archipelago(4, -9, np.linspace(1, 3, 10), seed=14), 200_000),
    ("2 ellipsoids, slopes 1 and 1.4", known.archipelago(16, -20, [1, 1.4], seed=15), 300_000),
    ("2 ellipsoids, powers 1.5 and 1", known.archipelago(5, -10, [1, 1], [1.5, 1], seed=16), 200_000),
    ("slopes 1, 2 and 3, 56 idle parameters", known.archipelago(4, -8, [1, 2, 3], free=56, seed=19), 300_000),
    ("slopes 1 and 2, 5 false minima", known.archipelago(3, -9, [1, 2], traps=5, seed=18), 200_000),
    ("2 sheets, slopes 1 and 100", known.resonances(20, -7, 100), 200_000),
    ("2 balls, slopes 1 and 4", known.islands(8, -12, 0.5, 4), 200_000),
    ("2 thin shells, slopes 1 and 10", known.shells(4, -7, 10), 100_000),
]
BUDGETS = [
    (f"ball in {min(dimension, used)} of them", known.ball(min(dimension, used), log, max(dimension - used, 0)), size)
    for dimension in (2, 16, 100)
    for used, log, size in ((2, -1, 100), (2, -2, 100), (2, -3, 10_000), (16, -10, 10_000), (16, -15, 1_000_000))
]


def known_volumes(seeds, cases):
    """A scan with no volume counts as held if its upper bound holds."""
    print("| Region | Parameters | log10 volume | Evaluations | Held | Bias | Scatter | Stated error |")
    for name, region, evaluations in cases:
        found, shares, held, began = [], [], 0, time.process_time()
        count = seeds if evaluations < 1_000_000 or region.island else max(seeds // 10, 1)
        for seed in range(1000, 1000 + count):
            run = explore(region, evaluations, seed)
            findings, unit = run.findings, run.unit
            summary = findings.summary
            low, high = summary.get("log10_volume_interval") or (-np.inf, summary["log10_volume_upper_bound"])
            held += low <= region.log10_volume <= high
            if findings.sample:
                found.append((summary["log10_volume"] - region.log10_volume, summary["log10_volume_error"]))
                shares += [known.island_share(region, findings, unit)] if region.island else []
        miss, error = np.transpose(found or [(np.nan, np.nan)])
        print(
            f"| {name} | {region.dimension} | {region.log10_volume:.3g} | {evaluations:,} | {held} of {count} "
            f"| {miss.mean():+.3f} | {miss.std():.3f} | {np.median(error):.3f} |",
            f"{count - len(found)} bounds, {(time.process_time() - began) / count / evaluations * 1e6:.1f} us a point",
            f"| share {np.mean(shares):.2f} +- {np.std(shares):.2f}, lost {shares.count(0)}" if shares else "",
            flush=True,
        )


def busy_workers():
    """Times are log-normal with sigma 1. Results that arrive within a twentieth of the median are told together."""
    for name, region in ("ball", known.ball(6, -12)), ("thin shell", known.shell(8, -9)):
        for workers, evaluations in (64, 30_000), (1000, 300_000):
            run = explore_with_workers(region, evaluations, 1, workers, tick=0.05)
            print(
                f"{name}, {workers} workers, {evaluations:,}: {run.busy:.0%} busy. {run.findings.lines[0]}", flush=True
            )


def three_hdm(seeds=5, evaluations=10_000_000):
    for seed in range(1, seeds + 1):
        with tempfile.TemporaryDirectory() as folder:
            began, settings = time.process_time(), {"run.seed": seed, "run.evaluations": evaluations}
            result = bsmscout.run("3hdm/uniform", folder, set=settings, workers=1, quiet=True)
            seconds, summary = time.process_time() - began, result.summary
            print(
                f"seed {seed}: {summary['log10_volume']:.3f} +- {summary['log10_volume_error']:.3f},",
                f"{len(result.sample('point')):,} points in the sample, {seconds:.1f} CPU-s,",
                f"of which the sampler {summary['stage_seconds']['sampler'] / summary['seconds']:.0%}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {
        "known": lambda seeds=60, first=0, last=None: known_volumes(seeds, CASES[first:last]),
        "steep": lambda seeds=20, first=0, last=None: known_volumes(seeds, STEEP[first:last]),
        "budgets": lambda seeds=40: known_volumes(seeds, BUDGETS),
        "workers": busy_workers,
        "3hdm": three_hdm,
    }
    parts[sys.argv[1]](*map(int, sys.argv[2:]))
