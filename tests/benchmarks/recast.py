"""What `recast` and `merge` cost beside a copy of the table, and how soon a resume refills emptied cells.

python tests/benchmarks/recast.py cost [--points 10000000]
python tests/benchmarks/recast.py refill [--seeds 3]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import bsmscout

COPY = """
import pathlib, sys, pyarrow.parquet as pq
pathlib.Path("out").mkdir()
for number, part in enumerate(part for scan in sys.argv[1:] for part in sorted(pathlib.Path(scan, "points").iterdir())):
    table = pq.read_table(part, use_threads=False)
    pq.write_table(table, f"out/{number}", compression="none", use_dictionary=["status", "reason"])
"""
REFILLS = {  # the manifest, the change and the budget
    "a new bound": ("3hdm/cover", ["constraints.mH1.min=400"], 200_000),
    "new planes": ("3hdm/cover", ["report.planes=[['mH1', 'mA1'], ['mH2', 'mC2']]"], 200_000),
    "a wider box": ("3hdm/cover", ["parameters.mC1.range=[100, 1400]", "parameters.mC2.range=[100, 1400]"], 200_000),
    "singlet, a new bound": ("examples/singlet", ["constraints.vS.max=300"], 50_000),
}


def measured(home, *line):
    """CPU seconds and peak megabytes of a process that writes the folder `out`."""
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *line], cwd=home).pid, 0)
    assert status == 0
    shutil.rmtree(home / "out")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def cost(home, points):
    manifest = {
        "parameters": {f"x{n}": {"range": [-1, 1]} for n in range(16)},
        "derived": {"a": "x0 * x1 + x2", "b": "hypot(x3, x4)", "c": "x5 - x6 * x7"},
        "constraints": {"a": {"max": 0.2}, "b": {"max": 0.7}, "c": {"min": -0.1}},
        "sampler": {"use": "random"},
    }
    (home / "scans.py").write_text(
        f"import bsmscout\nfor n in (1, 2): bsmscout.run({manifest}, f's{{n}}', quiet=True, "
        f"set={{'run.seed': n, 'run.evaluations': {points // 2}}})\nbsmscout.merge(['s1', 's2'], 'all', quiet=True)"
    )
    subprocess.run([sys.executable, "scans.py"], cwd=home, check=True)
    ours, tighter = ("-m", "bsmscout"), ("--out", "out", "--quiet", "--set", "constraints.b.max=0.5")
    jobs = {
        "copy with pyarrow": ("-c", COPY, "s1", "s2"),
        "merge": (*ours, "merge", "s1", "s2", "--out", "out", "--quiet"),
        "recast": (*ours, "recast", "all", *tighter),
        "recast for cover": (*ours, "recast", "all", *tighter, "--set", "sampler.use=cover"),
    }
    results = {name: measured(home, *line) for name, line in jobs.items()}
    for name, (seconds, memory) in results.items():
        print(
            f"{name}: {seconds:.1f} s, {seconds / results['copy with pyarrow'][0]:.1f} times the copy, {memory:.0f} MB"
        )


def cells(result):
    return sum(plane["cells"] for plane in result.summary["cover"])


def refill(home, seeds):
    for name, (manifest, change, budget) in REFILLS.items():
        shares = []
        for seed in range(1, seeds + 1):
            size, old = [f"run.seed={seed}", f"run.evaluations={budget}"], home / f"{manifest[-5:]}-{budget}-{seed}"
            old.exists() or bsmscout.run(manifest, old, set=size, quiet=True)
            fresh = cells(bsmscout.run(manifest, home / f"fresh {name} {seed}", set=[*size, *change], quiet=True))
            recast = bsmscout.recast(old, home / f"{name} {seed}", set=change, quiet=True)
            refilled = bsmscout.resume(recast, set={"run.evaluations": budget + budget // 5}, quiet=True)
            shares.append([cells(recast) / fresh, cells(refilled) / fresh])
        print(
            name, "of a fresh scan's cells, before and after a fifth of its evaluations:", np.round(shares, 2).tolist()
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cost", "refill"])
    parser.add_argument("--points", type=int, default=10_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cost(Path(folder), options.points) if options.what == "cost" else refill(Path(folder), options.seeds)
