"""CPU seconds of whole scans with an external program, beside a plain loop on that program. Needs the programs.

python tests/benchmarks/program_scans.py [command] [micromegas] [flavio] [smodels]

Each cell has the plain loop, the command, and the Python call in a session that has made it before. The scan is random,
on one worker. The loop gets the same points, and stores nothing.
"""

import sys
import tempfile
from pathlib import Path

import tomli_w
from scaling import measure, shown

import bsmscout
from bsmscout.plugin import CalculatorContext
from bsmscout_plugins.calculators.micromegas import MicrOMEGAs

WINOS = """BLOCK MASS
 25 125.0
 1000022 50.0
 1000023 {x}
 1000024 {x}
DECAY 1000022 0.0
DECAY 1000023 1e-2
 1.0 2 1000022 23
DECAY 1000024 1e-2
 1.0 2 1000022 24
XSECTION 1.3E+04 2212 2212 2 1000023 1000024
 0 0 0 0 0 0 0.2 made up
"""
COPY = {"use": "command", "run": ["cp", "in", "out.slha"], "inputs": {"in": "winos"}, "read": "out.slha"}
INERT = {"model": "IDM", "variables": {"MHX": "x", "MH3": "x + 1", "MHC": "x + 1", "Mh": 125}, "outputs": ["Omega"]}
RATES = {"Bs": "BR(Bs->mumu)", "P5p": ["<P5p>(B0->K*mumu)", 4, 6]}
FLAVOUR = {"use": "flavio", "scale": 4.8, "coefficients": {"C9_bsmumu": "x / 1000"}, "observables": RATES}
LIMITS = {"use": "smodels", "spectrum": "copy/out.slha", "energies": [13]}

START = """
import os, subprocess, sys
points, winos = [*map(float, open("points"))], open("winos").read()
def write(name, x):
    with open(name, "w") as file:
        file.write(winos.format(x=x))
"""
COPY_LOOP = """
for x in points:
    write("in", x)
    subprocess.run(["cp", "in", "out.slha"], check=True)
    float(open("out.slha").read().split()[7])
"""
INERT_LOOP = """
for x in points:
    variables = [f"MHX={x}", f"MH3={x + 1}", f"MHC={x + 1}", "Mh=125"]
    subprocess.run([*sys.argv[1:], *variables], capture_output=True, check=True)
"""
FLAVOUR_LOOP = """
import flavio, wilson
for x in points:
    given = wilson.Wilson({"C9_bsmumu": x / 1000}, 4.8, "WET", "flavio")
    flavio.np_prediction("BR(Bs->mumu)", given), flavio.np_prediction("<P5p>(B0->K*mumu)", given, 4, 6)
"""
LIMITS_LOOP = """
from smodels.base.model import Model
from smodels.base.physicsUnits import GeV, TeV, fb
from smodels.decomposition.decomposer import decompose
from smodels.experiment.databaseObj import Database
from smodels.matching.theoryPrediction import theoryPredictionsFor
from smodels.share.models import SMparticles, mssm
database = Database(os.environ["BSMSCOUT_SMODELS_DATABASE"])
names = [each.globalInfo.id for each in database.expResultList if each.globalInfo.sqrts == 13 * TeV]
database.selectExpResults(analysisIDs=names)
for x in points:
    write("in", x)
    model = Model(mssm.BSMList, SMparticles.SMList)
    model.updateParticles("in")
    signatures = decompose(model, 0.005 * fb, minmassgap=5 * GeV)
    [each.getRValue() for each in theoryPredictionsFor(database, signatures, combinedResults=False)]
"""
JOBS = {  # the calculators, the plain loop, and the sizes
    "command": ({"copy": COPY | {"outputs": {"m": "MASS[1000023]"}}}, COPY_LOOP, (100, 3000)),
    "micromegas": ({"relic": {"use": "micromegas", **INERT}}, INERT_LOOP, (20, 300)),
    "flavio": ({"flavio": FLAVOUR}, FLAVOUR_LOOP, (20, 300)),
    "smodels": ({"copy": COPY, "smodels": LIMITS}, LIMITS_LOOP, (20, 300)),
}
CALL = """
import os, bsmscout
bsmscout.run("m.toml", "out0", set=["run.evaluations=2"], workers=1)
began = sum(os.times()[:4])
bsmscout.run("m.toml", "out", workers=1)
print(sum(os.times()[:4]) - began)
"""


def driver(scratch):
    relic = MicrOMEGAs(MicrOMEGAs.options_model(**INERT), CalculatorContext(scratch=scratch))
    relic.setup()
    return relic.command


def cell(home, job, points):
    calculators, loop, _ = JOBS[job]
    manifest = {"parameters": {"x": {"range": [500, 700]}}, "calculators": calculators, "sampler": {"use": "random"}}
    (home / "m.toml").write_text(tomli_w.dumps(manifest | {"run": {"evaluations": points, "seed": 1}}))
    (home / "winos").write_text(WINOS)
    command = measure(home, "-m", "bsmscout", "run", "m.toml", "--out", "scan", "--workers", 1)[0]
    found = bsmscout.load(home / "scan").points(["x"], status="valid")["x"]
    assert len(found) == points
    (home / "points").write_text("".join(f"{x}\n" for x in found))
    plain = measure(home, "-c", START + loop, *(driver(home) if job == "micromegas" else ()))[0]
    return plain, command, float(measure(home, "-c", CALL)[2])


def main(jobs):
    for job in jobs or JOBS:
        for points in (2, *JOBS[job][2]):  # the first scan compiles and converts what the program needs
            with tempfile.TemporaryDirectory() as home:
                seconds = cell(Path(home), job, points)
            if points > 2:
                print(f"{job}, {points:,} points: {' / '.join(map(shown, seconds))}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
