"""Each scanner's fastest set-up for the jobs of peers.py that still stores every point.

`prepare` writes the inputs into an empty folder and gives the command to run there. `read` gives the stored parameters
and observables, with a column `valid`. `tolerance` allows for the digits that the scanner stores.
"""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import tomli_w
from peers_problem import BINS, BOUNDS, BOX, COLUMNS, FORMULAS, PARAMETERS, POPULATION, STEP

SIGNATURE = ", ".join(PARAMETERS)
RESULT = "{" + ", ".join(f"{name!r}: {formula}" for name, formula in FORMULAS.items()) + "}"


def model(library):
    return f"from {library} import sin, sqrt\n\ndef observables({SIGNATURE}):\n    return {RESULT}\n"


@dataclass(frozen=True)
class Bsmscout:
    physics: str = "function"  # or "vectorized", "formulas"
    novelty: bool = False
    runs: int = 1
    tolerance = 1e-12

    @property
    def name(self):
        return (
            "bsmscout"
            + ", vectorized function" * (self.physics == "vectorized")
            + f", {self.runs} runs" * (self.runs > 1)
        )

    def prepare(self, folder, size):
        manifest = {
            "parameters": {name: {"range": BOX} for name in PARAMETERS},
            "constraints": {name: {"min": low, "max": high} for name, (low, high) in BOUNDS.items()},
            "sampler": {"use": "random"},
            "run": {"evaluations": size, "runs": self.runs, "seed": 1, "keep": "all"},
        }
        if self.physics == "formulas":
            manifest["derived"] = FORMULAS
        else:
            vectorized = self.physics == "vectorized"
            (folder / "model.py").write_text(model("numpy" if vectorized else "math"))
            calculator = {"use": "python", "function": "model.py:observables", "vectorized": vectorized}
            manifest["calculators"] = {"model": calculator}
        if self.novelty:
            manifest["sampler"] = {"use": "cmaes", "population": POPULATION, "step": STEP}
            manifest["novelty"] = {"spread": {"use": "hbos", "focus": "parameters", "bins": BINS}}
        (folder / "scan.toml").write_text(tomli_w.dumps(manifest))
        return [sys.executable, "-m", "bsmscout", "run", "scan.toml", "--out", "scan", "--workers", "1", "--quiet"]

    def read(self, folder):
        table = pd.read_parquet(folder / "scan/points", columns=[*COLUMNS, "run", "status"])
        table["valid"] = table["status"] == "valid"
        if self.novelty and (table.groupby("run")["valid"].sum() < POPULATION).any():
            raise ValueError("a run found too few valid points to use its detector")
        return table


@dataclass(frozen=True)
class BsmScanner:
    """A callback returns one number, so each observable has its own, bound only to the parameters that it needs.

    The bounds are `interval` likelihoods, because a `hard_cut` drops the observables of the points that it rejects.
    """

    environment: Path
    physics: str = "function"  # or "formulas"
    name = "bsm-scanner"
    tolerance = 2e-5  # six digits

    def prepare(self, folder, size):
        script = ["from math import sin, sqrt", "from bsm_scanner import register_plugin_function, run_scan"]
        observables = []
        for name, formula in FORMULAS.items():
            source = {"expression": formula}
            if self.physics == "function":
                bindings = {parameter: parameter for parameter in re.findall(r"x\d+", formula)}
                source = {"plugin_call": {"plugin": "model", "function": name, "bindings": bindings}}
                body = re.sub(r"x\d+", r"point['\g<0>']", formula)
                script.append(f"register_plugin_function('model', {name!r}, lambda point, options: {body})")
            observables.append({"name": name, "value_type": "real", **source})
        settings = {
            "metadata": {"name": "scan"},
            "parameters": [{"name": name, "lower": BOX[0], "upper": BOX[1], "default": 0.0} for name in PARAMETERS],
            "observables": observables,
            "likelihoods": [
                {
                    "name": f"{name}_bound",
                    "kind": "interval",
                    "observable": name,
                    "lower": low,
                    "upper": high,
                    "sigma": 1.0,
                }
                for name, (low, high) in BOUNDS.items()
            ],
            "outputs": {"save": list(FORMULAS)},
            "scan": {
                "engine": "serial_random",
                "save_every": size,  # rows between flushes
                "seed": 1,
                "settings": {"max_evaluations": size, "save_invalid_points": True, "verbose": 0},
            },
        }
        (folder / "model.yaml").write_text(json.dumps(settings))
        (folder / "scan.py").write_text("\n".join([*script, "run_scan('model.yaml', run_directory='scan')\n"]))
        return [self.environment / "bin/python", "scan.py"]

    def read(self, folder):
        table = pd.read_csv(folder / "scan/points.csv", engine="pyarrow")
        return table.rename(columns=lambda name: re.sub("^(param|output)::", "", name)).assign(
            valid=table["total_nll"] == 0
        )


BSMART_TOOL = """
import logging
from bsmart.HEPRun import HepTool

logging.disable(logging.INFO)  # no setting does this, and CMAES_ND logs several tables in each generation

class NewTool(HepTool):
    def run(self, spc_file, temp_dir, log, data_point):
        data_point.obs_dict.update(observables(*data_point.inputs))
"""


@dataclass(frozen=True)
class BSMArt:
    """No SLHA files, and no MPI. Its CSV costs a shell for each row, so it is off for CMAES_ND, which has its own."""

    environment: Path
    novelty: bool = False
    name = "BSMArt"
    tolerance = 2e-8  # nine digits

    def prepare(self, folder, size):
        setup = {
            "RunName": "scan",
            "Cores": 1,
            "Temporary Directory": str(folder / "temporary"),
            "Skip SLHA Files": "True",
            "StoreAllPoints": "False",  # as SLHA files
            "Store Invalid": "True",
        }
        if self.novelty:
            setup |= {
                "Type": "CMAES_ND",
                "CMAESPopulationSize": POPULATION,
                "CMAESSigma": STEP,
                "CMAESMaxGenerations": size // POPULATION,
                "CMAESGoodPointsEarlyStop": size + 1,
                "CMAESFocus": {"Variables": PARAMETERS},
                "CMAESNoveltyDetectionParams": {"n_bins": BINS},
            }
            observables = {
                name: {"SCALING": "CFUNCTION", "LOWER_BOUND": low, "UPPER_BOUND": high}
                for name, (low, high) in BOUNDS.items()
            }
        else:
            setup |= {"Type": "Random", "Points": size, "csv": "True", "csv name": "points.csv"}
            observables = {name: {"VALID": bounds} for name, bounds in BOUNDS.items()}
        settings = {
            "Setup": setup,
            "Codes": {"model": {"Run": "True", "Observables": observables}},
            "Variables": {name: {"RANGE": BOX} for name in PARAMETERS},
        }
        (folder / "Tools").mkdir()
        (folder / "Tools/model.py").write_text(model("math") + BSMART_TOOL)
        (folder / "scan.json").write_text(json.dumps(settings))
        return [self.environment / "bin/BSMArt", "--NoMPI", "scan.json"]

    def read(self, folder):
        if self.novelty:
            table = pd.read_csv(folder / "scan/Results/Results.csv")
            if table["penalty"].between(0, 1, inclusive="neither").sum() < POPULATION:
                raise ValueError("the run found too few valid points to use its detector")
            return table.assign(valid=table["good_point"] == 1)
        files = (folder / "scan/Spectrum_Files").glob("*points.csv")
        parts = [
            pd.read_csv(file, index_col=False, usecols=COLUMNS).assign(valid=file.name == "points.csv")
            for file in files
        ]
        return pd.concat(parts, ignore_index=True)
