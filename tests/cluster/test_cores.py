"""How many cores a job takes on a shared node."""

import os

import pytest

from bsmscout.workers import cores


@pytest.mark.parametrize(
    ("group", "mount", "files", "expected"),
    [
        ("0::/a/b", "/ {} rw - cgroup2 none rw", {"a/b/cpu.max": "max 100", "a/cpu.max": "250 100"}, [3]),
        ("0::/", "/ {} rw - cgroup2 none rw", {"cpu.max": "200 100"}, [2]),
        (
            "3:cpuset:/other\n2:cpu,cpuacct:/docker/x/job",
            "/docker/x {} rw shared:1 - cgroup cgroup rw,cpu,cpuacct",
            {
                "cpu.cfs_quota_us": "400",
                "cpu.cfs_period_us": "100",
                "job/cpu.cfs_quota_us": "-1",
                "job/cpu.cfs_period_us": "100",
            },
            [4],
        ),
    ],
)
def test_quotas_of_nested_cgroups_of_both_versions(tmp_path, group, mount, files, expected):
    (tmp_path / "cgroup").write_text(group)
    (tmp_path / "mountinfo").write_text(f"1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 {mount.format(tmp_path / 'fs')}\n")
    for name, text in files.items():
        (tmp_path / "fs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "fs" / name).write_text(text + "\n")
    assert cores.cgroup_quotas(tmp_path) == expected


def test_an_htcondor_slot_is_respected(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "cgroup_quotas", list)
    (tmp_path / "ad").write_text("DetectedCpus = 1\nCpus = 8\n")
    monkeypatch.setattr(os, "environ", {"_CONDOR_MACHINE_AD": str(tmp_path / "ad")})
    assert cores.allowed_cores() == 8
    os.environ["PYTHON_CPU_COUNT"] = "4"
    assert cores.allowed_cores() == 4
    os.environ |= {"OMP_NUM_THREADS": "8", "MKL_NUM_THREADS": "2"}  # HTCondor's, and the user's
    assert [cores.worker_environment()[f"{name}_NUM_THREADS"] for name in ("OMP", "MKL", "OPENBLAS")] == ["1", "2", "1"]
