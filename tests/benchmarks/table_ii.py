"""Table II of arXiv:2402.07661, from the shipped manifests: convergence, alignment and coverage of the 3HDM scans.

python tests/benchmarks/table_ii.py [KEY=VALUE]...

Each KEY=VALUE, such as sampler.patience=2000, is set in the six CMA-ES scans. Each scan has a seed of its own: until a
run has a valid point there is no penalty, so with one seed the same runs would converge in all six.
"""

import sys
import tempfile
import tomllib

import numpy as np

import bsmscout

# Runs converged of 100, and the shares of the valid points within AL-1 and AL-2.
PAPER = {
    "no-novelty": (97, 1.00, 1.5e-2),
    "parameters": (95, 0.90, 5.1e-3),
    "observables": (90, 0.99, 1.8e-4),
    "angles": (94, 0.85, 5.9e-3),
    "signal-strengths": (91, 1.00, 4.2e-5),
    "charged-masses": (90, 0.95, 6.6e-3),
}
ALIGNED = ["within_al1", "within_al2"]


def row(name, seed, changes):
    with tempfile.TemporaryDirectory() as folder:
        manifest = {"extends": [f"3hdm/{name}", "3hdm/alignment"]}
        result = bsmscout.run(manifest, out=f"{folder}/scan", set={"run.seed": seed, **changes}, workers=1, quiet=True)
        within = result.points(ALIGNED, status="valid").mean()
    metrics, (converged, al1, al2) = result.summary["metrics"], PAPER[name]
    first = [generation for generation in metrics["first_valid_generation"]["per_run"] if generation is not None]
    return [
        f"`{name}`",
        f"{metrics['runs_converged']} ({converged})",
        "{1:.0f} ({0:.0f} to {2:.0f})".format(*np.percentile(first, [10, 50, 90])),
        f"{metrics['efficiency']['mean']:.2f}",
        f"{within['within_al1']:.2f} ({al1:.2f})",
        f"{within['within_al2']:.1e} ({al2:.1e})",
        f"{metrics['coverage'][0]['cells']:,}",
        f"{sum(plane['cells'] for plane in metrics['coverage']):,}",
    ]


def main():
    changes = {key: tomllib.loads(f"v = {value}")["v"] for key, value in (word.split("=", 1) for word in sys.argv[1:])}
    head = ["Scan", "Runs converged (paper)", "First valid generation: median (10% to 90%)", "Efficiency"]
    head += ["Within AL-1 (paper)", "Within AL-2 (paper)", "Cells, mC1 by mC2", "Cells, seven planes"]
    print("|", " | ".join(head), "|\n" + "|---" * len(head) + "|")
    for seed, name in enumerate(PAPER, start=1):
        print("|", " | ".join(row(name, seed, changes)), "|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        summary = bsmscout.run("3hdm/al2", out=f"{folder}/scan", set={"run.seed": 1}, workers=1, quiet=True).summary
    valid, points = summary["counts"]["valid"], summary["evaluations"]
    print(f"\nAL-2: {valid:,} valid points of {points:,}, an efficiency of {valid / points:.1e}")


if __name__ == "__main__":
    main()
