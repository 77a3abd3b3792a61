"""What bsmscout adds to the cost of external programs. Needs BSMSCOUT_SPHENO and BSMSCOUT_MICROMEGAS.

python tests/benchmarks/programs.py [overhead] [settings] [cores] [reader]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import pyslha

import bsmscout
from bsmscout.plugin import CalculatorContext
from bsmscout.slha import Document
from bsmscout_plugins.calculators.command import Command
from bsmscout_plugins.calculators.micromegas import MicrOMEGAs
from bsmscout_plugins.calculators.micromegas.spectrum import MARKER
from bsmscout_plugins.calculators.spheno import CARD, SPECTRUM, SPheno

MANIFEST = tomllib.loads((Path(__file__).parents[2] / "manifests/cmssm/higgs.toml").read_text())
POINT = {"m0": 3000.0, "m12": 2000.0, "A0": -4000.0, "tanb": 20.0}
FILE = f"spheno/{SPECTRUM}"


def cpu(work, repeats=1):
    """Milliseconds of CPU per call: in this process, and in its children."""

    def now():
        return np.array([time.process_time(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    began = now()
    for _ in range(repeats):
        work()
    return (now() - began) * 1e3 / repeats


def started(plugin, scratch, **options):
    calculator = plugin(plugin.options_model(**options), CalculatorContext(scratch=scratch))
    calculator.setup()
    return calculator


def spheno(scratch, **blocks):
    table = MANIFEST["calculators"]["spheno"]
    return started(SPheno, scratch, blocks={**table["blocks"], **blocks}, outputs=table["outputs"], lsp=table["lsp"])


def overhead(scratch):
    """Against `subprocess.run` of the same program, on files that are already there. Alternating, the median of 15."""
    spectra, relic = spheno(scratch), started(MicrOMEGAs, scratch)
    made = spectra.evaluate_point(POINT)
    for name in (CARD, SPECTRUM):
        (scratch / name).write_bytes(made[name])
    given = {"inputs": {"in": scratch / SPECTRUM}, "read": "out.slha", "outputs": {"mh": "MASS[25]"}}
    command = started(Command, scratch, run=["cp", "-S{m0}", "in", "out.slha"], **given)
    variables = {"MHX": "m0 / 5", "MH3": "m0 / 5 + 1", "MHC": "m0 / 5 + 1", "Mh": 125}
    inert = started(MicrOMEGAs, scratch, model="IDM", variables=variables, outputs=["Omega", "BR[25, 5, -5]"])
    (scratch / "marked").write_bytes(MARKER + made[SPECTRUM])
    cases = {
        "spheno": (lambda: spectra.evaluate_point(POINT), [spectra.program, CARD, SPECTRUM]),
        "micromegas": (
            lambda: relic.evaluate_point({FILE: made[SPECTRUM]}),
            [word.replace(SPECTRUM, "marked") for word in relic.command],
        ),
        "micromegas (IDM)": (
            lambda: inert.evaluate_point(POINT),
            [*inert.command, "MHX=600", "MH3=601", "MHC=601", "Mh=125"],
        ),
        "command (cp)": (lambda: command.evaluate_point(POINT), ["cp", SPECTRUM, "out.slha"]),
    }
    for name, (ours, arguments) in cases.items():

        def bare(arguments=arguments):
            subprocess.run(arguments, cwd=scratch, stdout=subprocess.DEVNULL, check=True)

        ours()
        own, launch = np.median([(cpu(ours, 8), cpu(bare, 8)) for _ in range(15)], axis=0)
        print(f"{name}: {own[0] - launch[0]:.2f} ms beyond the bare launch, which takes {launch.sum():.1f} ms")


def settings(scratch):
    """Against the programs' defaults: decay tables, and virtual W and Z. On random points with a neutralino LSP."""
    rng = np.random.default_rng(1)
    m0, m12, a0, tanb = rng.random((4, 24))
    box = {"m0": 1e4 * m0, "m12": 1e4 * m12, "A0": 6e4 * m0 * (2 * a0 - 1), "tanb": 1.5 + 48.5 * tanb}
    lean, full = spheno(scratch), spheno(scratch, SPhenoInput={"1": -1, "2": 0, "11": 1})
    good = [row for row in range(24) if not lean.evaluate({k: v[row : row + 1] for k, v in box.items()}, 1).rejected]
    points = [{name: float(values[row]) for name, values in box.items()} for row in good]
    times = []
    for spectra, options in ((lean, {}), (full, {"virtual_bosons": True, "slha_widths": True})):
        relic = started(MicrOMEGAs, scratch, **options)
        files = [{FILE: spectra.evaluate_point(point)[SPECTRUM]} for point in points]
        stages = [
            lambda s=spectra: [*map(s.evaluate_point, points)],
            lambda r=relic, f=files: [*map(r.evaluate_point, f)],
        ]
        stages[1]()  # compiles what is missing
        times.append([cpu(stage).sum() / len(points) for stage in stages])
    for name, ours, default in zip(("SPheno", "micrOMEGAs", "both"), *([*t, sum(t)] for t in times), strict=True):
        print(f"{name}: {ours:.1f} ms against {default:.1f} ms: {default / ours:.1f}x ({len(points)} points)")


def cores(scratch):
    """Whole scans, by the clock on the wall. The machine must be idle."""
    seconds = {}
    for workers in (1, 2):
        began, load = time.monotonic(), os.getloadavg()[0]
        given = {"sampler.use": "random", "run.evaluations": 2048, "run.seed": 1}
        bsmscout.run("cmssm/higgs", out=scratch / f"scan{workers}", set=given, workers=workers, quiet=True)
        seconds[workers] = time.monotonic() - began
        print(f"{workers} workers: {seconds[workers]:.1f} s for 2,048 points (load before: {load:.1f})")
    print(f"two cores: {seconds[1] / seconds[2]:.2f}x")


def reader(scratch):
    data = spheno(scratch).evaluate_point(POINT)[SPECTRUM]
    ours = cpu(lambda: Document(data)["MASS[25]"], 1000)[0]
    theirs = cpu(lambda: pyslha.readSLHA(data.decode()).blocks["MASS"][25], 50)[0]
    print(
        f"MASS[25] of a {len(data) / 1e3:.0f} kB spectrum: {ours:.3f} ms; pyslha {theirs:.2f} ms: {theirs / ours:.0f}x"
    )


if __name__ == "__main__":
    for measurement in (reader, overhead, settings, cores):
        if measurement.__name__ in (sys.argv[1:] or [measurement.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                measurement(Path(folder))
