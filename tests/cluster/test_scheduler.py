"""Scans on a running `dask scheduler`."""

import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import bsmscout
from cluster.daemons import LOOPBACK, Site, says, write_model
from harness import alive, wait_for, write_scan

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """It gives up on a task at its worker's first death, and the scan must not."""
    with Site(tmp_path_factory.mktemp("scheduler")) as site:
        yield site.scheduler(env={"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"})


def tidy(worker):
    return not list(worker.tmp.glob("bsmscout-*"))


def test_workers_die_and_join_and_need_none_of_the_users_files(site, scheduler, tmp_path, on_one_worker):
    manifest = write_model(tmp_path / "model", cluster={"address": scheduler.address})
    scan = site.start("bsmscout", "run", manifest, "--out", tmp_path / "scan")
    says(scan, "Waiting for a worker")
    shutil.rmtree(tmp_path / "model")
    for name, blow in (("killed", signal.SIGKILL), ("ended", signal.SIGTERM)):
        worker = site.worker(scheduler.address, env={"GATE": str(tmp_path / name)})
        wait_for((tmp_path / name).exists)
        family = worker.children(recursive=True)
        for process in [worker] if blow == signal.SIGKILL else [*reversed(family), worker]:  # as a queue would
            process.send_signal(blow)
        wait_for(lambda: not any(alive(each.pid) for each in [worker, *family]))  # noqa: B023
        assert tidy(worker)
    worker = site.worker(scheduler.address)
    assert scan.wait(120) == 0, scan.log.read_text()
    pd.testing.assert_frame_equal(bsmscout.load(tmp_path / "scan").points(), on_one_worker)
    wait_for(lambda: tidy(worker) and not worker.children())


def test_ctrl_c_and_sigkill_leave_nothing_on_a_worker(site, scheduler, tmp_path):
    manifest, gate = write_model(tmp_path / "model", cluster={"address": scheduler.address}), tmp_path / "gate"
    worker = site.worker(scheduler.address, env={"GATE": str(gate)})
    commands = [(["run", manifest, "--out"], signal.SIGINT, 130), (["resume"], signal.SIGKILL, -signal.SIGKILL)]
    for words, blow, status in commands:
        scan = site.start("bsmscout", *words, tmp_path / "scan")
        wait_for(gate.exists)
        assert not tidy(worker)
        scan.send_signal(blow)
        assert scan.wait(60) == status
        wait_for(lambda: tidy(worker) and not worker.children())
        assert alive(worker.pid)
        gate.rmdir()


def test_time_limit_holds_with_no_worker(scheduler, tmp_path):
    settings = {"cluster.address": scheduler.address, "run.time_limit": 2}
    summary = bsmscout.run(write_scan(tmp_path), tmp_path / "scan", set=settings, quiet=True).summary
    assert (summary["state"], summary["evaluations"]) == ("out of time", 0)


