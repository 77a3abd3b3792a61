"""The figures of docs/uniform.md.

python tests/benchmarks/uniform.py known [SEEDS]               how often the 95% interval holds a known volume
python tests/benchmarks/uniform.py steep [SEEDS]               the same where an island is easy to lose
python tests/benchmarks/uniform.py 3hdm [SEEDS] [EVALUATIONS]  real scans of 3hdm/uniform
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bsmscout

sys.path.insert(0, str(Path(__file__).parents[1]))
from samplers import known_volumes as known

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
    ("plateaus", known.terraces(5, -9), 50_000),
    ("99.9% unphysical", known.unphysical(3, -7), 50_000),
    ("violations of 1e-45 to 1e10", known.scales(6, -9), 30_000),
]
STEEP = [("equal islands, one 3 times as steep", known.islands(4, -8, 0.5, 3), size) for size in (100_000, 1_000_000)]


def known_volumes(seeds=60, cases=CASES):
    print("| Region | Parameters | log10 volume | Evaluations | Held | Bias | Scatter | Stated error |")
    for name, region, evaluations in cases:
        found, shares = [], []
        for seed in range(1000, 1000 + seeds):
            findings, unit = known.explore(region, evaluations, seed)
            if findings.sample:
                found.append((findings.summary["log10_volume"], findings.summary["log10_volume_error"]))
                shares += [known.island_share(region, findings, unit)] if region.island else []
        miss, error = np.transpose(found) - [[region.log10_volume], [0]]
        print(
            f"| {name} | {region.dimension} | {region.log10_volume:.3g} | {evaluations:,} "
            f"| {np.sum(np.abs(miss) <= 1.96 * error)} of {len(found)} "
            f"| {miss.mean():+.2f} | {miss.std():.2f} | {np.median(error):.2f} |",
            f"smaller island: {np.mean(shares):.3f} +- {np.std(shares):.3f}" if shares else "",
            flush=True,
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
    parts = {"known": known_volumes, "steep": lambda seeds=20: known_volumes(seeds, STEEP), "3hdm": three_hdm}
    parts[sys.argv[1]](*map(int, sys.argv[2:]))
