"""How well local workers and Dask workers are used. All that it starts listens on loopback.

    python tests/benchmarks/workers.py [speed-up] [local] [dask] [overhead]

speed-up  two local workers against one, at 20 ms of CPU for each point. Needs two idle cores. Target 1.8.
local     utilisation of 32 local workers, whose points sleep 0.1 to 1 s, in batches of 256. Target 85%.
dask      the same on 4 Dask workers of 8 threads. Target 85%.
overhead  starting two workers, and one task's round trip: ours beside a Dask LocalCluster.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

import bsmscout

sys.path[0] = str(Path(__file__).parents[1])  # for the tests' own way of starting Dask

MODEL = """
import time

def spin(x):
    end = time.process_time() + 0.02
    while time.process_time() < end:
        pass
    return {"y": x}

def sleep(x):
    began = time.time()
    time.sleep(0.1 + 0.9 * x)
    return {"y": x, "began": began, "ended": time.time()}

def nothing(x):
    return {"y": x}
"""
THREADS, BATCH, STEPS = 32, 256, 9


def scan(folder, function, evaluations, workers=None, **tables):
    manifest = {
        "parameters": {"x": {"range": [0, 1]}},
        "calculators": {"model": {"use": "python", "function": f"{folder}/model.py:{function}"}},
        "constraints": {"y": {"max": 0.5}},
        "sampler": {"use": "random"},
        "run": {"evaluations": evaluations, "batch": BATCH, "seed": 1},
        **tables,
    }
    return bsmscout.run(manifest, tempfile.mkdtemp(dir=folder), workers=workers, quiet=True)


def speed_up(folder):
    scan(folder, "nothing", 10)  # the imports
    one, two = (scan(folder, "spin", 4 * BATCH, workers).summary["seconds"] for workers in (1, 2))
    print(f"1 worker {one:.1f} s, 2 workers {two:.1f} s, with their start: {one / two:.2f}x (target 1.8x)")


def utilisation(name, result):
    """The time asked to sleep, over all the workers' time. Oversleeping on a loaded machine counts as idle."""
    points = result.points()
    first, later = points[points.generation == 0], points[points.generation > 0]
    steady = (0.1 + 0.9 * later.x).sum() / THREADS / (later.ended.max() - first.ended.max())
    whole = (0.1 + 0.9 * points.x).sum() / THREADS / result.summary["seconds"]
    slots, ideal = np.zeros(THREADS), 0.0
    for _, step in later.groupby("generation"):
        slots[:] = 0
        for seconds in 0.1 + 0.9 * step.x:
            slots[slots.argmin()] += seconds
        ideal += slots.max()
    best = (0.1 + 0.9 * later.x).sum() / THREADS / ideal
    print(
        f"{name}: {steady:.1%} after the first step (target 85%; {best:.1%} with no delay), {whole:.1%} with the start"
    )


def local(folder):
    utilisation("32 local workers", scan(folder, "sleep", STEPS * BATCH, THREADS))


def dask(folder):
    from cluster.daemons import Site, says

    with Site(folder) as site:
        address = site.scheduler().address
        for worker in [site.worker(address, threads=THREADS // 4) for _ in range(4)]:
            says(worker, "Registered to")
        utilisation("32 Dask threads", scan(folder, "sleep", STEPS * BATCH, cluster={"address": address}))


def clocks():
    """Wall time, and the CPU time of this process and of all that it has started."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return np.array([time.perf_counter(), sum(sum(process.cpu_times()[:4]) for process in family)])


@contextmanager
def our_workers(folder):
    from bsmscout.workers.crew import Crew

    from bsmscout.registry import Registry
    from bsmscout.workers.messages import Spec, Task

    def round_trips(n):
        for _ in range(n):
            executor.submit(Task(0, np.zeros((1, 1)), {}, ("x",), ("y",)), alone=False)
        while n:
            n -= len(executor.collect(0.05))

    with Crew(2) as crew:
        crew.hire(Spec("model", Registry().load("calculator", "python"), {"function": f"{folder}/model.py:nothing"}))
        executor = crew.dispatchers["model"].local.executor
        yield round_trips


@contextmanager
def local_cluster(folder):
    from distributed import Client, LocalCluster

    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **private) as cluster, Client(cluster) as client:
        yield lambda n: client.gather([client.submit(abs, np.zeros((1, 1)), pure=False) for _ in range(n)])


def overhead(folder):
    for name, workers, repeats in (("ours", our_workers, 5000), ("LocalCluster", local_cluster, 200)):
        before = clocks()
        with workers(folder) as round_trips:
            round_trips(2)
            started = clocks()
            for _ in range(repeats):
                round_trips(1)
            start, trip = started - before, 1e3 * (clocks() - started) / repeats
        print(
            f"{name}: start {start[0]:.2f} s ({start[1]:.2f} s of CPU), task {trip[0]:.3f} ms ({trip[1]:.3f} ms of CPU)"
        )


if __name__ == "__main__":
    parts = {"speed-up": speed_up, "local": local, "dask": dask, "overhead": overhead}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "model.py").write_text(MODEL)
            parts[part](Path(scratch))
        print(f"  load average {os.getloadavg()[0]:.1f}", flush=True)
