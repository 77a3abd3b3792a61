"""Real Dask processes, scans in processes of their own, and a model that misbehaves. All listen on loopback only."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import tomli_w

from harness import alive, wait_for

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

MODEL = """
import ctypes, os, time
from pathlib import Path

import bsmscout
from helper import scale

def observables(x, y):
    while (gate := os.environ.get("GATE")) and x > 0.5:
        os.makedirs(gate, exist_ok=True)
        time.sleep(1)
    if y < 0.03:
        ctypes.string_at(0)
    if y < 0.05:
        os._exit(3)
    if y < 0.12:
        raise bsmscout.Unphysical("tachyon")
    if y < 0.16:
        raise ZeroDivisionError("no vacuum")
    return {"r": scale(x) + y * float((Path(__file__).parent / "table.txt").read_text())}
"""
"""On a worker whose environment has GATE, half of the points make that folder and then never end."""


def write_model(folder, **tables):
    folder.mkdir(exist_ok=True)
    (folder / "model.py").write_text(MODEL)
    (folder / "helper.py").write_text("def scale(x):\n    return 2 * x\n")
    (folder / "table.txt").write_text("3")
    (folder / "echo.sh").write_text('#!/bin/sh\necho "{\\"echoed\\": $1}"\n')
    (folder / "echo.sh").chmod(0o755)
    manifest = {
        "parameters": {"x": {"range": [0, 1]}, "y": {"range": [0, 1]}},
        "calculators": {
            "model": {"use": "python", "function": "model.py:observables", "files": ["table.txt"]},
            "tool": {"use": "command", "run": ["./echo.sh", "{r}"], "format": "json", "outputs": {"s": "echoed"}},
        },
        "constraints": {"s": {"max": 3}},
        "sampler": {"use": "random"},
        "run": {"evaluations": 96, "batch": 48, "seed": 1},
        **tables,
    }
    (folder / "scan.toml").write_text(tomli_w.dumps(manifest))
    return folder / "scan.toml"


class Site:
    """Starts processes, and kills those that are left at the end."""

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.started):
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()

    def start(self, *words, env=(), cwd=None):
        """`python -m WORDS`, with a temporary folder `.tmp` of its own and its output in `.log`."""
        home = self.folder / f"process{len(self.started)}"
        (home / "tmp").mkdir(parents=True)
        with (home / "log").open("w") as log:
            process = psutil.Popen(
                [sys.executable, "-m", *map(str, words)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=cwd or home,
                env={**os.environ, "TMPDIR": str(home / "tmp"), "OPENBLAS_NUM_THREADS": "1", **dict(env)},
            )
        process.tmp, process.log = home / "tmp", home / "log"
        self.started.append(process)
        return process

    def scheduler(self, *options, env=()):
        """A scheduler, with its `.address`."""
        note = self.folder / f"scheduler{len(self.started)}.json"
        process = self.start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", note, *options, env=env)
        wait_for(lambda: note.exists() and note.read_text())
        process.address = json.loads(note.read_text())["address"]
        return process

    def worker(self, address, *options, threads=2, env=()):
        return self.start("dask", "worker", address, *LOOPBACK, "--no-nanny", "--nthreads", threads, *options, env=env)


def says(process, text):
    """Wait until a process has printed the text."""
    wait_for(lambda: text in process.log.read_text() or not alive(process.pid))
    assert text in process.log.read_text()
