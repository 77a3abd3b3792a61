"""Tables IV to VI of arXiv:2206.09223, with the real SPheno and micrOMEGAs. It resumes where it was stopped.

python tests/benchmarks/susy_tables.py DIR [--runs 5] [--seed 1] [--samplers random tpe ...] [--cases cmssm/higgs ...]
python tests/benchmarks/susy_tables.py DIR --print

Another seed adds its runs to those in DIR.
"""

import argparse
from pathlib import Path

import numpy as np

import bsmscout
from bsmscout.metrics.spread import PairDistance, Wasserstein

RUNS, EVALUATIONS = 5, 2000
PAPER_LOSS = {"loss.transform": "none", "loss.scale": "none"}
# Random points do not depend on the constraints, so one scan serves both cases: Omega is noted where mh passes.
BOTH_CASES = {"calculators.micromegas.when": "others-pass", "constraints.Omega.enforce": False}
PAPER_NSGA2 = PAPER_LOSS | {"sampler.repeats": True}
PAPER_TPE = PAPER_LOSS | {"sampler.paper": True}
SAMPLERS = {"random": BOTH_CASES, "tpe": PAPER_TPE, "nsga2": PAPER_NSGA2, "pycma": PAPER_LOSS, "cover": {}}
METRICS = ["Efficiency", "Mean Euclidean distance", "Wasserstein distance"]
PAPER = {  # for each metric: random, TPE, NSGA-II, CMA-ES
    "cmssm/higgs": [(0.286, 0.591, 0.662, 0.909), (0.634, 0.633, 0.554, 0.367), (0.304, 0.353, 0.448, 0.662)],
    "cmssm/higgs-dm": [(0.001, 0.027, 0.201, 0.435), (0.402, 0.287, 0.208, 0.119), (1.034, 1.002, 1.088, 1.332)],
    "pmssm/higgs": [(0.105, 0.332, 0.786, 0.869), (1.667, 1.544, 1.49, 0.673), (0.907, 1.849, 2.322, 4.093)],
    "pmssm/higgs-dm": [(0.006, 0.051, 0.593, 0.605), (1.636, 1.359, 1.366, 0.411), (2.113, 2.882, 3.223, 4.888)],
}


def place(root, case, sampler, seed):
    """The manifest that serves a cell, and its scan folder."""
    manifest = case.removesuffix("-dm") + "-dm" if sampler == "random" else case
    return manifest, root / f"{manifest.replace('/', '-')}-{sampler}-{seed}"


def finished(folder):
    return (folder / "summary.json").exists() and "metrics" in bsmscout.load(folder).summary


def scan(root, case, sampler, runs, seed, workers):
    manifest, folder = place(root, case, sampler, seed)
    if finished(folder):
        return bsmscout.load(folder)
    if (folder / "manifest.toml").exists():
        return bsmscout.resume(folder, workers=workers, quiet=True)
    settings = {"sampler.use": sampler, "run.runs": runs, "run.evaluations": runs * EVALUATIONS, "run.seed": seed}
    return bsmscout.run(manifest, out=folder, set={**settings, **SAMPLERS[sampler]}, workers=workers, quiet=True)


def measure(result, where):
    """The three metrics for each run, over the valid points at which `where` holds."""
    runs = result.manifest["run"]["runs"]
    chosen = result.points(["point", "run"], where=where, status="valid")
    counts = np.bincount(chosen["run"], minlength=runs)
    pairs, wasserstein = PairDistance(counts), Wasserstein(runs, [result.axes[name] for name in result.parameters])
    for block in result.coordinates(result.parameters):
        rows = np.isin(block["point"], chosen["point"])
        unit = [block[name][rows] for name in result.parameters]
        pairs.add(block["run"][rows], block["point"][rows], unit)
        wasserstein.add(block["run"][rows], unit)
    pairs.fold(wasserstein.axes)
    return counts * runs / result.summary["evaluations"], pairs.distances(), wasserstein.distances().sum(axis=1)


def cell(values):
    """The mean over runs and its standard error. Runs with too few valid points have no distance."""
    known = values[np.isfinite(values)]
    if len(known) < 2:
        return "too few points"
    digits = 4 if known.mean() < 0.01 else 3
    note = f" ({len(known)} runs)" if len(known) != RUNS else ""
    return f"{known.mean():.{digits}f} ± {known.std(ddof=1) / np.sqrt(len(known)):.{digits}f}{note}"


def print_tables(root):
    measured = {}
    for case in PAPER:
        for sampler in SAMPLERS:
            manifest, pattern = place(root, case, sampler, "*")
            where = "pass_Omega" if sampler == "random" and case == manifest else None
            if scans := [bsmscout.load(folder) for folder in sorted(root.glob(pattern.name)) if finished(folder)]:
                measured[case, sampler] = np.hstack([measure(result, where) for result in scans])
    for index, metric in enumerate(METRICS):
        print(f"\n### {metric}\n\n| Case | | {' | '.join(f'`{name}`' for name in SAMPLERS)} |\n{'|---' * 7}|")
        for case, paper in PAPER.items():
            ours = [cell(measured[case, name][index]) if (case, name) in measured else "not run" for name in SAMPLERS]
            print(f"| `{case}` | here | {' | '.join(ours)} |\n| | paper | {' | '.join(map(str, paper[index]))} | |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=RUNS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--samplers", nargs="+", choices=SAMPLERS, default=list(SAMPLERS))
    parser.add_argument("--cases", nargs="+", choices=PAPER, default=list(PAPER))
    parser.add_argument("--print", action="store_true", help="only print the tables of the finished scans")
    given = parser.parse_args()
    if given.print:
        return print_tables(given.folder)
    for sampler in given.samplers:
        for case in given.cases:
            print(scan(given.folder, case, sampler, given.runs, given.seed, given.workers), flush=True)


if __name__ == "__main__":
    main()
