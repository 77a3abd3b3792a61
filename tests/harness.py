"""Writing small scans and running the real command on them."""

import hashlib
import json
import subprocess
import sys
import textwrap
import time

import pandas as pd
import psutil

DISC = """
[parameters]
x = { range = [-1, 1] }
y = { range = [-1, 1] }

[calculators.model]
use = "python"
function = "model.py:f"

[constraints]
r = { max = 0.5 }

[sampler]
use = "random"

[run]
evaluations = 600
seed = 1
"""
RADIUS = "def f(x, y):\n    return {'r': (x * x + y * y) ** 0.5}\n"


def write_scan(folder, model=RADIUS, manifest=DISC):
    folder.mkdir(exist_ok=True)
    (folder / "model.py").write_text(textwrap.dedent(model))
    (folder / "scan.toml").write_text(textwrap.dedent(manifest))
    return folder / "scan.toml"


def start(*arguments, **options):
    line = [sys.executable, "-m", "bsmscout", *map(str, arguments)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def command(*arguments, status=0, **options):
    process = start(*arguments, **options)
    output = process.communicate(timeout=300)[0]
    assert process.returncode == status, output
    return output


def wait_for(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)


def evaluations(folder):
    path = folder / "summary.json"
    return json.loads(path.read_text())["evaluations"] if path.exists() else 0


def table(folder):
    return pd.read_parquet(folder / "points")


def contents(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
