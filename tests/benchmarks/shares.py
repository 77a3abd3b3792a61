"""Our share of the CPU time per point in the calculators that call a library. Needs those libraries, and SPheno.

python tests/benchmarks/shares.py [higgstools] [smodels] [flavio]

The options are those of the shipped manifests. Each figure is the median of 9 batches.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bsmscout
from bsmscout.manifest.reading import read_source
from bsmscout.plugin import CalculatorContext
from bsmscout.registry import Registry

FILE, SUSY = "spheno/SPheno.spc", "pmssm/electroweakinos"
POINT = {"M1": 100, "M2": 600, "mu": 800, "tanb": 10, "mA": 1500}
BATCHES = {"higgstools": 100, "smodels": 1, "flavio": 5}


def started(manifest, name, scratch, **changes):
    registry = Registry()
    table = read_source(manifest, (), registry).table("calculators")[name]
    options = {key: value for key, value in table.items() if key not in ("use", "when", "timeout")} | changes
    kind = registry.load("calculator", name)
    calculator = kind(kind.options_model(**options), CalculatorContext(name, scratch))
    calculator.setup()
    return calculator


def spectrum(scratch):
    """With decay tables."""
    spheno = started(SUSY, "spheno", scratch)
    spheno.reads_decays, alone = True, {"calculators.higgstools": False, "calculators.smodels": False}
    point = bsmscout.evaluate(SUSY, [POINT], set=alone | {"constraints": False}, quiet=True)
    return spheno.evaluate_point({name: float(point[name][0]) for name in spheno.needs})["SPheno.spc"]


def share(name, scratch):
    """Milliseconds per point in the library, and outside it."""
    n, inside = BATCHES[name], [0.0]

    def timed(function):
        def call(*arguments):
            start = time.thread_time()
            result = function(*arguments)
            result = list(result) if name == "smodels" else result
            inside[0] += time.thread_time() - start
            return result

        return call

    if name == "higgstools":  # the calls that fill its objects count as ours
        made, columns = started(SUSY, name, scratch), {FILE: np.array([spectrum(scratch)] * n, dtype=object)}
        made.bounds, made.signals = timed(made.bounds), timed(made.signals)
    elif name == "smodels":  # Pythia runs only beforehand
        data = spectrum(scratch)
        data += started(SUSY, name, scratch, events=500).library.cross_sections(data)
        made, columns = started(SUSY, name, scratch, cross_sections="spectrum"), {FILE: np.array([data], dtype=object)}
        made.library.compare = timed(made.library.compare)
    else:
        made = started("flavour/c9-c10", name, scratch)
        columns = {"C9": np.linspace(-1, 1, n), "C10": np.linspace(0, 1, n)}
        made.library.predict = timed(made.library.predict)
    times = []
    for _ in range(9):
        inside[0], start = 0.0, time.thread_time()
        outcome = made.evaluate(columns, n)
        times.append((inside[0], time.thread_time() - start - inside[0]))
        assert not outcome.rejected, outcome.rejected
    return np.median(times, axis=0) * 1e3 / n


if __name__ == "__main__":
    for name in sys.argv[1:] or BATCHES:
        with tempfile.TemporaryDirectory() as folder:
            print("{}: {:.2f} ms per point, and ours {:.2f} ms".format(name, *share(name, Path(folder))), flush=True)
