"""How many cores this job may use."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_VARIABLES = ("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK", "NCPUS", "NSLOTS", "LSB_DJOB_NUMPROC", "PYTHON_CPU_COUNT")
"""Those of Slurm, PBS, SGE, LSF and HTCondor."""
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
"""In cgroup v2 and v1. Together they give a quota, which is "max" or -1 if there is none, and its period."""


def _cgroups(process: Path) -> Iterator[Path]:
    """The folders of the process's CPU cgroups and of their parents, any of which may have a quota. See cgroups(7)."""
    groups = [line.split(":", 2) for line in (process / "cgroup").read_text().splitlines()]
    for line in (process / "mountinfo").read_text(errors="replace").splitlines():
        (root, mount), (kind, *_, options) = line.split()[3:5], line.rpartition(" - ")[2].split()
        for _, controllers, path in groups if kind in ("cgroup", "cgroup2") else ():
            version_1 = "cpu" in controllers.split(",") and "cpu" in options.split(",")
            if version_1 or (kind == "cgroup2" and not controllers):
                below = Path(path).relative_to(root) if Path(path).is_relative_to(root) else Path()
                yield from (Path(mount, each) for each in (below, *below.parents))


def cgroup_quotas(process: Path = Path("/proc/self")) -> list[int]:
    """In cores, rounded up."""
    quotas = []
    with suppress(OSError):
        for folder, names in ((folder, names) for folder in _cgroups(process) for names in _QUOTA_FILES):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                quotas += [math.ceil(quota / period)] * (quota > 0)
    return quotas


def _slot() -> list[int]:
    """The cores of the HTCondor slot, if there is one. Older versions lack the variable, but all write this file."""
    try:
        text = Path(os.environ["_CONDOR_MACHINE_AD"]).read_text(errors="replace")
    except (KeyError, OSError):
        return []
    return [int(cores) for cores in re.findall(r"(?m)^Cpus = (\d+)", text)]


def worker_environment() -> dict[str, str]:
    """Libraries get one thread unless the user has set another number. HTCondor sets that of the whole slot."""
    unset = [None, *map(str, _slot())]
    return {**os.environ, **{name: "1" for name in _THREAD_LIMITS if os.environ.get(name) in unset}}


def allowed_cores() -> int:
    """The cores that this job may use, by its affinity, its container and its queue."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [int(value) for name in _VARIABLES if (value := os.environ.get(name, "")).isdecimal()]
    return max(1, min(limits + _slot() + cgroup_quotas()))
