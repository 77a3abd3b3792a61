import errno
import os
import shutil
import signal
import sysconfig
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bsmscout
from bsmscout.engine import driver
from bsmscout.plugin import PointCalculator, hookimpl
from bsmscout.store import commits, parts
from bsmscout.store.packing import pack, unpack
from harness import DISC, RADIUS, command, contents, evaluations, start, table, wait_for, write_scan

SLOW = """
    import os, time
    def f(x, y):
        if calls := os.environ.get("CALLS"):
            with open(calls, "a") as file:
                print(x, file=file)
            time.sleep(0.02)
        if x > 0.9:
            raise ValueError(f"bad x = {x}")
        return {"r": (x * x + y * y) ** 0.5}
"""
SEARCH = {
    "parameters": {"x": {"range": [-1, 1], "label": '$\\xi$ "x"'}, "tied": "2*x", "y": {"range": [-1, 1]}},
    "derived": {"r": "sqrt(x + 0.9) * hypot(x, y)"},
    "constraints": {"r": {"max": 0.3}, "x": {"min": 0, "enforce": False}},
    "sampler": {"use": "cmaes"},
    "novelty": {"n": {"focus": "parameters"}},
    "run": {"runs": 7, "evaluations": 900, "seed": 5},
}


def assert_same(one, other):
    pd.testing.assert_frame_equal(table(one), table(other), check_exact=True)
    results = [bsmscout.load(folder) for folder in (one, other)]
    pd.testing.assert_frame_equal(*(result.history().drop(columns="seconds") for result in results))
    for key in ("counts", "constraints", "reasons", "state"):
        assert results[0].summary[key] == results[1].summary[key]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return bsmscout.run(SEARCH, tmp_path_factory.mktemp("unbroken"), quiet=True).folder


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_the_middle_of_a_slow_batch_loses_little(tmp_path, number):
    manifest, calls, out = write_scan(tmp_path, SLOW), tmp_path / "calls", tmp_path / "out"
    one_batch = ["run.batch=600"]
    process = start(
        "run", manifest, "--out", out, "--set", *one_batch, "--workers", 1, env=os.environ | {"CALLS": str(calls)}
    )
    wait_for(lambda: len(list(out.glob("state/unfinished/*"))) and calls.read_text().count("\n") > 60)
    with pytest.raises(bsmscout.InputError, match="another scan is running"):
        bsmscout.resume(out)
    process.send_signal(number)
    output = process.communicate(timeout=60)[0]
    assert process.returncode == (-number if number == signal.SIGKILL else 130)
    assert number == signal.SIGKILL or f"bsmscout resume {out}" in output
    assert len(table(out)) == 0

    done = calls.read_text().split()
    moved = shutil.move(out, tmp_path / "moved here")
    command("resume", moved, "--workers", 16, env=os.environ | {"CALLS": str(calls)})
    assert len(set(done[:20]) & set(calls.read_text().split()[len(done) :])) < 10  # a few are checked
    assert_same(moved, bsmscout.run(manifest, tmp_path / "unbroken", set=one_batch, quiet=True).folder)


