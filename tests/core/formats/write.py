"""Writes the scan folders of `test_formats.py`, with the release that is installed: python write.py PREFIX

Each case gives a folder PREFIX-NAME, with the stopped `scan` and, as `unbroken.parquet`, the rows of the same scan
without a stop. A folder is written once, by the release that it stands for.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tomli_w

import bsmscout

HBOS = {"spread": {"use": "hbos", "bins": 10}}
PYOD = {"spread": {"use": "pyod", "sample": 20, "refit": 0.5}}
CASES = {  # the squared radius of the valid ball, the tables, and the setting that stops the scan
    "random": (0.5, {"run": {"runs": 2, "evaluations": 60, "batch": 8}}, {"stop_after_valid": 5}),
    "sobol": (0.5, {"run": {"runs": 2, "evaluations": 60, "batch": 8}}, {"stop_after_valid": 5}),
    "grid": (0.5, {"run": {"runs": 2, "evaluations": 70, "batch": 8}}, {"stop_after_valid": 5}),
    "cmaes": (1e-4, {"run": {"runs": 3, "evaluations": 750}}, {"stop_after_valid": 1}),
    "cmaes-hbos": (0.2, {"novelty": HBOS, "run": {"runs": 2, "evaluations": 210}}, {"stop_after_valid": 30}),
    "cmaes-pyod": (0.2, {"novelty": PYOD, "run": {"evaluations": 210}}, {"evaluations": 150}),
    "pycma": (0.5, {"sampler": {"step": 0.002}, "run": {"evaluations": 280}}, {"evaluations": 200}),
    "tpe": (0.3, {"run": {"evaluations": 36, "batch": 2}}, {"evaluations": 25}),
    "nsga2": (0.3, {"sampler": {"population": 8}, "run": {"evaluations": 80}}, {"evaluations": 44}),
    "cover": (0.01, {"report": {"planes": [["x", "y"]]}, "run": {"batch": 32}}, {"evaluations": 400}),
    "uniform": (0.01, {}, {"evaluations": 3000}),
}
MODEL = """import os
import time
from pathlib import Path


def first(x, y, z):
    return {"r2": (x - 0.1) ** 2 + y**2 + z**2}


def second(x, r2):
    time.sleep(float(os.environ.get("SLOW_MODEL_SECONDS", 0)))
    if "SLOW_MODEL_LOG" in os.environ:
        with Path(os.environ["SLOW_MODEL_LOG"]).open("a") as log:
            print(repr(float(x)), file=log)
    return {"late": x + r2}
"""


def manifest(name, r2, tables):
    return {
        "parameters": {each: {"range": [-1, 1]} for each in "xyz"},
        "derived": {"r2": "(x - 0.1)^2 + y^2 + z^2"},
        "constraints": {"r2": {"max": r2}, "x": {"min": -0.9, "weight": 2}},
        **tables,
        "sampler": {"use": name.split("-")[0], **tables.get("sampler", {})},
        "run": {"seed": 1, **tables.get("run", {})},
    }


def write_unbroken(given, folder, work):
    points = bsmscout.run(given, work / "unbroken", quiet=True, workers=1).points()
    points.drop(columns="reason").to_parquet(folder / "unbroken.parquet", compression="zstd", index=False)


def write_killed(folder, work):
    """A scan that is killed in the slow second stage of its second batch."""
    tables = {"sampler": {"population": 24, "step": 0.2}, "novelty": HBOS, "run": {"evaluations": 96}}
    given = manifest("cmaes", 1.5, tables)
    del given["derived"]
    given["constraints"]["late"] = {"max": 0.8}
    given["calculators"] = {
        "first": {"use": "python", "function": "model.py:first", "outputs": ["r2"]},
        "second": {"use": "python", "function": "model.py:second", "outputs": ["late"], "when": "others-pass"},
    }
    (work / "model.py").write_text(MODEL)
    (work / "slow.toml").write_text(tomli_w.dumps(given))
    write_unbroken(work / "slow.toml", folder, work)
    command = [sys.executable, "-m", "bsmscout", "run", "slow.toml", "--out", folder / "scan", "--workers", "1"]
    scan = subprocess.Popen(command, cwd=work, env=os.environ | {"SLOW_MODEL_SECONDS": "0.5"}, start_new_session=True)
    summary = folder / "scan/summary.json"
    while not (summary.exists() and json.loads(summary.read_text())["evaluations"]):
        time.sleep(0.2)
    time.sleep(4.5)
    os.killpg(scan.pid, signal.SIGKILL)
    scan.wait()
    record = folder / "scan/state/record.json"  # it says where the user's files were, which is no part of the test
    record.write_text(json.dumps(json.loads(record.read_text().replace(f"{work}/", "")), indent=1))


def main(prefix, names):
    for name in names or [*CASES, "killed"]:
        folder = Path(__file__).resolve().with_name(f"{prefix}-{name}")
        folder.mkdir()
        with tempfile.TemporaryDirectory() as work:
            if name == "killed":
                write_killed(folder, Path(work))
                continue
            r2, tables, stop = CASES[name]
            given, settings = manifest(name, r2, tables), {f"run.{key}": value for key, value in stop.items()}
            bsmscout.run(given, folder / "scan", set=settings, quiet=True, workers=1)
            if "evaluations" in given["run"]:
                write_unbroken(given, folder, Path(work))
    for cache in list(Path(__file__).parent.rglob("__pycache__")):
        shutil.rmtree(cache)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
