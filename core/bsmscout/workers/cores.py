"""How many cores this job may use."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_VARIABLES = ("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK", "NCPUS", "NSLOTS", "LSB_DJOB_NUMPROC", "PYTHON_CPU_COUNT")
"""Those of Slurm, PBS, SGE, LSF and HTCondor."""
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


def allowed_cores() -> int:
    """The cores that this job may use, by its affinity, its container and its queue."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [int(value) for name in _VARIABLES if (value := os.environ.get(name, "")).isdecimal()]
    with suppress(KeyError, OSError):  # older versions of HTCondor lack the variable, but all describe the slot here
        slot = Path(os.environ["_CONDOR_MACHINE_AD"]).read_text(errors="replace")
        limits += map(int, re.findall(r"(?m)^Cpus = (\d+)", slot))
    return max(1, min(limits + cgroup_quotas()))
