"""Kill a scan at random moments, resume it each time, and compare its table with an unbroken scan's.

python tests/benchmarks/kills.py [--kills 100]
"""

import argparse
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

[sampler]
use = "cmaes"

[novelty.all]

[run]
runs = 20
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
    return subprocess.Popen(line, cwd=folder, env={"PAUSE": str(pause)}, stderr=subprocess.DEVNULL)


def rows(folder):
    return pd.read_parquet(folder / "points") if (folder / "points").exists() else pd.DataFrame()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--longest", type=float, default=5.0, help="seconds that a sitting may last")
    options, rng = parser.parse_args(), random.Random(0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or, in the background, the scans inherit "ignore"
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "scan.toml").write_text(MANIFEST)
        (home / "model.py").write_text(MODEL)
        endless, seen, advanced = ("run", "scan.toml", "--set", "run.evaluations=1000000000"), pd.DataFrame(), 0
        for _ in range(options.kills):
            line = ("resume", "broken") if (home / "broken/manifest.toml").exists() else (*endless, "--out", "broken")
            process = start(home, rng.choice([1e-4, 1e-3, 2e-2]), *line, "--workers", str(rng.randint(1, 3)))
            time.sleep(rng.uniform(0, options.longest))
            assert process.poll() is None, "the scan ended by itself"
            process.send_signal(rng.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]))
            process.wait(timeout=60)
            now = rows(home / "broken")
            if len(seen):
                pd.testing.assert_frame_equal(now[: len(seen)], seen, check_exact=True)
            advanced, seen = advanced + (len(now) > len(seen)), now

        goal = ("--set", f"run.stop_after_valid={(seen.status == 'valid').sum() + 1000}")
        assert start(home, 0, "resume", "broken", *goal).wait() == 0
        assert start(home, 0, *endless, "--out", "unbroken", *goal).wait() == 0
        final = rows(home / "broken")
        pd.testing.assert_frame_equal(final, rows(home / "unbroken"), check_exact=True)
        print(f"{options.kills} kills, {advanced} after new rows: all {len(final):,} rows equal the unbroken scan's")


if __name__ == "__main__":
    main()
