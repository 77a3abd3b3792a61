"""The `command` calculator, with real processes."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import bsmscout
from bsmscout.plugin import InputError, PointFailed, Presence, Status, encode_text
from bsmscout.slha import Document
from bsmscout_plugins.calculators.command import Command
from bsmscout_plugins.calculators.command.template import Template
from harness import alive, wait_for
from programs.fixtures import script, started


@pytest.fixture
def run(tmp_path):
    """Evaluates a shell script, which gets x as $1, at some values of x."""

    def evaluate(body, xs=(1.0,), **options):
        scratch = tmp_path / "my scratch"
        scratch.mkdir(exist_ok=True)
        options = {"run": [script(tmp_path / "my tools/my code", body), "{x}"], **options}
        outcome = started(Command, scratch, **options).evaluate({"x": np.array(xs)}, len(xs))
        assert not list(scratch.iterdir())
        return outcome

    return evaluate


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
def test_a_template_keeps_every_bit_and_tells_names_apart(a, b):
    filled = Template("{lambda} {Alambda}").fill({"lambda": a, "Alambda": b})
    assert list(map(float, filled.split())) == [a, b]


def test_template_forms():
    template = Template('{"a": {a}, "n": { n :d}, "f": {a:.2E}} {{a}} {1, 2} {} ${{HOME}}')
    assert template.fill({"a": 0.5, "n": 3.0}) == '{"a": 0.5, "n": 3, "f": 5.00E-01} {a} {1, 2} {} ${HOME}'
    with pytest.raises(InputError, match="no format"):
        Template("{a:s}")


def test_every_kind_of_value_in_a_template():
    point = {"n": 3, "order": "IO", "z": 1 - 2j, "v": np.array([1.0, 2.5]), "Y": np.array([[1, 2j], [3, 4]])}
    filled = {
        "{n} {n:.1f} {order} {z} {z.imag:d} {{z.real}}": "3 3.0 IO (1.0,-2.0) -2 {z.real}",
        "{v} {v:list} {v:.1E}": "1.0 2.5 [1.0, 2.5] 1.0E+00 2.5E+00",
        "{Y.real:d}": "1 0\n3 4",
    }
    assert {text: Template(text).fill(point) for text in filled} == filled
    card = Document(Template("BLOCK Y\n{Y.real:slha}\nBLOCK IMY\n{Y.imag:slha}\n").fill(point).encode())
    assert [card["Y[2, 1]"], card["Y[1, 2]"], card["IMY[1, 2]"]] == [3, 0, 2]
    for text in ("{order:d}", "{Y:slha}"):
        with pytest.raises(PointFailed):
            Template(text).fill(point)


@pytest.mark.parametrize(
    ("body", "options", "expected"),
    [
        (
            r"printf 'BLOCK MASS\n 25 %s\nDECAY 25 1d-3\n .5 2 5 -5\n' $1 > out.slha",
            {"read": "out.slha", "outputs": {"a": "MASS[25]", "b": "DECAY[25]", "c": "BR[25, -5, 5]", "d": "MASS[35]"}},
            [2.5, 1e-3, 0.5, np.nan],
        ),
        (
            r"printf 'BLOCK MASS\n 25 NaN\n'",
            {"outputs": {"a": "MASS[25]", "b": "BR[25, 5, -5]"}, "absent": {"a": 0, "b": 0}},
            [np.nan, 0],
        ),
        (
            """echo '{"m": {"h": ['$1', 7]}, "a.b": 3, "ok": true, "no": null}' > r.json""",
            {"read": "r.json", "outputs": {"a": "m.h[0]", "b": "m.h.1", "c": "a.b", "d": "ok", "e": "no", "f": "m.H"}},
            [2.5, 7, 3, 1, np.nan, np.nan],
        ),
        (r"printf 'mh,mH\n%s,300\n' $1 > o.csv", {"read": "o.csv", "outputs": ["mH", "mh"]}, [300, 2.5]),
        ("echo $1 1.5D+02", {"format": "table", "outputs": {"a": "2", "b": "1"}}, [150, 2.5]),
        (r"printf '# a b\n1 2\n3 4\n' > o.dat", {"read": "o.dat", "outputs": {"a": "a[0]", "b": "b[-1]"}}, [1, 4]),
        (
            r"printf '== relic ==\nXf=24.1 Omega=%s\nproton SI 2 SD 3\n' $1",
            {"format": "table", "outputs": ["Omega"]},
            [2.5],
        ),
        (r"printf '1 0.11\n100 201 3\n201 %s # pb\n' $1", {"format": "text", "outputs": {"a": "201"}}, [2.5]),
        (
            r"printf 'to width\nbb 1\nWW 2\nTotal 3\n'",
            {"format": "table", "outputs": {"w": {"entry": "width", "shape": [3]}, "all": "width[-1]"}},
            [1, 2, np.nan, 3],
        ),
        ("echo $Y", {"format": "table", "outputs": {"a": "1"}, "env": {"Y": "8"}}, [8]),
    ],
)
def test_outputs(run, body, options, expected):
    outcome = run(body, [2.5], **options)
    assert not outcome.rejected
    np.testing.assert_array_equal(outcome.values[:, 0], expected)


@pytest.mark.parametrize(
    ("body", "form", "array", "text"),
    [
        (r"printf 'BLOCK N Q= 9\n 1 1 1\n 1 2 2\n 2 1 3\nBLOCK INFO\n 1 W+ W- # x\n'", "slha", "N@low", "INFO[1]"),
        ("""echo '{"m": {"N": [[1, 2], [3, null]]}, "to": "W+ W-"}'""", "json", "m.N", "to"),
        (r"printf 'N,to\n1,W+ W-\n2,a\n3,b\n'", "table", "N", "to[0]"),
        (r"printf 'N = 1 2 3\nleads to: W+ W-  \n'", "text", "N", "leads to"),
    ],
)
def test_arrays_and_texts(run, body, form, array, text):
    outputs = {"N": {"entry": array, "shape": [2, 2]}, "channel": {"entry": text, "text": True}}
    outcome = run(body, format=form, outputs=outputs, absent={"N": 0})
    assert outcome.values[:, 0].tolist() == [1, 2, 3, 0, encode_text("W+ W-")]
    assert outcome.presence["N_2_2"].found == outcome.presence["channel"].found == 1


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        (r"printf 'BLOCK MASS\n 25 1\n' > o.slha; exit 3", Status.FAILED, "my code exited with status 3"),
        ("kill -SEGV $$", Status.FAILED, "signal 11"),
        ("true", Status.FAILED, "wrote no o.slha"),
        (": > o.slha", Status.FAILED, "no BLOCK"),
        ("mkdir o.slha", Status.FAILED, "wrote no o.slha"),
        (r"printf 'BLOCK MASS\n 25 oops\n' > o.slha", Status.FAILED, "not a number"),
        ("exit 7", Status.UNPHYSICAL, "status 7"),
        (r"printf 'BLOCK SPINFO\n 4 # tachyon\n' > o.slha", Status.UNPHYSICAL, "tachyon"),
        (r"printf 'BLOCK SPINFO\n 4 no EWSB\n' > o.slha; exit 1", Status.UNPHYSICAL, "no EWSB"),
        (r"printf 'BLOCK SPINFO\n 4 no EWSB\n' > o.slha; exit 7", Status.UNPHYSICAL, "no EWSB"),
        (r"printf 'BLOCK SPINFO\n 4 no EWSB\n 4 pole\n' > o.slha", Status.UNPHYSICAL, "no EWSB; pole"),
    ],
)
def test_rejections(run, body, status, reason):
    outcome = run(f"echo why >&2; {body}", read="o.slha", outputs={"mh": "MASS[25]"}, unphysical_exit=[7])
    assert outcome.rejected[0][0] == status
    assert reason in outcome.rejected[0][1]
    assert status == Status.UNPHYSICAL or outcome.evidence[0]["stderr.txt"] == b"why\n"


def test_a_spectrum_with_a_problem_is_not_handed_on(run):
    outcome = run(r"printf 'BLOCK SPINFO\n 4 tachyon\n' > spectr.dat", files=["spectr.dat"])
    assert outcome.rejected == {0: (Status.UNPHYSICAL, "tachyon")}


@pytest.mark.parametrize(
    ("body", "form", "entry", "nearest"),
    [
        ("""echo '{"higgs": {"mass": [1]}, "z": 2}'""", "json", "higgs.mas[0]", "higgs.mass[0]"),
        ("echo Xf=24 Omega h^2 = 0.1", "text", "Omega", "Omega h^2"),
        (r"printf 'BLOCK MASS\n 25 1\n'", "slha", "MAS[25]", "MASS[25]"),
    ],
)
def test_an_absent_entry_is_counted_with_the_nearest_that_occurs(run, body, form, entry, nearest):
    outcome = run(body, [1.0, 2.0], format=form, outputs={"a": entry}, absent={"a": 0})
    assert outcome.presence == {"a": Presence(entry, replaced=True, lacking=2, nearest=nearest)}


def test_a_script_saved_on_windows_is_explained(run, tmp_path):
    program = Path(script(tmp_path / "code", "true"))
    program.write_bytes(program.read_bytes().replace(b"\n", b"\r\n"))
    assert "Unix line ends" in run("", run=[str(program), "{x}"]).rejected[0][1]


def test_an_earlier_points_output_is_never_read(run):
    outcome = run("[ $1 = 2.0 ] || echo $1 > o.txt", [1.0, 2.0, 3.0], read="o.txt", outputs={"y": "1"})
    np.testing.assert_array_equal(outcome.values[0], [1, np.nan, 3])
    assert list(outcome.rejected) == [1]


def test_a_child_left_behind_neither_blocks_nor_survives(run):
    outcome = run("sleep 100 & echo $!", format="table", outputs={"pid": "1"})
    wait_for(lambda: not alive(int(outcome.values[0, 0])), seconds=60)


def test_a_template_as_standard_input(run, tmp_path):
    (tmp_path / "card").write_bytes(b"\xef\xbb\xbfa b\r\n{x} 2 # \xe9\r\n")
    outcome = run("cat", [0.1], inputs={"in/card": tmp_path / "card"}, stdin="in/card")
    assert outcome.files[0]["stdout"] == b"a b\n0.1 2 # \xe9\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": "./code in.slha"}, "not a shell line"),
        ({"run": ["no-such-program", "{x}"]}, "on the PATH"),
        ({"run": [__file__, "{x}"]}, "not executable"),
        ({"run": ["true"]}, "every point would be the same"),
        ({"read": "../shared.slha"}, "not inside"),
        ({"read": "out.bin", "outputs": ["a"]}, "format"),
        ({"read": "o.slha", "outputs": {"a": "MASS(25)"}}, "not an SLHA entry"),
        ({"read": "o.json", "outputs": ["a"], "absent": {"b": 0}}, "not among the outputs"),
    ],
)
def test_mistakes_are_refused_before_a_point(run, options, message):
    with pytest.raises((InputError, ValidationError), match=message):
        run("true", **options)


CHAIN = """
[parameters]
x = { range = [0, 1] }
[calculators.second]
use = "command"
run = ["sh", "second.sh", "spectrum.slha", "../my model"]
takes = { "spectrum.slha" = "first/out.slha" }
format = "json"
outputs = ["y"]
[calculators.first]
use = "command"
run = ["./my code", "./out.slha"]
inputs = { "in.slha" = "card.template" }
read = "out.slha"
outputs = { mh = "MASS[25]" }
keep_files = ["out.slha"]
[constraints]
y = { max = 0.5 }
[sampler]
use = "random"
[run]
evaluations = 12
seed = 1
"""


def test_a_chain_keeps_its_files_and_guards_its_scripts(tmp_path):
    home = tmp_path / "my model"
    script(home / "my code", 'cat in.slha "$(dirname "$0")/beside.txt" > $1')
    script(home / "second.sh", """echo '{"y":' $(awk '$1 == 25 {print $2}' $1) '}'""")
    (home / "beside.txt").write_text("# found beside the script\n")
    (home / "out.slha").write_text("an old output")
    (home / "card.template").write_text("BLOCK MASS\n 25 {x}\n")
    (home / "scan.toml").write_text(CHAIN)
    scan = tmp_path / "scan"
    bsmscout.run(home / "scan.toml", out=scan, workers=2, quiet=True)
    points = bsmscout.resume(scan, set={"run.evaluations": 20}, workers=1, quiet=True).points()

    assert len(points) == 20 and (points.x == points.mh).all() and (points.x == points.y).all()
    valid = points[points.status == "valid"]
    kept = {int(path.parent.name): path.read_text() for path in scan.glob("files/first/*/out.slha")}
    assert kept == {row.point: f"BLOCK MASS\n 25 {row.x}\n# found beside the script\n" for row in valid.itertuples()}
    assert 0 < len(kept) < 20 and (home / "out.slha").read_text() == "an old output"

    script(home / "second.sh", "echo '{\"y\": 0}'")
    with pytest.raises(InputError, match=r"second\.sh has changed"):
        bsmscout.resume(scan, set={"run.evaluations": 30}, quiet=True)


def test_editing_a_script_during_a_scan_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script(tmp_path / "code", 'cat "$(dirname "$0")/beside.txt"')
    (tmp_path / "beside.txt").write_text("1\n")
    command = started(Command, tmp_path, run=["./code", "{x}"], format="table", outputs={"y": "1"})
    os.utime(script(tmp_path / "code", "echo 2"), (0, 0))
    assert command.evaluate_point({"x": 0.0})["y"] == 1


def test_what_is_declared_is_guarded_unless_the_program_writes_to_it(run, tmp_path):
    program = str(shutil.copy("/bin/sh", tmp_path / "compiled"))
    table, trace, grid = tmp_path / "table.dat", tmp_path / "trace.txt", tmp_path / "grids/a/grid.npy"
    grid.parent.mkdir(parents=True)
    for path in (table, trace, grid):
        path.touch()
    words = [program, "-c", "echo {x} >> $1", str(table), str(trace), "/dev/null"]
    outcome = run("", run=words, depends_on=[tmp_path / "grids"])
    assert outcome.paths == dict.fromkeys([program, str(table), str(grid)], "input")


@pytest.mark.parametrize("folder", ["first", "second"])
def test_another_program_on_the_path_refuses_a_resume(tmp_path, monkeypatch, folder):
    """The two programs agree at every stored point, so only the checksum can tell."""
    script(tmp_path / "second/mycode", "echo y = 1")
    monkeypatch.setenv("PATH", f"{tmp_path}/first:{tmp_path}/second:{os.environ['PATH']}")
    tool = {"use": "command", "run": ["mycode", "{x}"], "format": "text", "outputs": ["y"]}
    manifest = {"parameters": {"x": {"range": [0, 1]}}, "calculators": {"tool": tool}, "constraints": {"y": {"min": 0}}}
    manifest |= {"sampler": {"use": "random"}, "run": {"evaluations": 3}}
    scan = bsmscout.run(manifest, out=tmp_path / "scan", workers=1, quiet=True).folder
    script(tmp_path / folder / "mycode", "[ $1 = 0.5 ] && echo y = 2 || echo y = 1")
    with pytest.raises(InputError, match="mycode"):
        bsmscout.resume(scan, set={"run.evaluations": 6}, quiet=True)
    accepted = [tmp_path / folder / "mycode"]
    assert len(bsmscout.resume(scan, set={"run.evaluations": 4}, accept=accepted, quiet=True).points()) == 4


def test_a_timeout_ends_the_program_and_its_children(tmp_path):
    pids = tmp_path / "pids"
    body = f"[ $1 = 1.0 ] && {{ sleep 100 & echo $$ $! > {pids}; wait; }}; echo '{json.dumps({'y': 1})}'"
    command = {"run": [script(tmp_path / "code", body), "{x}"], "format": "json", "outputs": ["y"], "timeout": 1.5}
    manifest = {
        "parameters": {"x": {"range": [0, 3]}},
        "calculators": {"tool": {"use": "command", **command}},
        "constraints": {"y": {"min": 0}},
    }
    points = bsmscout.evaluate(manifest, pd.DataFrame({"x": [0.0, 1.0, 2.0]}), workers=1, quiet=True)
    assert points.status.tolist() == ["valid", "failed", "valid"] and "timeout" in points.reason[1]
    wait_for(lambda: not any(alive(int(pid)) for pid in pids.read_text().split()), seconds=60)
