"""Scans on a queue. Shell scripts stand in for sbatch, squeue and scancel; the jobs' scripts really run."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import pandas as pd
import psutil
import pytest

import bsmscout
from cluster.daemons import write_model
from harness import RADIUS, alive, wait_for, write_scan

pytest.importorskip("dask_jobqueue")

import dask

from bsmscout.workers.cluster.jobs import listed_jobs

# The jobs go to another cluster, as with --clusters, and the other commands find them only there.
SBATCH = """#!/bin/sh
cd "$(dirname "$0")"
[ -e closed ] && { echo "sbatch: error: invalid partition specified" >&2; exit 1; }
[ -e first.sh ] && script=later.sh || { script=first.sh; export GATE="$PWD/gate"; }
cp "$1" $script
setsid bash $script > $script.log 2>&1 &
echo $! >> submitted
echo "Submitted batch job $! on cluster far2"
"""
SCANCEL = """#!/bin/sh
[ "$1" = --clusters=far2 ] && shift || exit 1
echo "$1" >> "$(dirname "$0")/cancelled"
kill -TERM -"$1"
"""
SRUN = """#!/bin/sh
while [ "${1#--}" != "$1" ]; do shift; done
echo $$ >> "$(dirname "$0")/submitted"
SLURM_JOB_ID=1 SLURM_PROCID=0 SLURM_NTASKS=1 exec "$@"
"""
SQUEUE = """#!/bin/sh
[ "$1" = --clusters=far2 ] && echo CLUSTER: far2 || exit 1
for job in $(cat "$(dirname "$0")/submitted"); do grep -qs 'State:.[RSD]' /proc/$job/status && echo $job; done
true
"""
TABLE = {"kind": "slurm", "cores": 2, "memory": "2 GB", "interface": "lo", "walltime": "00:05:00", "nanny": False}


def numbers(path):
    return [int(word) for word in path.read_text().split()] if path.exists() else []


@pytest.fixture
def queue(tmp_path, monkeypatch):
    (folder := tmp_path / "the queue").mkdir()
    for name, text in (("sbatch", SBATCH), ("scancel", SCANCEL), ("squeue", SQUEUE), ("srun", SRUN)):
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT", "0.2s")
    monkeypatch.chdir(folder)
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "0.2s"}):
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


def scan_here(tmp_path, model=RADIUS, settings=(), **table):
    settings = {f"cluster.{key}": value for key, value in (TABLE | table).items()} | dict(settings)
    return bsmscout.run(write_scan(tmp_path, model), tmp_path / "scan", set=settings, quiet=True)


def test_a_refused_job_is_explained(queue, tmp_path):
    (queue / "closed").touch()
    with pytest.raises(bsmscout.ScanError, match="the queue refused the job: sbatch: error: invalid partition"):
        scan_here(tmp_path)
    assert not list(queue.glob(".bsmscout-keys-*"))


def test_a_job_that_ends_before_it_connects_is_replaced(queue, tmp_path):
    result = scan_here(tmp_path, job_script_prologue=['[ -n "$GATE" ] && exit 1'])
    assert result.summary["evaluations"] == 600
    first, _ = numbers(queue / "submitted")
    assert f"the slurm job {first} ended before a worker connected" in (result.folder / "scan.log").read_text()


def test_jobs_that_never_connect_stop_the_scan(queue, tmp_path):
    with pytest.raises(bsmscout.ScanError, match="ended before a worker connected, as did all the jobs before"):
        scan_here(tmp_path, job_script_prologue=["exit 1"])
    assert len(numbers(queue / "submitted")) == 3


def test_jobs_that_end_while_they_load_stop_the_scan(queue, tmp_path):
    model = f"import os\nif 'SLURM_JOB' in os.environ: os.killpg(int(os.environ['SLURM_JOB']), 9)\n{RADIUS}"
    with pytest.raises(bsmscout.ScanError, match="the workers keep ending while they load"):
        scan_here(tmp_path, model, job_script_prologue=["export SLURM_JOB=$$"])


def test_a_point_that_exhausts_a_jobs_memory_costs_that_point(queue, tmp_path):
    model = """
        import os, time
        def f(x, y):
            hoard = []
            while x > 0.5 and y > 0.5 and "SLURM_JOB" in os.environ and len(hoard) < 30:
                hoard.append(b"x" * 30_000_000)
                time.sleep(0.05)
            return {"r": 0}
    """
    settings = {"sampler.use": "grid", "run.evaluations": 9}
    with ThreadPoolExecutor() as pool:
        table = {"memory": "500 MB", "job_script_prologue": ["export SLURM_JOB=1"]}
        scan = pool.submit(scan_here, tmp_path, model, settings, **table)
        while wait([scan], 0.1).not_done:  # the queue enforces the limit on the whole job
            for job in numbers(queue / "submitted")[-1:]:
                with suppress(psutil.Error):
                    if sum(each.memory_info().rss for each in psutil.Process(job).children(recursive=True)) > 650e6:
                        os.killpg(job, signal.SIGKILL)
    points = scan.result().points()
    assert points.status.tolist() == ["failed" if hungry else "valid" for hungry in (points.x > 0.5) & (points.y > 0.5)]
    assert points.reason[points.status == "failed"].tolist() == ["model: needs more memory than a worker has"]
    assert len(numbers(queue / "submitted")) <= 4


def test_a_point_that_always_ends_its_job_fails_in_the_end(queue, tmp_path):
    model = """
        import os
        def f(x, y):
            if x > 0 and y > 0 and "SLURM_JOB" in os.environ:
                os.killpg(int(os.environ["SLURM_JOB"]), 9)
            return {"r": 0}
    """
    settings = {"sampler.use": "grid", "run.evaluations": 4}
    points = scan_here(tmp_path, model, settings, job_script_prologue=["export SLURM_JOB=$$"]).points()
    assert points.status.tolist() == ["failed" if fatal else "valid" for fatal in (points.x > 0) & (points.y > 0)]
    assert "ends its worker at every try" in points.reason[points.status == "failed"].item()


def test_the_nodes_of_an_allocation_are_the_workers(queue, tmp_path, monkeypatch, on_one_worker):
    manifest = write_model(tmp_path / "model", cluster={"kind": "srun", "interface": "lo"})
    with pytest.raises(bsmscout.ScanError, match="only inside a Slurm job"):
        bsmscout.run(manifest, tmp_path / "scan", quiet=True)
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "1")
    pd.testing.assert_frame_equal(bsmscout.resume(tmp_path / "scan", quiet=True).points(), on_one_worker)
    assert not alive(*numbers(queue / "submitted"))
    assert not list(queue.glob(".bsmscout-keys-*"))


@pytest.mark.parametrize(
    ("kind", "program", "script", "expected"),
    [
        ("htcondor", "condor_q", "echo 71.0 1; echo 72.0 2", {"71.0", "72.0"}),
        ("pbs", "qselect", "echo 71.head2", {"71"}),
        ("sge", "qstat", "echo job-ID state; echo ' 71 0.5 dask me qw 1'; echo ' 72 0.5 dask me Eqw 1'", {"71"}),
        ("lsf", "bjobs", "echo No unfinished job found >&2; exit 255", set()),
        ("slurm", "squeue", "echo Socket timed out >&2; exit 1", None),
        ("oar", "absent", "", None),
    ],
)
def test_listing_the_jobs(tmp_path, monkeypatch, kind, program, script, expected):
    (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert listed_jobs(kind, []) == expected
