"""How busy many workers are kept, with default settings and no seed. It takes about three minutes, on loopback only.

    python tests/benchmarks/workers.py [local] [gated] [dask] [cells] [thousand]

local     64 local workers, whose points sleep for log-normal times (median 0.3 s, sigma 1). Target 90% busy.
gated     the same with two stages, of which a gate guards the second. Target 85%.
dask      the first case on 4 Dask workers of 16 threads. Target 85%.
cells     the time in which 64 workers fill the cells that one worker fills in 5,000 evaluations. Target 32 times less.
thousand  1,000 simulated workers whose points take 10 s. Target 85% busy, with the driver under half a core.

"Busy" is the time that points were meant to sleep, over all the workers' time, so oversleeping counts as idle. It is
given from the start of the 257th point to that of the last, and for the whole command. Each scan is short, so the
latter shows the start of the workers, the wait for the last slow point, and the last check.
"""

import heapq
import itertools
import os
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import bsmscout
from bsmscout.plugin import Outcome
from bsmscout.session import Session
from bsmscout.workers.mailbox import Mailbox
from bsmscout.workers.messages import Reply

sys.path[0] = str(Path(__file__).parents[1])  # for the tests' own way of starting Dask

MODEL = """
import math, os, random, time

LOG = os.open("SLEEPS", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

def instant(x0, x1, x2, x3, x4, x5):
    return {"r": math.dist((x0, x1, x2, x3, x4, x5), [0.5] * 6)}

def _sleep(key, stage):
    seconds = random.Random(key).lognormvariate(math.log(0.3), 1)
    os.write(LOG, f"{key!r} {stage} {time.time()} {seconds}\\n".encode())
    time.sleep(seconds)

def first(x0, x1, x2, x3, x4, x5):
    _sleep(x0 + x1 + x2 + x3 + x4 + x5, 0)
    return instant(x0, x1, x2, x3, x4, x5)

def second(x0, r):
    _sleep(x0 + r, 1)
    return {"s": x0 + r}
"""
WORKERS, MEAN_SLEEP = 64, 0.3 * np.exp(0.5)


def scan(folder, evaluations, function="first", workers=None, **settings):
    """The valid points form a thin shell in six dimensions, about 1% of the box."""
    manifest = {
        "parameters": {f"x{i}": {"range": [0, 1]} for i in range(6)},
        "calculators": {"model": {"use": "python", "function": f"{folder}/model.py:{function}"}},
        "constraints": {"r": {"min": 0.44, "max": 0.46}},
        "report": {"planes": [["x0", "x1"]]},
        "run": {"evaluations": evaluations},
    }
    began = time.time()
    (folder / "sleeps").write_text("")
    result = bsmscout.run(manifest, tempfile.mkdtemp(dir=folder), set=settings, workers=workers, quiet=True)
    return result.points(), began, time.time()


def sleeps(folder):
    """The first evaluation of each point at each stage. Those of the checks are repeats, and count as idle."""
    table = pd.DataFrame(np.loadtxt(folder / "sleeps"), columns=["key", "stage", "began", "slept"])
    return table.sort_values("began").drop_duplicates(["key", "stage"])


def share_busy(starts, lengths, workers, since, until):
    return (np.clip(starts + lengths, since, until) - np.clip(starts, since, until)).sum() / workers / (until - since)


def report(name, target, folder, began, ended):
    table = sleeps(folder)
    starts = table.began[table.stage == 0].to_numpy()
    steady, whole = (
        share_busy(table.began, table.slept, WORKERS, *span)
        for span in ((starts[4 * WORKERS], starts[-1]), (began, ended))
    )
    print(f"{name}: {steady:.1%} busy (target {target}%); {whole:.1%} over the whole command of {ended - began:.0f} s")


def local(folder):
    report("64 local workers", 90, folder, *scan(folder, 2500, workers=WORKERS)[1:])


def gated(folder):
    (folder / "later").mkdir()  # in another folder it has workers of its own, and is not chained to the first
    later = {"use": "python", "function": f"{folder}/later/second.py:second", "when": "others-pass"}
    (folder / "later" / "second.py").write_text((folder / "model.py").read_text())
    points, *times = scan(folder, 1800, workers=WORKERS, **{"calculators.later": later, "constraints.s.max": 1.2})
    report(f"two stages, {points.s.notna().mean():.0%} past the gate", 85, folder, *times)