@given(st.lists(st.integers(0, 60), min_size=1, max_size=3), st.sampled_from(["write", "rename"]))
@settings(max_examples=25, suppress_health_check=list(HealthCheck))
def test_the_disk_may_fill_at_any_write_or_rename(tmp_path_factory, unbroken, moments, operation):
    out, left = tmp_path_factory.mktemp("scan"), [0]
    write, rename = commits._write, Path.replace

    def spend():
        left[0] -= 1
        if left[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    def failing_write(path, content, durable=True):
        path.write_bytes(b"half a file")
        spend()
        write(path, content, durable)

    def go_on():
        started = (out / "manifest.toml").exists()
        return bsmscout.resume(out, quiet=True) if started else bsmscout.run(SEARCH, out, quiet=True)

    for left[0] in moments:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(driver, "SAVE_EVERY", 0)
            patch.setattr(parts, "PART_BYTES", 1)
            if operation == "write":
                patch.setattr(commits, "_write", failing_write)
            else:
                patch.setattr(Path, "replace", lambda path, target: spend() or rename(path, target))
            try:
                go_on()
            except bsmscout.BsmscoutError as error:
                assert "No space left" in str(error)
        if (out / "points").exists() and len(seen := table(out)):
            pd.testing.assert_frame_equal(seen, table(unbroken)[: len(seen)])
    assert_same(go_on().folder, unbroken)


def test_a_goal_stops_the_scan_and_can_be_lifted(tmp_path, unbroken):
    result = bsmscout.run(SEARCH, tmp_path, set={"run.stop_after_valid": 50}, quiet=True)
    assert result.summary["state"] == "goal reached"
    assert 50 <= result.summary["counts"]["valid"] < 50 + 7 * 6
    bsmscout.resume(tmp_path, set={"run.stop_after_valid": False}, quiet=True)
    assert_same(tmp_path, unbroken)


def test_a_time_limit_stops_even_a_point_that_hangs(tmp_path):
    manifest = write_scan(tmp_path, "import time\ndef f(x, y):\n    time.sleep(1000)\n    return {'r': x}")
    output = command("run", manifest, "--out", tmp_path / "out", "--set", "run.time_limit=2s")
    assert "time limit" in output
    assert bsmscout.load(tmp_path / "out").summary["state"] == "out of time"


def test_a_live_scan_can_be_read(tmp_path):
    manifest, out = write_scan(tmp_path), tmp_path / "out"
    process = start("run", manifest, "--out", out, "--set", "run.evaluations=1000000000", "--set", "run.batch=8")
    sizes = set()
    try:
        wait_for(lambda: evaluations(out))
        while len(sizes) < 3:
            assert process.poll() is None
            for points in (table(out), bsmscout.load(out).points()):
                assert (points.point == np.arange(len(points))).all()
                sizes.add(len(points))
            time.sleep(0.2)
    finally:
        process.terminate()
        process.communicate()
    assert process.returncode == 130


@pytest.mark.parametrize(
    ("file", "old", "new", "setting", "named"),
    [
        (None, "", "", "constraints.r.max=0.6", "constraints.r.max"),
        (None, "", "", "parameters.x.range=[-2, 1]", r"parameters.x.range\[0\]"),
        (None, "", "", "run.seed=2", "run.seed"),
        (None, "", "", "run.evaluations=10", "not shrink"),
        ("out/manifest.toml", "max = 0.5", "max = 0.7", "run.evaluations=700", "constraints.r.max"),
        ("model.py", "0.5", "0.6", "run.evaluations=700", "model.py has changed"),
        ("out/inputs/model.py", "0.5", "0.6", "run.evaluations=700", "inputs/model.py"),
    ],
)
def test_a_change_of_physics_is_refused_and_no_byte_changes(tmp_path, file, old, new, setting, named):
    out = bsmscout.run(write_scan(tmp_path), tmp_path / "out", quiet=True).folder
    if file:
        (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    before = contents(out)
    with pytest.raises(bsmscout.InputError, match=named):
        bsmscout.resume(out, set=[setting], quiet=True)
    assert contents(out) == before


def test_extension_with_the_saved_copy_of_an_edited_function(tmp_path):
    manifest = write_scan(tmp_path)
    whole = bsmscout.run(manifest, tmp_path / "whole", set=["run.evaluations=1000"], quiet=True)
    bsmscout.run(manifest, tmp_path / "out", quiet=True)
    (tmp_path / "model.py").write_text("broken(")
    extended = bsmscout.resume(tmp_path / "out", set=["run.evaluations=1000"], saved_inputs=True, quiet=True)
    pd.testing.assert_frame_equal(extended.points(), whole.points())


def test_a_broken_machine_does_not_spoil_a_resumed_scan(tmp_path, monkeypatch):
    model = "import os\ndef f(x, y):\n    return {'r': x * float(os.environ['LICENCE'])}"
    monkeypatch.setenv("LICENCE", "1")
    out = bsmscout.run(
        write_scan(tmp_path, model, DISC.replace("600", "512")), tmp_path / "out", set=["run.batch=10"], quiet=True
    ).folder
    monkeypatch.delenv("LICENCE")
    with pytest.raises(bsmscout.ScanError, match="LICENCE"):
        bsmscout.resume(out, set=["run.evaluations=2000"], quiet=True)
    monkeypatch.setenv("LICENCE", "1")
    summary = bsmscout.resume(out, set=["run.evaluations=2000"], quiet=True).summary
    assert (summary["evaluations"], summary["counts"]["failed"]) == (2000, 0)


def test_run_never_overwrites(tmp_path, unbroken):
    (tmp_path / "thesis.tex").write_text("precious")
    for folder in (unbroken, tmp_path, tmp_path / "thesis.tex"):
        before = contents(folder)
        with pytest.raises(bsmscout.InputError, match="Choose another --out"):
            bsmscout.run(SEARCH, folder)
        assert contents(folder) == before


def test_states_survive_their_encoding():
    state = {"a": [np.arange(6.0).reshape(2, 3).T, np.zeros((0, 4), bool)], "b": {"big": 2**100, "text": b"\0\xff"}}
    np.testing.assert_equal(unpack(pack(state)), state)
    with pytest.raises(TypeError):
        pack({"no pickles": np.array([object()])})


READER = """
    import os, sys
    HERE = os.path.dirname(__file__)
    sys.path.insert(0, os.path.join(HERE, "lib"))
    def f(x, y):
        from far import SHIFT
        with open(os.path.join(HERE, "k.txt")) as file:
            return {"r": float(file.read()) * x + SHIFT}
"""


def write_reader(folder):
    manifest = write_scan(folder, READER)
    (folder / "lib").mkdir()
    (folder / "lib/far.py").write_text("SHIFT = 1")
    (folder / "k.txt").write_text("1")
    return manifest


@pytest.mark.parametrize("name", ["k.txt", "lib/far.py"])
def test_a_file_that_the_function_reads_is_guarded_without_being_named(tmp_path, monkeypatch, name):
    manifest = write_reader(tmp_path / "source")
    monkeypatch.chdir(tmp_path / "source")
    out = bsmscout.run(manifest, "../out", quiet=True, workers=2).folder
    assert not bsmscout.resume(out, set=["run.evaluations=650"], quiet=True).summary["counts"]["failed"]
    Path(name).write_text(Path(name).read_text() + " ")
    before, longer = contents(out), ["run.evaluations=700"]
    with pytest.raises(bsmscout.InputError, match=f"{name} has changed"):
        bsmscout.resume(out, set=longer, quiet=True)
    assert contents(out) == before
    assert bsmscout.resume(out, set=longer, accept=[name], quiet=True).summary["evaluations"] == 700


def write_factor(path, factor):
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame({"k": [factor]}).to_parquet(path) if path.suffix == ".parquet" else path.write_text(str(factor))


def scan_with_factor(tmp_path, monkeypatch, reading, *settings):
    """Of a function that gives r = K x, with K read like this from the working directory."""
    monkeypatch.chdir(tmp_path)
    model = "import pyarrow.parquet as pq\n" * ("pq." in reading) + f"K = {reading}\ndef f(x, y): return {{'r': K * x}}"
    return bsmscout.run(write_scan(tmp_path, model), tmp_path / "out", set=settings, quiet=True).folder


READINGS = {"k.txt": "float(open('k.txt').read())", "k.parquet": "pq.ParquetFile('k.parquet').read()['k'][0].as_py()"}


@pytest.mark.parametrize(("name", "reading"), [*READINGS.items(), ("k.txt", "float(open('k.txt', 'r+').read())")])
@pytest.mark.parametrize("way", ["edited", "relinked", "another working directory"])
def test_a_name_that_leads_to_other_data_is_refused(tmp_path, monkeypatch, name, reading, way):
    for factor in (2, 3):
        write_factor(tmp_path / f"v{factor}" / name, factor)
    (tmp_path / name).symlink_to(f"v2/{name}")
    out = scan_with_factor(tmp_path, monkeypatch, reading)
    if way == "edited":
        write_factor(tmp_path / name, 3)
    elif way == "relinked":
        (tmp_path / name).unlink()
        (tmp_path / name).symlink_to(f"v3/{name}")
    else:
        monkeypatch.chdir("v3")
    before = contents(out)
    with pytest.raises(bsmscout.InputError, match=f"{name} has changed|its output r was"):
        bsmscout.resume(out, set=["run.evaluations=700"], quiet=True)
    with pytest.raises(bsmscout.InputError, match=r"'model' does not repeat its result.*its output r was"):
        bsmscout.resume(out, set=["run.evaluations=700"], accept=[name], quiet=True)
    assert contents(out) == before


@pytest.mark.parametrize("name", READINGS)
def test_the_saved_copy_of_data_serves_where_the_working_directory_has_other_data(tmp_path, monkeypatch, name):
    write_factor(tmp_path / name, 2)
    out = scan_with_factor(tmp_path, monkeypatch, READINGS[name], f'calculators.model.files=["{name}"]')
    write_factor(tmp_path / name, 3)
    resumed = bsmscout.resume(out, set=["run.evaluations=700"], saved_inputs=True, quiet=True)
    for points in (resumed.points(), bsmscout.run(out / "manifest.toml", "again", quiet=True).points()):
        assert (points.r == 2 * points.x).all()


def test_a_named_file_that_the_function_writes_or_only_its_main_block_uses_is_free_to_change(tmp_path, monkeypatch):
    model = """
        import ctypes, time
        libc = ctypes.CDLL(None)
        def f(x, y):
            if x > 0.9:
                libc.write(file := libc.creat("fort.10".encode(), 0o600), repr(x).encode(), 8)
                libc.close(file)
            with open("count.txt", "r+") as count:
                x < -0.9 and count.write(repr(x))
            return {"r": x}
        if __name__ == "__main__":
            print(open("notes.txt").read())
    """
    monkeypatch.chdir(tmp_path)
    for name in ("fort.10", "count.txt", "notes.txt"):
        Path(name).write_text("old")
    bsmscout.run(write_scan(tmp_path, model), "out", set=["run.batch=2"], quiet=True)
    Path("notes.txt").write_text("new")
    assert bsmscout.resume("out", set=["run.evaluations=700"], quiet=True).stored() == 700


@pytest.mark.parametrize("call", ["subprocess.run(['./tool'], cwd=HERE)", "os.system(f'sh {HERE}/tool > /dev/null')"])
def test_a_program_that_the_function_starts_is_guarded(tmp_path, call):
    model = f"import os, subprocess\nHERE = {str(tmp_path)!r}\ndef f(x, y):\n    {call}\n    return {{'r': x}}"
    (tmp_path / "tool").write_text("#!/bin/sh\n")
    (tmp_path / "tool").chmod(0o755)
    bsmscout.run(write_scan(tmp_path, model), tmp_path / "out", set={"run.evaluations": 3}, quiet=True)
    (tmp_path / "tool").write_text("#!/bin/sh\ntrue\n")
    with pytest.raises(bsmscout.InputError, match="tool has changed"):
        bsmscout.resume(tmp_path / "out", set={"run.evaluations": 5}, quiet=True)


def test_the_installed_package_of_a_function_is_guarded(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path))
    site = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": str(tmp_path)}))
    (site / "physics").mkdir(parents=True)
    (site / "physics" / "__init__.py").write_text(RADIUS)
    monkeypatch.syspath_prepend(site)
    settings = {"calculators.model.function": "physics:f"}
    bsmscout.run(write_scan(tmp_path), tmp_path / "out", set=settings, quiet=True)
    (site / "physics" / "__init__.py").write_text(RADIUS.replace("0.5", "0.6"))
    with pytest.raises(bsmscout.InputError, match=r"__init__\.py has changed"):
        bsmscout.resume(tmp_path / "out", set={"run.evaluations": 700}, quiet=True)


class Versioned(PointCalculator):
    runs_in, needs, provides, version = "thread", ("x", "y"), ("r",), "1; beta"

    def setup(self):
        return {"My code": self.version}

    def evaluate_point(self, point):
        return {"r": point["x"]}


class Offer:
    @hookimpl
    def bsmscout_calculators(self):
        return {"versioned": Versioned}


def test_another_version_of_a_program_is_refused_until_it_is_accepted(tmp_path, monkeypatch):
    out, common = tmp_path / "out", {"quiet": True, "plugins": [Offer()]}
    bsmscout.run(write_scan(tmp_path), out, set={"calculators.model.use": "versioned"}, **common)
    bsmscout.resume(out, set={"run.evaluations": 650}, **common)
    monkeypatch.setattr(Versioned, "version", "2")
    before = contents(out)
    with pytest.raises(bsmscout.InputError, match=r"My code was '1; beta' and is now '2'.*--accept 'My code'"):
        bsmscout.resume(out, set={"run.evaluations": 700}, **common)
    assert contents(out) == before
    bsmscout.resume(out, set={"run.evaluations": 700}, accept=["My code"], **common)
    assert bsmscout.resume(out, set={"run.evaluations": 750}, **common).summary["versions"]["My code"] == "1; beta; 2"


def test_no_row_is_saved_from_a_data_file_that_changes_during_the_scan(tmp_path):
    out = tmp_path / "out"
    process = start("run", write_reader(tmp_path), "--out", out, "--set", "run.evaluations=1000000000")
    wait_for(lambda: evaluations(out))
    (tmp_path / "k.txt").write_text("2")
    assert "k.txt has changed" in process.communicate(timeout=120)[0]
    points = table(out)
    assert (points.r == points.x + 1).all()


def test_another_file_of_the_same_name_is_refused(tmp_path):
    out = bsmscout.run(write_scan(tmp_path), tmp_path / "out", quiet=True).folder
    write_scan(tmp_path / "v2", "def f(x, y): return {'r': 0.0}")
    with pytest.raises(bsmscout.InputError, match="not among the files"):
        bsmscout.resume(out, set={"calculators.model.function": f"{tmp_path}/v2/model.py:f"}, quiet=True)


def test_new_labels_and_the_defaults_of_new_options_do_not_stop_a_resume(tmp_path):
    out = bsmscout.run(write_scan(tmp_path), tmp_path / "out", quiet=True).folder
    for name, entry in (("manifest.toml", "block = 1024"), ("state/record.json", '"block": 1024,')):
        assert entry in (out / name).read_text()
        (out / name).write_text((out / name).read_text().replace(entry, ""))
    assert bsmscout.resume(out, set=["axes.r.label=R"], quiet=True).axes["r"].label == "R"


def test_a_model_that_mostly_fails_can_be_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr("bsmscout.engine.fail_fast.ENOUGH", 1)  # however the timing cuts the batches
    monkeypatch.setattr("bsmscout.engine.pipeline.GATHER", 0)
    manifest = write_scan(tmp_path, "def f(x, y):\n    return {'r': 1 / (y > 0.995)}", DISC.replace("600", "2048"))
    out = bsmscout.run(manifest, tmp_path / "out", set=["run.fail_fast=false"], quiet=True).folder
    for budget in (2304, 2560, 2816, 3072):
        assert (
            bsmscout.resume(out, set={"run.evaluations": budget, "run.fail_fast": True}, quiet=True).stored() == budget
        )
