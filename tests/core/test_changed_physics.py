"""No table mixes two kinds of physics."""

import os
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

import bsmscout
from harness import contents, evaluations, start, table, wait_for, write_scan

LONGER = ["run.evaluations=700"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan(model, *settings):
    return bsmscout.run(write_scan(Path(), model), "out", set=settings, quiet=True)


def assert_refused(words):
    before = contents(Path("out"))
    with pytest.raises(bsmscout.InputError, match=words):
        bsmscout.resume("out", set=LONGER, quiet=True)
    assert contents(Path("out")) == before


def test_an_upgraded_package_is_refused_until_it_is_accepted(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path))
    site = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": str(tmp_path)}))
    site.mkdir(parents=True)
    monkeypatch.syspath_prepend(site)
    (site / "loops.py").write_text("__version__, K = '1.0', 2")
    assert scan("import loops\ndef f(x, y): return {'r': loops.K * x}").summary["versions"]["loops"] == "1.0"
    (site / "loops.py").write_text("__version__, K = '1.0', 2.5")
    assert_refused("'model' does not repeat its result")
    (site / "loops.py").write_text("__version__, K = '1.10', 2")
    assert_refused("loops was version 1.0 and is now 1.10")
    assert bsmscout.resume("out", set=LONGER, accept=["loops"], quiet=True).summary["versions"]["loops"] == "1.10"


def test_another_program_on_the_path_is_refused(tmp_path, monkeypatch):
    def install(folder):
        Path(folder).mkdir()
        Path(folder, "mytool").write_text(f"#!/bin/sh\necho $1 # {folder}\n")
        Path(folder, "mytool").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / folder}:{os.environ['PATH']}")

    install("old")
    model = "import subprocess\ndef f(x, y): return {'r': float(subprocess.check_output(['mytool', str(x)]))}"
    scan(model, "run.evaluations=5")
    install("new")
    assert_refused("new/mytool has changed")


GLOBBING = """
    from pathlib import Path
    LIMITS = [float(path.read_text()) for path in (Path(__file__).parent / "limits").glob("*.txt")]
    def f(x, y):
        return {"r": max(x / limit for limit in LIMITS) if y > 0.9999 else x}
"""


def test_a_file_gone_from_or_new_in_a_listed_folder_is_refused():
    Path("limits").mkdir()
    for name in "ab":
        Path(f"limits/{name}.txt").write_text("1.5")
    scan(GLOBBING)
    Path("limits/b.txt").rename("limits/b.old")
    assert_refused(r"b\.txt is gone")
    shutil.copy("limits/b.old", "limits/b.txt")
    shutil.copy("limits/b.old", "limits/c.txt")
    assert_refused(r"c\.txt is new")
    assert bsmscout.resume("out", set=LONGER, accept=["limits/c.txt"], quiet=True).stored() == 700


def test_data_dated_in_the_future_is_guarded():
    Path("k.txt").write_text("1")
    os.utime("k.txt", (time.time() + 1e6,) * 2)
    scan("def f(x, y): return {'r': float(open('k.txt').read()) * x}")
    Path("k.txt").write_text("1.0")
    assert_refused(r"k\.txt has changed")


def test_data_edited_while_the_first_point_runs_gives_no_row():
    Path("k.txt").write_text("1")
    model = """
        import os, time
        def f(x, y):
            k = float(open("k.txt").read())
            os.close(os.open(os.environ["STARTED"], os.O_CREAT | os.O_WRONLY))
            while not os.path.exists(os.environ["EDITED"]):
                time.sleep(0.01)
            return {"r": k * x}
    """
    marks = {name: str(Path(name).absolute()) for name in ("STARTED", "EDITED")}
    process = start("run", write_scan(Path(), model), "--out", "out", "--workers", 1, env=os.environ | marks)
    wait_for(Path("STARTED").exists)
    Path("k.txt").write_text("2")
    Path("EDITED").touch()
    assert "k.txt has changed" in process.communicate(timeout=120)[0]
    assert len(table(Path("out"))) == 0


def test_a_change_that_no_checksum_sees_withdraws_the_rows_since_the_last_check():
    Path("k").symlink_to("1")  # no file is opened, as when compiled code reads one
    model = "import os, time\ndef f(x, y):\n    time.sleep(1e-4)\n    return {'r': float(os.readlink('k')) * x}"
    # At their usual share of the time, checks would come half a minute apart.
    eager = (
        "import runpy, bsmscout.engine.verification as v; v.SHARE = 0.2; runpy.run_module('bsmscout', {}, '__main__')"
    )
    line = ["run", write_scan(Path(), model), "--out", "out", "--workers", "1", "--set", "run.evaluations=999999999"]
    process = subprocess.Popen(
        [sys.executable, "-c", eager, *line], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    wait_for(lambda: evaluations(Path("out")))
    Path("new").symlink_to("2")
    Path("new").replace("k")
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 1 and "has changed" in output and "out/withdrawn/1" in output
    points = table(Path("out"))
    assert (points.r == points.x).all() and len(points) == evaluations(Path("out"))
    assert bsmscout.load("out").history().evaluations.sum() == len(points)


def test_a_project_that_has_moved_as_a_whole_resumes(tmp_path):
    model = """
        from pathlib import Path
        K = float((Path(__file__).parent.parent / "data/k.txt").read_text())
        def f(x, y):
            return {"r": K * x}
    """
    Path("project/data").mkdir(parents=True)
    Path("project/data/k.txt").write_text("2")
    bsmscout.run(write_scan(Path("project/src"), model), "project/scans/a", quiet=True)
    Path("elsewhere").mkdir()
    Path("project").rename("elsewhere/renamed")
    points = bsmscout.resume("elsewhere/renamed/scans/a", set=LONGER, quiet=True).points()
    assert len(points) == 700 and (points.r == 2 * points.x).all()
    Path("elsewhere/renamed/data/k.txt").write_text("2.0")
    with pytest.raises(bsmscout.InputError, match=r"renamed/data/k\.txt has changed"):
        bsmscout.resume("elsewhere/renamed/scans/a", quiet=True)