def test_another_version_is_refused(site, scheduler, tmp_path):
    (old := tmp_path / "old" / "bsmscout-0.0.1.dist-info").mkdir(parents=True)
    (old / "METADATA").write_text("Metadata-Version: 2.1\nName: bsmscout\nVersion: 0.0.1\n")
    site.worker(scheduler.address, env={"PYTHONPATH": str(old.parent)})
    with pytest.raises(bsmscout.ScanError, match=r"the worker tcp:.* has bsmscout 0\.0\.1, and this scan uses"):
        bsmscout.run(write_scan(tmp_path), tmp_path / "scan", set={"cluster.address": scheduler.address}, quiet=True)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """The settings for a scheduler and a worker with TLS."""
    folder, keys = tmp_path_factory.mktemp("tls"), distributed.Security.temporary()
    (cert := folder / "cert.pem").write_text(keys.tls_ca_file)
    (key := folder / "key.pem").write_text(keys.tls_client_key)
    options = ["--protocol", "tls", "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
    with Site(folder) as site:
        address = site.scheduler(*options).address
        site.worker(address, *options, env={"ON_WORKER": "1"})
        yield {"cluster.address": address, "cluster.tls_ca": cert, "cluster.tls_cert": cert, "cluster.tls_key": key}


def test_eval_over_tls_loses_only_the_point_that_hangs(tls, tmp_path):
    model = """
        import os, time
        def f(x, y):
            time.sleep(600 * (x == 3))
            return {"r": x * float(os.environ["ON_WORKER"])}
    """
    points, settings = pd.DataFrame({"x": range(8), "y": 0.0}), {**tls, "calculators.model.timeout": 1.5}
    settings["calculators.model.verify"] = False  # it cannot run on the driver's machine
    found = bsmscout.evaluate(write_scan(tmp_path, model), points, set=settings, quiet=True)
    assert found.r.drop(3).tolist() == [0, 1, 2, 4, 5, 6, 7]
    assert (found.status[3], found.reason[3]) == ("failed", "model: timeout after 1.5 s")


def test_a_function_that_writes_files_gets_folders_of_its_own(tls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = """
        import pathlib, time
        def f(x, y):
            pathlib.Path("in.dat").write_text(repr(x))
            time.sleep(0.002)
            return {"r": float(pathlib.Path("in.dat").read_text())}
    """
    settings = {**tls, "run.evaluations": 200, "cluster.own_folders": True}  # a key of released manifests
    points = bsmscout.run(write_scan(tmp_path, model), tmp_path / "scan", set=settings, quiet=True).points()
    assert points.r.tolist() == points.x.tolist()


def test_a_calculator_that_cannot_start_there_stops_the_scan(tls, tmp_path):
    model = "import os\nif 'ON_WORKER' in os.environ: import absent\ndef f(x, y): return {'r': x}"
    with pytest.raises(bsmscout.ScanError, match=r"cannot be used: the calculator 'model' cannot start: .*'absent'"):
        bsmscout.run(write_scan(tmp_path, model), tmp_path / "scan", set=tls, quiet=True)


def test_a_calculator_that_cannot_run_here_is_explained(tls, tmp_path):
    model = "import os\ndef f(x, y): return {'r': x * float(os.environ['ON_WORKER'])}"
    with pytest.raises(bsmscout.ScanError, match=r"(?s)works on the cluster fails on this machine.*model.verify = f"):
        bsmscout.run(write_scan(tmp_path, model), tmp_path / "scan", set=tls, quiet=True)


def test_a_worker_that_the_scheduler_cannot_reach_is_explained(site, tmp_path):
    scheduler = site.scheduler(env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"})
    with socket.socket() as closed:  # it is bound but does not listen
        closed.bind(("127.0.0.1", 0))
        addresses = [
            "--listen-address",
            "tcp://127.0.0.1:0",
            "--contact-address",
            f"tcp://127.0.0.1:{closed.getsockname()[1]}",
        ]
        site.start("dask", "worker", scheduler.address, "--no-nanny", *LOOPBACK[2:], *addresses)
        with pytest.raises(bsmscout.ScanError, match=r"the worker tcp:.* the scheduler cannot connect to it"):
            bsmscout.run(
                write_scan(tmp_path), tmp_path / "scan", set={"cluster.address": scheduler.address}, quiet=True
            )


def test_a_wrong_certificate_is_explained(tls, tmp_path):
    (other := tmp_path / "other.pem").write_text(distributed.Security.temporary().tls_ca_file)
    with pytest.raises(bsmscout.ScanError, match=r"cannot reach the Dask scheduler.*certificate"):
        bsmscout.run(write_scan(tmp_path), tmp_path / "scan", set={**tls, "cluster.tls_ca": other}, quiet=True)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_losing_the_scheduler_stops_the_scan(site, tmp_path, blow):
    import dask

    scheduler, log = site.scheduler(), tmp_path / "scan" / "scan.log"
    settings = {"cluster.address": scheduler.address, "run.time_limit": 100}
    with dask.config.set({"distributed.comm.timeouts.connect": "2s"}), ThreadPoolExecutor() as pool:
        scan = pool.submit(bsmscout.run, write_scan(tmp_path), log.parent, set=settings, quiet=True)
        says(scheduler, "Receive client connection")
        os.kill(scheduler.pid, blow)
        with pytest.raises(bsmscout.ScanError, match="the Dask scheduler at"):
            scan.result()
