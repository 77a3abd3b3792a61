"""CPU seconds of every command and Python call, from small scans to large, with few and many parameters.

python tests/benchmarks/scaling.py [--points 1000 200000] [--parameters 16] [--jobs random cover ...]

A command is timed as a whole process. A call is timed in an interpreter that has made it once before, on a small scan.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomli_w

MODEL = """
def single(x0, x1):
    return {"z": x0 * x1}
def array(y):
    return {"z": y}
"""
FIT = ["likelihood.band={value=0,error=0.05}", "likelihood.slab={value=0.3,error=0.1}"]
KINDS = [
    "parameters.n={range=[1,4],integer=true}",
    "parameters.ordering={choices=['NO','IO']}",
    "parameters.delta={range=[0,6.28],periodic=true}",
    "parameters.mt={normal=[172.5,0.7]}",
    "parameters.c={range=[1e-3,1],map='log',complex=true}",
    """derived.z="n*delta*mt*c_abs*c_arg*(ordering=='IO')\"""",
]


def calculator(function):
    return [f"calculators.model={{use='python',function='model.py:{function}'}}"]


# Each search, and the most points that it is given: the libraries behind some cost milliseconds for each.
SEARCHES = {
    "random": (["sampler.use=random"], 10**7),
    "function": (["sampler.use=random", *calculator("single")], 10**7),
    "arrays": (["sampler.use=random", "parameters.y={range=[0,1],shape=[4,4]}", *calculator("array")], 10**7),
    "kinds": (["sampler.use=random", *KINDS], 10**7),
    "sobol": (["sampler.use=sobol"], 10**7),
    "grid": (["sampler.use=grid"], 10**7),
    "cover": (["sampler.use=cover"], 10**7),
    "extremes": (["sampler.use=cover", "sampler.extremes=['slab']"], 10**7),
    "profile": (["sampler.use=profile", *FIT], 10**7),
    "posterior": (["sampler.use=posterior", *FIT], 10**7),
    "uniform": (["sampler.use=uniform"], 10**7),
    "cmaes": (["sampler.use=cmaes", "run.runs=50"], 10**7),
    "cmaes+hbos": (["sampler.use=cmaes", "run.runs=50", "novelty.n.use=hbos"], 10**7),
    "cmaes+pyod": (["sampler.use=cmaes", "run.runs=50", "novelty.n.use=pyod", "novelty.n.shared=true"], 10**7),
    "pycma": (["sampler.use=pycma"], 10**7),
    "nsga2": (["sampler.use=nsga2"], 10**5),
    "tpe": (["sampler.use=tpe"], 10**3),
}
COMPILED = ("cover", "profile", "posterior", "cmaes+hbos")
"""These run once beforehand, with enough points to need their kernels."""
# The others work on a random scan. Each has a command line, or None, and a call.
READERS = {
    "resume": ("resume scan --set run.evaluations={more}", "resume('scan', set={'run.evaluations': points + 2})"),
    "check": ("check m.toml", "check('m.toml')"),
    "eval": ("eval m.toml scan --out out.parquet", "evaluate('m.toml', 'scan')"),
    "recast": ("recast scan --out out --set constraints.slab.min=0.2", "recast('scan', 'out', set=TIGHTER)"),
    "merge": ("merge scan other --out out", "merge(['scan', 'other'], 'out')"),
    "export": ("export scan --out out.parquet", "export('scan', 'out.parquet')"),
    "export CSV": ("export scan --out out.csv", "export('scan', 'out.csv')"),
    "report": ("report scan --out out.html", "write('scan', 'out.html')"),
    "plot": (None, "load('scan').plot('x0', 'slab').figure.savefig('out.png')"),
    "load": (None, "load('scan').points(status='valid')"),
}
LONGEST = 60  # seconds of a command, beyond which its call is not timed too
LARGEST_FRAME = 2 * 10**8  # cells: `evaluate` holds its whole answer in memory
CALL = """
import os, sys
from bsmscout import check, evaluate, load, merge, recast, resume, run
from bsmscout.export import export
from bsmscout.report import write
TIGHTER = ["constraints.slab.min=0.2"]
for folder, points in (("small", 1000), ("..", int(sys.argv[2]))):
    os.chdir(folder)
    began = sum(os.times()[:4])
    eval(sys.argv[1])
print(sum(os.times()[:4]) - began)
"""
FLOOR = """
import sys, time, numpy as np
points, dimension = map(int, sys.argv[1:])
rng, began = np.random.default_rng(1), time.process_time()
with open("out.bin", "wb") as file:
    for start in range(0, points, 4096):
        x = 2 * rng.random((dimension, min(4096, points - start))) - 1
        band, slab = x[1] - np.sin(3 * x[0]) / 2, x.sum(axis=0) / dimension**0.5
        loss = np.log1p(np.maximum(abs(band) - 0.2, 0)) + np.log1p(np.maximum(-slab, 0))
        file.writelines([x, band, slab, loss])
print(time.process_time() - began)
"""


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
    """CPU seconds and peak megabytes of a Python process, and what it printed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen([sys.executable, *map(str, line)], cwd=home, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0), errors.seek(0)
        assert status == 0, errors.read()
        measured = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read()
    for path in (*home.glob("out*"), *home.glob("small/out*")):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return measured


def column(home, dimension, points, jobs):
    """Yields each job with the seconds and megabytes of its command, and the seconds of its call."""
    for folder, size in ((home, points), (home / "small", 1000)):
        folder.mkdir(exist_ok=True)
        (folder / "m.toml").write_text(tomli_w.dumps(manifest(dimension, size)))
        (folder / "model.py").write_text(MODEL)
    for job in jobs:
        if job == "floor":
            yield job, None, None, float(measure(home, "-c", FLOOR, points, dimension)[2])
            continue
        if job in SEARCHES:
            settings, most = SEARCHES[job]
            line = " --set ".join(["run m.toml --out out", *settings]).replace("{", "{{").replace("}", "}}")
            call = f"run('m.toml', 'out', set={settings})"
            if points > most:
                continue
        else:
            line, call = READERS[job]
            for folder in (home, home / "small") if not (home / "scan").exists() else ():
                for seed, name in enumerate(("scan", "other")):
                    scan = f"run m.toml --out {name} --set sampler.use=random --set run.seed={seed}"
                    measure(folder, "-m", "bsmscout", *scan.split())
            call = None if job == "eval" and points * dimension > LARGEST_FRAME else call
        command = measure(home, "-m", "bsmscout", *line.format(more=points + 1).split())[:2] if line else (None, None)
        call = None if (command[0] or 0) > LONGEST else call
        yield job, *command, call and float(measure(home, "-c", CALL, call, points)[2])


def shown(seconds):
    return "-" if seconds is None else f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[1000, 200_000])
    parser.add_argument("--parameters", type=int, nargs="+", default=[16])
    parser.add_argument("--jobs", nargs="+", default=["floor", *SEARCHES, *READERS])
    options = parser.parse_args()
    sizes = [(points, dimension) for points in options.points for dimension in options.parameters]
    cells = {}
    with tempfile.TemporaryDirectory() as home:
        list(column(Path(home), 16, 10_000, [job for job in options.jobs if job in COMPILED]))
    for points, dimension in sizes:
        with tempfile.TemporaryDirectory() as home:
            for job, command, megabytes, call in column(Path(home), dimension, points, options.jobs):
                cells[job, points, dimension] = f"{shown(command)} / {shown(call)}"
                print(
                    job, points, dimension, cells[job, points, dimension], f"{megabytes or 0:.0f} MB", file=sys.stderr
                )
    print(f"| Points, parameters | {' | '.join(f'{points:,}, {dimension}' for points, dimension in sizes)} |")
    print(f"|---{'|--:' * len(sizes)}|")
    for job in options.jobs:
        print(f"| {job} | {' | '.join(cells.get((job, *size), '') for size in sizes)} |")


if __name__ == "__main__":
    main()
