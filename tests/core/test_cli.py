import os
import pty
import subprocess
import sys

import pytest

import bsmscout
from bsmscout.closing import closing_summary
from bsmscout.manifest.reading import read_source
from bsmscout.registry import Registry
from harness import DISC, RADIUS, command, write_scan


def test_help_imports_no_numerical_library():
    code = "import sys, bsmscout.cli; print([m for m in ('numpy', 'pydantic', 'numba', 'pandas') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
    assert "resume" in command("--help")


def test_a_second_run_gets_a_folder_of_its_own(tmp_path):
    write_scan(tmp_path)
    first = command("run", "scan.toml", cwd=tmp_path)
    assert f"Found {bsmscout.load(tmp_path / 'scans/scan').summary['counts']['valid']} valid points" in first
    assert first.endswith("bsmscout report scans/scan\n")
    assert "Found" not in command("run", "scan.toml", "--quiet", cwd=tmp_path)
    assert (tmp_path / "scans/scan-2/summary.json").exists()


def test_with_nothing_found_it_says_what_stands_in_the_way(tmp_path):
    manifest = write_scan(tmp_path, manifest=DISC.replace("r = { max = 0.5 }", "r = { min = 2 }\nx = { min = 0 }"))
    output = command("run", manifest, "--out", tmp_path / "out")
    assert "Found no valid point" in output
    assert "the only obstacle: r at" in output


def test_the_advice_on_failed_points_fits_their_cause(tmp_path):
    def closing(name, model, *settings):
        result = bsmscout.run(write_scan(tmp_path, model), tmp_path / name, set=settings, quiet=True)
        return closing_summary(None, result.summary)

    root = closing("root", RADIUS, "derived.m=sqrt(x)", "constraints.m.max=0.5")
    assert "failed: m is NaN" in root and "sqrt(max(m2, 0))" in root and "--retry-failed" not in root
    advised = closing("advised", RADIUS, "derived.m=sqrt(max(x, 0))", "constraints.m.max=0.5", "constraints.x.min=0")
    assert "failed" not in advised and advised.split(" in ")[0] == root.split(" in ")[0]  # the same valid points
    crashing = "def f(x, y): return {'r': 1 / (x > 0)}"
    assert "--retry-failed" in closing("crash", crashing)
    assert "--retry-failed" not in closing("unstored", crashing, "run.keep=valid")


def test_wrong_input_exits_with_2_and_no_traceback(tmp_path):
    for line in (["run", "3hdm/quickstrat"], ["resume", tmp_path], ["check", write_scan(tmp_path), "--set", "oops"]):
        output = command(*line, status=2, cwd=tmp_path)
        assert output.startswith("Error: ")
        assert "Traceback" not in output


def test_the_live_display_shows_users_text_as_text(tmp_path):
    model = """
        import time
        def f(x, y):
            time.sleep(0.004)
            if x > 0.5:
                raise ValueError("\\x1b]0;title\\x07 [/bold]")
            return {"r": y}
    """
    manifest = write_scan(tmp_path, model, DISC.replace("r = {", '"[/red]" = { on = "r",'))
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "bsmscout", "run", manifest, "--out", tmp_path / "out", "--set", "run.batch=20"]
    process = subprocess.Popen(line, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError):  # the end of a terminal's output
        while True:
            shown += os.read(screen, 4096)
    assert process.wait() == 0
    assert b" left" in shown
    assert shown.count(b"rejecting most: [/red]") > 1
    assert b"\x1b]0;" not in shown


def test_check_estimates_and_advises(tmp_path):
    manifest = write_scan(tmp_path, "import time\ndef f(x, y):\n    time.sleep(0.1)\n    return {'r': x}")
    found = bsmscout.check(manifest, set=["sampler.use=cmaes"], workers=32, quiet=True)
    assert found.seconds >= 0.1 * 600 / 6
    assert "batch of 6 points is too small to keep 32 workers busy" in found.advice[0]
    assert "has no mistakes" in command("check", "examples/singlet")


@pytest.mark.parametrize("name", Registry().manifests())
def test_a_shipped_manifest_is_sound_or_says_what_it_needs(name):
    uses = {table["use"] for table in read_source(name, (), Registry()).table("calculators").values()}
    try:
        found = bsmscout.check(name, quiet=True)
    except bsmscout.ManifestError as error:
        assert name == "3hdm/seeded" or uses & {"spheno", "micromegas", "higgstools", "smodels", "flavio"}
        needs = ("install", "bsmscout_", "seeds.from", "is not compiled", "has no model")
        for mistake in error.mistakes:
            assert any(word in str(mistake).lower() for word in needs), mistake
    else:
        assert found.trial["counts"]["failed"] < found.trial["evaluations"]
