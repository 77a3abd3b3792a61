"""Our share of the CPU time per point in `higgstools` from a spectrum, `smodels` and `flavio`. Needs those programs.

python tests/benchmarks/shares.py higgstools SPECTRUM
python tests/benchmarks/shares.py smodels SPECTRUM      one with XSECTION blocks, such as a kept smodels.slha
python tests/benchmarks/shares.py flavio
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bsmscout.manifest.reading import read_source
from bsmscout.plugin import CalculatorContext
from bsmscout.registry import Registry

FILE = "spheno/SPheno.spc"


def main(name, spectrum=None):
    registry, inside = Registry(), [0.0]

    def timed(function):
        def call(*arguments):
            start = time.thread_time()
            result = function(*arguments)
            result = list(result) if name == "smodels" else result
            inside[0] += time.thread_time() - start
            return result

        return call

    manifest = "flavour/c9-c10" if name == "flavio" else "pmssm/electroweakinos"
    table = read_source(manifest, (), registry).table("calculators")[name]
    options = {key: value for key, value in table.items() if key not in ("use", "when", "cross_sections")}
    kind = registry.load("calculator", name)
    with tempfile.TemporaryDirectory() as scratch:
        made = kind(kind.options_model(**options), CalculatorContext(name, Path(scratch)))
        made.setup()
        if name == "higgstools":  # the calls that fill its objects count as ours
            n, made.bounds, made.signals = 300, timed(made.bounds), timed(made.signals)
        elif name == "smodels":
            n, made.library.compare = 5, timed(made.library.compare)
        else:
            n, made.library.predict = 20, timed(made.library.predict)
        columns = {"C9": np.linspace(-1, 1, n), "C10": np.linspace(0, 1, n)}
        if spectrum:
            columns[FILE] = np.array([Path(spectrum).read_bytes()] * n, dtype=object)
        start = time.thread_time()
        outcome = made.evaluate(columns, n)
        total = time.thread_time() - start
    assert not outcome.rejected, outcome.rejected
    print(f"{name}: {inside[0] / n * 1e3:.2f} ms per point, and ours {(total - inside[0]) / n * 1e3:.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
