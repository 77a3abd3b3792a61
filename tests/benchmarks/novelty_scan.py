"""The 3HDM's novelty scans as whole processes, against the same scan written plainly on the usual libraries.

python tests/benchmarks/novelty_scan.py [--baseline-runs 12] [--repeats 3] [--tenfold]

Each scan writes about 1 GB to the temporary folder, and ten times that with --tenfold.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

POINTS, GENERATIONS = 2_400_000, 2000


def scan(name, workers=1, points=POINTS):
    """CPU seconds, wall seconds and peak megabytes of one `bsmscout run`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "bsmscout", "run", f"3hdm/{name}", "--out", f"{folder}/scan", "--quiet"]
        command += ["--workers", str(workers), "--set", "run.seed=1", "--set", f"run.evaluations={points}"]
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{name} failed")
        return usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024


def baseline(runs):
    """CPU seconds per point on `cmaes`, pyod and scikit-learn with our kernel, and how many of the runs converge.

    It stores nothing, and neither imports nor compilation are counted.
    """
    import cmaes
    import numpy as np
    from pyod.models.hbos import HBOS
    from sklearn.preprocessing import minmax_scale

    from bsmscout.expression import constant
    from bsmscout.plugin import CalculatorContext
    from bsmscout_plugins.calculators.threehdm import ThreeHDM
    from bsmscout_plugins.maps import Linear, SignedLog

    def numbers(values):
        return np.array([constant(value) if isinstance(value, str) else value for value in values], dtype=float)

    manifest = tomllib.loads((Path(__file__).parents[2] / "manifests/3hdm/model.toml").read_text())
    names, bounds = list(manifest["parameters"]), manifest["constraints"]
    start, end = np.array([numbers(entry["range"]) for entry in manifest["parameters"].values()]).T
    logarithmic = np.array(["map" in entry for entry in manifest["parameters"].values()])
    low = numbers(bound.get("min", -np.inf) for bound in bounds.values())
    high = numbers(bound.get("max", np.inf) for bound in bounds.values())
    model = ThreeHDM(ThreeHDM.options_model(), CalculatorContext())
    model.setup()
    bounded, focus = [model.provides.index(name) for name in bounds], [names.index("mC1"), names.index("mC2")]

    def violations(unit):
        values = Linear().from_unit(unit, start, end)
        values[:, logarithmic] = SignedLog().from_unit(unit[:, logarithmic], start[logarithmic], end[logarithmic])
        observed = model.evaluate(dict(zip(names, values.T.copy(), strict=True)), len(unit)).values[bounded].T
        return np.log1p(np.nan_to_num(np.maximum(0, np.maximum(low - observed, observed - high)), nan=1e300))

    def search(seed):
        box = np.tile([0.0, 1.0], (len(names), 1))
        strategy = cmaes.CMA(np.random.default_rng(seed).random(len(names)), 1.0, bounds=box, seed=seed)
        kept = np.empty((0, 2))
        for _ in range(GENERATIONS):
            unit = np.array([strategy.ask() for _ in range(strategy.population_size)])
            violation = violations(unit)
            valid = ~violation.any(axis=1)
            score = np.where(valid, 0.0, 1 + minmax_scale(violation).sum(axis=1))
            if len(kept):
                score += HBOS(n_bins=100).fit(kept).predict_proba(unit[:, focus])[:, 0]
            kept = np.concatenate([kept, unit[valid][:, focus]])
            strategy.tell(list(zip(unit, score, strict=True)))
        return len(kept) > 0

    warm = np.random.default_rng(0).random((12, len(names)))
    violations(warm)
    HBOS(n_bins=100).fit(warm[:, focus].copy()).predict_proba(warm[:, focus])
    began = time.process_time()
    converged = sum(search(seed) for seed in range(runs))
    return (time.process_time() - began) / (runs * GENERATIONS * 12), converged


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline-runs", type=int, default=12)
    parser.add_argument("--repeats", type=int, default=3, help="of each scan; the median counts")
    parser.add_argument("--tenfold", action="store_true", help="also measure memory at ten times the size")
    arguments = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    # The scans come first: a child's peak memory starts from that of its parent.
    scan("observables", points=600_000)  # compiles
    cases = [("charged-masses", 1), ("observables", 1), ("charged-masses", 2)]
    rounds = [[scan(*case) for case in cases] for _ in range(arguments.repeats)]
    medians = [[statistics.median(each[i][j] for each in rounds) for j in range(3)] for i in range(len(cases))]
    rows = [(*case, POINTS, *figures) for case, figures in zip(cases, medians, strict=True)]
    if arguments.tenfold:
        rows.append(("charged-masses", 1, 10 * POINTS, *scan("charged-masses", points=10 * POINTS)))
    print("| Scan | Workers | Points | CPU per point | Wall time | Peak memory |\n|---|---|---|---|---|---|")
    for name, workers, points, cpu, wall, peak in rows:
        print(f"| {name} | {workers} | {points:,} | {cpu / points * 1e6:.2f} us | {wall:.1f} s | {peak:.0f} MB |")
    masses, observables, two = medians
    print(f"\nobservables costs {observables[0] / masses[0]:.2f} times charged-masses (target: at most 1.5)")
    print(f"two workers are {masses[1] / two[1]:.2f} times as fast as one", flush=True)
    if arguments.baseline_runs:
        plain, converged = baseline(arguments.baseline_runs)
        print(f"baseline: {plain * 1e6:.0f} us per point; {converged} of {arguments.baseline_runs} runs converge")
        print(f"charged-masses takes {plain / (masses[0] / POINTS):.0f} times less CPU (target: 25; aim: 40)")


if __name__ == "__main__":
    main()
