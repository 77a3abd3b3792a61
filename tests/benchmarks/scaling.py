"""CPU seconds and peak memory of every command, from small scans to large, with few and many parameters.

python tests/benchmarks/scaling.py [--points 100 100000 10000000] [--parameters 2 16 100] [--jobs random cover ...]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomli_w

# Each search, and the most points that it is given: the libraries behind some cost milliseconds for each.
SEARCHES = {
    "random": (["sampler.use=random"], 10**7),
    "sobol": (["sampler.use=sobol"], 10**7),
    "grid": (["sampler.use=grid"], 10**7),
    "cover": (["sampler.use=cover"], 10**7),
    "uniform": (["sampler.use=uniform"], 10**7),
    "cmaes": (["sampler.use=cmaes", "run.runs=50"], 10**7),
    "cmaes+hbos": (["sampler.use=cmaes", "run.runs=50", "novelty.n.use=hbos"], 10**7),
    "cmaes+pyod": (["sampler.use=cmaes", "run.runs=50", "novelty.n.use=pyod", "novelty.n.shared=true"], 10**5),
    "pycma": (["sampler.use=pycma"], 10**5),
    "nsga2": (["sampler.use=nsga2"], 10**3),
    "tpe": (["sampler.use=tpe"], 10**2),
}
READERS = ("resume", "check", "eval", "export", "export csv", "report", "load")


def manifest(dimension, points):
    """A curved band in the first two parameters and a slab in all of them: about a tenth of the box is allowed."""
    names = [f"x{i}" for i in range(dimension)]
    return {
        "parameters": {name: {"range": [-1, 1]} for name in names},
        "derived": {"band": "x1 - sin(3*x0)/2", "slab": f"({' + '.join(names)}) / sqrt({dimension})"},
        "constraints": {"band": {"min": -0.2, "max": 0.2}, "slab": {"min": 0}},
        "run": {"evaluations": points, "seed": 1},
        "report": {"planes": [["x0", "slab"]]},
    }


def measure(home, *line):
    process = subprocess.Popen([sys.executable, *line], cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    errors = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) == 2:
        return "refused"
    assert status == 0, errors
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def column(dimension, points, jobs):
    with tempfile.TemporaryDirectory() as name:
        home, cells = Path(name), {}
        (home / "m.toml").write_text(tomli_w.dumps(manifest(dimension, points)))

        def bsmscout(*line):
            return measure(home, "-m", "bsmscout", *line)

        for job, (settings, most) in SEARCHES.items():
            if job in jobs and points <= most:
                cells[job] = bsmscout("run", "m.toml", "--out", "scan", *(f"--set={each}" for each in settings))
                shutil.rmtree(home / "scan", ignore_errors=True)
        if set(READERS) & set(jobs):
            bsmscout("run", "m.toml", "--out", "scan", "--set=sampler.use=random")
        load = "import bsmscout; bsmscout.load('scan').points(status='valid')"
        lines = {
            "resume": ("-m", "bsmscout", "resume", "scan", f"--set=run.evaluations={points + 1}"),
            "check": ("-m", "bsmscout", "check", "m.toml"),
            "eval": ("-m", "bsmscout", "eval", "m.toml", "scan", "--out", "out.parquet"),
            "export": ("-m", "bsmscout", "export", "scan", "--out", "out.parquet"),
            "export csv": ("-m", "bsmscout", "export", "scan", "--out", "valid.csv"),
            "report": ("-m", "bsmscout", "report", "scan", "--out", "report.html"),
            "load": ("-c", load),
        }
        return cells | {job: measure(home, *lines[job]) for job in READERS if job in jobs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[100, 10**5, 10**7])
    parser.add_argument("--parameters", type=int, nargs="+", default=[2, 16, 100])
    parser.add_argument("--jobs", nargs="+", default=[*SEARCHES, *READERS])
    options = parser.parse_args()
    column(2, 100, set(options.jobs) & set(SEARCHES))  # compiles
    print(f"| Points | Parameters | {' | '.join(options.jobs)} |\n{'|---' * (len(options.jobs) + 2)}|")
    for points in options.points:
        for dimension in options.parameters:
            cells = column(dimension, points, options.jobs)
            print(
                f"| {points:,} | {dimension} | {' | '.join(cells.get(job, '') for job in options.jobs)} |", flush=True
            )


if __name__ == "__main__":
    main()