def dask(folder):
    from cluster.daemons import Site, says

    with Site(folder) as site:
        address = site.scheduler().address
        for worker in [site.worker(address, threads=WORKERS // 4) for _ in range(4)]:
            says(worker, "Registered to")
        report("64 Dask threads", 85, folder, *scan(folder, 2500, **{"cluster.address": address})[1:])


def filled(points):
    """After each point, how many cells of a 100 x 100 grid hold a valid one."""
    cells = (100 * points.x0).astype(int) * 100 + (100 * points.x1).astype(int)
    return ((points.status == "valid") & ~cells.where(points.status == "valid").duplicated()).cumsum().to_numpy()


def cells(folder):
    """One worker's time is computed from its evaluations, which here do not sleep."""
    goal = np.mean([filled(scan(folder, 5000, "instant", workers=1)[0])[-1] for _ in range(3)])
    points, began, _ = scan(folder, 7000, workers=WORKERS)
    table = sleeps(folder).set_index("key")
    ends = sum(points[f"x{i}"] for i in range(6)).map(table.began + table.slept).to_numpy()
    points = points.iloc[np.argsort(ends)]
    if (needed := int(np.searchsorted(filled(points), goal))) == len(points):
        return print(f"64 workers fill only {filled(points)[-1]} of {goal:.0f} cells in 7,000 evaluations")
    seconds, alone = np.sort(ends)[needed] - began, 5000 * MEAN_SLEEP
    print(
        f"{goal:.0f} cells: 64 workers take {needed + 1:,} evaluations and {seconds:.0f} s, one worker {alone:.0f} s: "
        f"{alone / seconds:.0f} times less (target 32)"
    )


class SimulatedCluster:
    """Its workers answer after 8 to 12 s of real time, and cost the driver nothing."""

    workers, shortest = 1000, 2.0

    def __init__(self):
        self.silent, self.due, self.order, self.spans = Mailbox(), [], itertools.count(), []
        self.rng, self.clocks = np.random.default_rng(), []

    def slots(self):
        return self.workers

    def fileno(self):
        return self.silent.fileno()

    def submit(self, task, alone):
        seconds = self.rng.uniform(8, 12, task.stop - task.start).sum()
        reply = Reply([Outcome(np.linalg.norm(task.inputs - 0.5, axis=0)[None])], [seconds])
        self.spans.append((time.time(), seconds))
        self.clocks.append(time.process_time())
        heapq.heappush(self.due, (time.time() + seconds, next(self.order), task, reply))

    def collect(self, patience):
        time.sleep(min(patience, max(self.due[0][0] - time.time(), 0)))
        ended = []
        while self.due and self.due[0][0] <= time.time():
            ended.append(heapq.heappop(self.due)[2:])
        return ended

    def close(self):
        self.due.clear()


def thousand(folder):
    cluster = SimulatedCluster()
    with mock.patch.object(Session, "join_cluster", lambda session, _: setattr(session.pools, "cluster", cluster)):
        scan(folder, 100_000, "instant", **{"cluster.address": "localhost:1", "run.time_limit": 40})
    starts, lengths = np.transpose(cluster.spans)
    busy = share_busy(starts, lengths, cluster.workers, starts[0], starts[-1])
    cores = (cluster.clocks[-1] - cluster.clocks[0]) / (starts[-1] - starts[0])
    print(f"1,000 simulated workers: {busy:.1%} busy (target 85%); the driver uses {cores:.2f} cores (target 0.5)")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (local, gated, dask, cells, thousand)}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model.py").write_text(MODEL.replace("SLEEPS", f"{scratch}/sleeps"))
        scan(Path(scratch), 3000, "instant")  # so that the sampler is compiled, for large batches and for small ones
        scan(Path(scratch), 1000, "instant", **{"run.order": "arrival", "run.batch": 1})
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
            print(f"  load average {os.getloadavg()[0]:.1f}", flush=True)
