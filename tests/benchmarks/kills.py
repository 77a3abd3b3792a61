"""Kill a scan at random moments, resume it each time, and compare its table with an unbroken scan's.

python tests/benchmarks/kills.py [--kills 100] [--order arrival] [--sampler cover]

In order of arrival the runs interleave freely. With `pycma`, whose runs share nothing, each run must then equal that of
the unbroken scan. With any sampler, no stored row may change, and the rows must match the counts and the model.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

MANIFEST = """
[parameters]
x = { range = [-1, 1] }
y = { range = [-1, 1] }
z = { range = [1e-3, 1], map = "log" }

[calculators.model]
use = "python"
function = "model.py:f"

[constraints]
r = { min = 0.4, max = 0.5 }

[run]
seed = 1
"""
MODEL = """
import math, os, time
from bsmscout import Unphysical

PAUSE = float(os.environ["PAUSE"])

def f(x, y, z):
    if PAUSE:
        time.sleep(PAUSE)
    if x > 0.9:
        raise Unphysical("tachyon")
    return {"r": math.sqrt(0.95 - y) * math.hypot(x, y, z)}
"""


def start(folder, pause, *arguments):
    line = [sys.executable, "-m", "bsmscout", *arguments, "--quiet"]
    return subprocess.Popen(line, cwd=folder, env=os.environ | {"PAUSE": str(pause)}, stderr=subprocess.DEVNULL)


def rows(folder):
    return pd.read_parquet(folder / "points") if (folder / "points").exists() else pd.DataFrame()


def starts(folder):
    log = folder / "scan.log"
    return log.read_text().count("Scanning from point") if log.exists() else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--longest", type=float, default=4.0, help="seconds before a kill")
    parser.add_argument("--order", choices=["fixed", "arrival"], default="fixed")
    parser.add_argument("--sampler", default="cmaes")
    options, rng = parser.parse_args(), random.Random(0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or, in the background, the scans inherit "ignore"
    settings = ["run.evaluations=1000000000", f"run.order={options.order}", f"sampler.use={options.sampler}"]
    settings += {"cmaes": ["run.runs=20", "novelty.all={}"], "pycma": ["run.runs=8"]}.get(options.sampler, [])
    endless = ("run", "scan.toml", *(word for setting in settings for word in ("--set", setting)))
    with tempfile.TemporaryDirectory() as name:
        home, broken = Path(name), Path(name, "broken")
        (home / "scan.toml").write_text(MANIFEST)
        (home / "model.py").write_text(MODEL)
        seen, advanced = pd.DataFrame(), 0
        for _ in range(options.kills):
            line = ("resume", "broken") if (broken / "manifest.toml").exists() else (*endless, "--out", "broken")
            before, running = starts(broken), rng.random() < 0.8
            process = start(home, rng.choice([1e-3, 5e-3, 2e-2]), *line, "--workers", str(rng.randint(1, 6)))
            while running and starts(broken) == before and process.poll() is None:  # the others may hit the start-up
                time.sleep(0.05)
            time.sleep(rng.uniform(0, options.longest))
            assert process.poll() is None, "the scan ended by itself"
            process.send_signal(rng.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]))
            process.wait(timeout=60)
            now = rows(broken)
            if len(seen):
                pd.testing.assert_frame_equal(now[: len(seen)], seen, check_exact=True)
            advanced, seen = advanced + (len(now) > len(seen)), now

        goal = ("--set", f"run.stop_after_valid={(seen.status == 'valid').sum() + 1000}")
        assert start(home, 0, "resume", "broken", *goal).wait() == 0
        final = rows(broken)
        assert list(final.point) == list(range(json.loads((broken / "summary.json").read_text())["evaluations"]))
        judged = final[final.r.notna()]
        assert (abs(judged.eval("sqrt((0.95 - y) * (x**2 + y**2 + z**2)) - r")) < 1e-12).all()
        verdict = f"none of the {len(final):,} rows changed, and they match the counts and the model"
        if options.order == "fixed":
            assert start(home, 0, *endless, "--out", "unbroken", *goal).wait() == 0
            pd.testing.assert_frame_equal(final, rows(home / "unbroken"), check_exact=True)
            verdict = f"all {len(final):,} rows equal the unbroken scan's"
        elif options.sampler == "pycma":
            budget = ("--set", f"run.evaluations={8 * final.run.value_counts().max()}")
            assert start(home, 0, *endless, "--out", "unbroken", *budget).wait() == 0
            whole = rows(home / "unbroken").drop(columns="point").groupby("run")
            for run, part in final.drop(columns="point").groupby("run"):
                expected = whole.get_group(run)[: len(part)].reset_index(drop=True)
                pd.testing.assert_frame_equal(part.reset_index(drop=True), expected, check_exact=True)
            verdict = f"all {len(final):,} rows equal those of the same runs, unbroken"
        print(f"{options.kills} kills, {advanced} after new rows: {verdict}")


if __name__ == "__main__":
    main()
