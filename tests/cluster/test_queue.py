"""Scans on a queue. Two shell scripts stand in for sbatch and scancel; the jobs' scripts really run."""

import os
import signal
from contextlib import suppress

import pandas as pd
import psutil
import pytest

import bsmscout
from cluster.daemons import write_model
from harness import alive, wait_for, write_scan

pytest.importorskip("dask_jobqueue")

SBATCH = """#!/bin/sh
cd "$(dirname "$0")"
[ -e closed ] && { echo "sbatch: error: invalid partition specified" >&2; exit 1; }
[ -e first.sh ] && script=later.sh || { script=first.sh; export GATE="$PWD/gate"; }
cp "$1" $script
setsid bash $script > $script.log 2>&1 &
echo $! >> submitted
echo "Submitted batch job $!"
"""
SCANCEL = """#!/bin/sh
echo "$1" >> "$(dirname "$0")/cancelled"
kill -TERM -"$1"
"""
TABLE = {"kind": "slurm", "cores": 2, "memory": "2 GB", "interface": "lo", "walltime": "00:05:00", "nanny": False}


def numbers(path):
    return [int(word) for word in path.read_text().split()] if path.exists() else []


@pytest.fixture
def queue(tmp_path, monkeypatch):
    (folder := tmp_path / "the queue").mkdir()
    for name, text in (("sbatch", SBATCH), ("scancel", SCANCEL)):
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT", "0.5s")
    monkeypatch.chdir(folder)
    yield folder
    for job in numbers(folder / "submitted"):
        with suppress(ProcessLookupError):
            os.killpg(job, signal.SIGKILL)


def start(site, queue):
    """A scan whose first job is in the middle of a point, and all the processes of that job."""
    manifest = write_model(site.folder / "model", cluster=TABLE)
    scan = site.start("bsmscout", "run", manifest, "--out", site.folder / "scan", cwd=queue)
    wait_for(lambda: (queue / "gate").exists() or not alive(scan.pid))
    assert alive(scan.pid), scan.log.read_text()
    job = psutil.Process(*numbers(queue / "submitted"))
    return scan, [job, *job.children(recursive=True)]


def test_a_job_at_its_wall_time_is_replaced(site, queue, on_one_worker):
    scan, job = start(site, queue)
    script = (queue / "first.sh").read_text()
    assert "#SBATCH -t 00:05:00" in script
    assert " tls://127.0.0.1:" in script
    assert "--dashboard-address 127.0.0.1:0" in script
    sockets = [each for process in (scan, *job) for each in process.net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    (keys,) = queue.glob(".bsmscout-keys-*")
    assert [path.stat().st_mode & 0o077 for path in (keys, *keys.iterdir())] == [0] * 4

    for process in reversed(job):
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    assert scan.wait(120) == 0, scan.log.read_text()
    pd.testing.assert_frame_equal(bsmscout.load(site.folder / "scan").points(), on_one_worker)
    assert len(numbers(queue / "submitted")) == 2
    assert numbers(queue / "cancelled") == numbers(queue / "submitted")
    assert not keys.exists()
    assert "distributed" not in scan.log.read_text()


def test_jobs_and_keys_go_after_the_driver_is_killed(site, queue):
    scan, job = start(site, queue)
    scan.kill()
    wait_for(lambda: not any(alive(process.pid) for process in job))
    wait_for(lambda: not list(queue.glob(".bsmscout-keys-*")))
    assert not list(scan.tmp.glob("bsmscout-*"))


def test_a_refused_job_is_explained(queue, tmp_path):
    (queue / "closed").touch()
    settings = {f"cluster.{key}": value for key, value in TABLE.items()}
    with pytest.raises(bsmscout.ScanError, match="the queue refused the job: sbatch: error: invalid partition"):
        bsmscout.run(write_scan(tmp_path), tmp_path / "scan", set=settings, quiet=True)
    assert not list(queue.glob(".bsmscout-keys-*"))
