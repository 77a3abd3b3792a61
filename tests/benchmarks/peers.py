"""Whole scans beside bsm-scanner and BSMArt, with the same physics and every point stored. Linux only.

python tests/benchmarks/peers.py [--bsm-scanner ENV] [--bsmart ENV] [--quick]

Each ENV is a virtual environment: one with bsm-scanner 0.2.0, one with BSMArt 2.0.2, cmaes and pyod. A peer that is not
given is skipped. peers_problem.py has the physics, and peers_setups.py each side's settings.

Every scan is a new process on one and the same core, and writes to a RAM disk (up to 300 MB). Its CPU time includes
all its descendants, and its output is checked against the formulas. After one untimed scan each, the sides take turns;
short scans are repeated and the median is taken. The marginal cost is the difference between a small and a large scan.
A ratio is the best peer's time over ours.

Targets: ratios of at least 3, start-up aside; in a random scan, at most 8 us per point with a per-point function and
2 us without. --quick only tries the set-ups: its scans are too short for their figures to mean much.
"""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from peers_problem import POPULATION, verify
from peers_setups import BSMArt, BsmScanner, Bsmscout

START_UP = 100
ROUNDS, ENOUGH_SECONDS = 5, 3.0  # a scan is repeated until it has had either
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# Containers often set these, and every side would then compile its modules at each start and flush each print.
PLAIN_PYTHON = dict.fromkeys(["PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"], "")
PR_SET_CHILD_SUBREAPER = 36


def jobs(scanner, bsmart, quick):
    """For each job, its sides with their small and large size."""
    random = START_UP, 100_000 if quick else 1_000_000
    slow_random = START_UP, 500 if quick else 3000  # BSMArt's cost per point does not depend on the size
    # The small scan uses the detector too, so that compiling it, as pyod does in each process, is not a marginal cost.
    search = 50 * POPULATION, (100 if quick else 500) * POPULATION

    function = {Bsmscout(): random}
    formulas = {Bsmscout("formulas"): random, Bsmscout("vectorized"): random}
    novelty = {Bsmscout(novelty=True, runs=runs): tuple(runs * size for size in search) for runs in (1, 100)}
    if scanner:
        function[BsmScanner(scanner)] = formulas[BsmScanner(scanner, "formulas")] = random
    if bsmart:
        function[BSMArt(bsmart)] = slow_random
        novelty[BSMArt(bsmart, novelty=True)] = search
    return {"Random, Python function": function, "Random, formulas": formulas, "CMA-ES with HBOS": novelty}


def timed(command, folder):
    """CPU and wall seconds of a command and all its descendants, even orphans: this process adopts them."""
    began, cpu = time.perf_counter(), 0.0
    with (folder / "output.txt").open("w") as output:
        environment = os.environ | ONE_THREAD | PLAIN_PYTHON | {"TMPDIR": str(folder)}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=output)
    with suppress(ChildProcessError):
        while True:
            pid, status, usage = os.wait4(-1, 0)
            cpu += usage.ru_utime + usage.ru_stime
            if pid == process.pid:
                process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise ValueError(f"exit status {process.returncode}")
    return cpu, time.perf_counter() - began


def scan(side, size):
    """CPU seconds, wall seconds and the share of valid points of one checked scan."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        folder = Path(name)
        command = side.prepare(folder, size)
        try:
            seconds = timed(command, folder)
            table = side.read(folder)
            verify(table, size, side.tolerance)
        except (OSError, ValueError) as error:
            sys.exit(f"{side.name}, {size:,} points: {error}\n{(folder / 'output.txt').read_text()[-2000:]}")
    return *seconds, table["valid"].mean()


def measure(sides, rounds):
    """The median result of `scan` for each side and size."""
    for side, (small, _) in sides.items():
        scan(side, small)  # fills the caches of compiled code, fonts and files
    samples = {(side, sizes[which]): [] for which in (0, 1) for side, sizes in sides.items()}
    for _ in range(rounds):
        for case, taken in samples.items():
            if sum(cpu for cpu, _, _ in taken) < ENOUGH_SECONDS:
                taken.append(scan(*case))
    return {case: np.median(taken, axis=0) for case, taken in samples.items()}


def costs(results, side, size, small=None):
    """The size, share of valid points and CPU seconds, then CPU, wall and marginal CPU microseconds per point."""
    cpu, wall, valid = results[side, size]
    marginal = (cpu - results[side, small][0]) / (size - small) if small else np.nan
    return size, valid, cpu, 1e6 * np.array([cpu / size, wall / size, marginal])


def figure(value):
    if not value > 0:  # no peer, no smaller scan, or a difference lost in the noise
        return "-"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def print_rows(job, rows):
    peers = [per_point for side, (*_, per_point) in rows.items() if not isinstance(side, Bsmscout)]
    for side, (size, valid, cpu, per_point) in rows.items():
        ratios = np.min(peers, axis=0) / per_point if peers and isinstance(side, Bsmscout) else [np.nan] * 3
        cells = [job, side.name, f"{size:,}", f"{valid:.0%}", *map(figure, [cpu, *per_point, *ratios])]
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--bsm-scanner", "--bsmart"):
        parser.add_argument(option, metavar="ENV", type=lambda text: Path(text).absolute())
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    for environment, command in (arguments.bsm_scanner, "bsm-scanner"), (arguments.bsmart, "BSMArt"):
        if environment and not (environment / "bin" / command).exists():
            parser.error(f"{environment} has no bin/{command}")

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    header = [
        "Job",
        "Scanner",
        "Points",
        "Valid",
        "CPU, s",
        "CPU, us/point",
        "Wall, us/point",
        "Marginal CPU, us/point",
    ]
    header += ["CPU ratio", "Wall ratio", "Marginal ratio"]
    print(f"| {' | '.join(header)} |\n{'|---' * 2}{'|--:' * (len(header) - 2)}|")
    start_up = None
    for job, sides in jobs(arguments.bsm_scanner, arguments.bsmart, arguments.quick).items():
        results = measure(sides, 1 if arguments.quick else ROUNDS)
        print_rows(job, {side: costs(results, side, large, small) for side, (small, large) in sides.items()})
        start_up = start_up or {side: costs(results, side, START_UP) for side in sides}  # the first job's small scans
    print_rows("Start-up, Python function", start_up)


if __name__ == "__main__":
    main()
