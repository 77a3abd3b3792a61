"""What a [cluster] table may say. No test here opens a connection."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bsmscout
from bsmscout.errors import InputError, ManifestError, OptionError
from bsmscout.manifest.tables import ClusterTable
from bsmscout.workers.cluster import check_cluster
from harness import write_scan

pytest.importorskip("dask_jobqueue")

from bsmscout.workers.cluster.scheduler import full_address

SLURM = {"kind": "slurm", "cores": 4, "memory": "1 GB"}
NEEDED = {"htcondor": {"disk": "1 GB"}, "lsf": {"use_stdin": True}, "oar": {"memory_per_core_property_name": "m"}}


@pytest.fixture
def submitters(tmp_path, monkeypatch):
    """Submit commands that only leave a trace."""
    for name in ("sbatch", "qsub", "bsub", "msub", "oarsub", "condor_submit"):
        (tmp_path / name).write_text(f"#!/bin/sh\n: > '{tmp_path}/submitted'\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"address": "localhost:1"}, "tcp://localhost:1"),
        ({"address": "[::1]:1"}, "tcp://[::1]:1"),
        ({"address": "tcp://127.0.0.2:1"}, "tcp://127.0.0.2:1"),
        ({"address": "127.0.0.1:1", "tls_ca": "ca.pem"}, "tls://127.0.0.1:1"),
        ({"address": "head.invalid:1"}, "tls://head.invalid:1"),
        ({"address": "127.0.0.1.invalid:1"}, "tls://127.0.0.1.invalid:1"),
        ({"address": "head.invalid:1", "tls": False}, "tcp://head.invalid:1"),
    ],
)
def test_scheme(table, expected):
    assert full_address(ClusterTable(**table)) == expected


@given(st.sampled_from(["", "tcp://"]), st.lists(st.sampled_from(["localhost", "127.0.0.1", "head", *"@:./[]#1"])))
def test_only_loopback_goes_unencrypted_unasked(scheme, parts):
    from distributed.comm import get_address_host

    for port in ("", ":1"):
        try:
            address = full_address(ClusterTable(address=scheme + "".join(parts) + port))
        except OptionError:
            continue
        assert address.startswith("tls://") or get_address_host(address).startswith(("localhost", "127.", "::1"))
        assert address.startswith("tls://") or "head" not in address


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "either address"),
        ({**SLURM, "address": "localhost:1"}, "not both"),
        ({"address": "tcp://head.invalid:1"}, "address: without TLS.*tls = false"),
        ({"address": "head.invalid"}, "not a scheduler's address"),
        ({"address": "ws://localhost:1"}, "not a scheduler's address"),
        ({"address": "head.invalid:1"}, "tls_ca: a connection with TLS needs"),
        ({"address": "tls://localhost:1", "tls": False}, "tls: it is false"),
        ({"address": "tcp://localhost:1", "tls_key": "sbatch"}, "tls_key: this is for TLS"),
        ({"address": "localhost:1", "tls_ca": "absent.pem"}, "tls_ca: there is no file"),
        ({"address": "localhost:1", "tls_ca": "sbatch", "tls_cert": "sbatch"}, "must be PEM files"),
        ({"address": "localhost:1", "tls_crt": "x"}, "Did you mean 'tls_cert'"),
        ({"address": "localhost:1", "jobs": 3}, "brings its own workers"),
        ({**SLURM, "waltime": "1:00:00"}, "waltime: .*Did you mean 'walltime'"),
        ({**SLURM, "protocol": "tcp"}, "protocol: dask-jobqueue has no such setting"),
        ({**SLURM, "scheduler_options": {"hots": "x"}}, "scheduler_options.hots: .*Did you mean 'host'"),
        ({**SLURM, "job_script_prologue": "module load x"}, "expected a list of lines"),
        ({**SLURM, "memory": 16}, "memory: expected text"),
        ({**SLURM, "memory": "much"}, "dask-jobqueue refuses"),
        ({**SLURM, "processes": 5}, "more processes than cores"),
        ({**SLURM, "shared_temp_directory": "absent"}, "keys cannot be put in"),
        ({**SLURM, "tls_ca": "sbatch"}, "makes its own keys"),
        ({"kind": "slurm", "memory": "1 GB"}, "cores: a queue job needs this"),
        ({"kind": "pbs", "cores": 1}, "memory: a queue job needs this"),
        ({**SLURM, "kind": "htcondor"}, "how much disk"),
    ],
)
def test_mistakes(submitters, table, message):
    with pytest.raises(InputError, match=message):
        check_cluster(ClusterTable(**table))


@pytest.mark.parametrize("kind", ["slurm", "htcondor", "pbs", "sge", "lsf", "oar", "moab"])
def test_checking_a_queue_leaves_no_trace(submitters, tmp_path, kind):
    own = NEEDED.get(kind, {})
    before = set(tmp_path.iterdir())
    check_cluster(ClusterTable(**{**SLURM, "kind": kind, "log_directory": "logs", **own}))
    assert set(tmp_path.iterdir()) == before


def test_a_missing_queue_or_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="no program 'sbatch'"):
        check_cluster(ClusterTable(**SLURM))
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install \"\.\[cluster\]\""):
        check_cluster(ClusterTable(**SLURM))


def test_check_counts_the_jobs_cores(submitters, tmp_path):
    manifest = write_scan(tmp_path, "import time\ndef f(x, y):\n    time.sleep(0.002)\n    return {'r': x}")
    settings = {f"cluster.{key}": value for key, value in SLURM.items()} | {"cluster.jobs": 10}
    settings |= {"sampler.use": "cmaes", "run.runs": 2}
    assert "too small to keep 40 workers busy" in bsmscout.check(manifest, set=settings, quiet=True).advice[0]
    with pytest.raises(ManifestError, match=r"cluster\.quue: .*Did you mean 'queue'"):
        bsmscout.check(manifest, set={**settings, "cluster.quue": "long"}, quiet=True)
