"""The cost of arrays beside the same columns as single numbers, in CPU time of all processes.

    python tests/benchmarks/arrays.py [POINTS]

The function hands 16 columns back unchanged, so nearly all the time is the engine's. Each cost is the difference
between a long and a short scan, which leaves out the start.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

NAMES = [f"x_{row}_{column}" for row in range(1, 5) for column in range(1, 5)]
SINGLE = f"def single({', '.join(NAMES)}):\n    return dict({', '.join(f'y{name} = {name}' for name in NAMES)})\n"
PARAMETERS = {
    "single": "\n".join(f"{name} = {{ range = [0, 1] }}" for name in NAMES),
    "array": "x = { range = [0, 1], shape = [4, 4] }",
}
MANIFEST = """
[parameters]
{parameters}
[calculators.model]
use = "python"
function = "model.py:{form}"
vectorized = {vectorized}
[constraints]
x_1_1 = {{ max = 0.01 }}
[sampler]
use = "random"
[run]
evaluations = {points}
batch = 4096
seed = 1
"""
REPEATS = 3


def cpu_seconds(form, vectorized, points):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.py").write_text(f"{SINGLE}def array(x):\n    return dict(yx=x)\n")
        settings = {"form": form, "vectorized": str(vectorized).lower(), "points": points}
        (folder / "scan.toml").write_text(MANIFEST.format(parameters=PARAMETERS[form], **settings))
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        line = [sys.executable, "-m", "bsmscout", "run", "scan.toml", "--workers", "1", "--quiet"]
        subprocess.run(line, cwd=folder, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(points=1_000_000):
    for vectorized in (True, False):
        costs = {}
        for form in PARAMETERS:
            short, long = (min(cpu_seconds(form, vectorized, n) for _ in range(REPEATS)) for n in (4096, 4096 + points))
            costs[form] = (long - short) / points / (2 * len(NAMES)) * 1e9
        print(f"vectorized = {vectorized}: {costs['single']:.0f} ns a column as single numbers, ", end="")
        print(f"{costs['array']:.0f} ns as arrays; ratio {costs['array'] / costs['single']:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
