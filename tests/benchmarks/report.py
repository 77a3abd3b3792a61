"""CPU seconds of the commands `report` and `export`, with start-up.

python tests/benchmarks/report.py [SCAN_FOLDER or POINTSxPARAMETERS]...

A size stands for a random scan in which about two thirds of the points are valid.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import bsmscout

SIZES = ["100x2", "100x16", "100000x16", "1000000x100"]


def scan(size, folder):
    points, dimension = map(int, size.split("x"))
    names = [f"x{k}" for k in range(dimension)]
    manifest = {
        "parameters": {name: {"range": [0, 1]} for name in names},
        "derived": {"total": "+".join(names)},
        "constraints": {"total": {"max": dimension / 2 + 0.125 * dimension**0.5}},
        "sampler": {"use": "random"},
        "run": {"evaluations": points, "seed": 1},
    }
    return bsmscout.run(manifest, out=folder, quiet=True).folder


def seconds(*arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "bsmscout", *arguments], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    for given in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(given) if Path(given).is_dir() else scan(given, Path(scratch, "scan"))
            outputs = {"page.html": "report", "table.parquet": "export", "table.csv": "export"}
            times = {name: seconds(command, folder, "--out", Path(scratch, name)) for name, command in outputs.items()}
            print(f"{given:14}", ", ".join(f"{name} {time:.2f}" for name, time in times.items()), flush=True)
