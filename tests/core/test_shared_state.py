"""Calculators whose result depends on more than the point give right rows, or none."""

import os
import re
import sqlite3
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bsmscout
from harness import DISC, RADIUS, command, start, table, write_scan

TWO_STAGES = DISC.replace(
    "[constraints]", '[calculators.relic]\nuse = "python"\nfunction = "model.py:g"\n[constraints]'
)
VECTORIZED = "calculators.model.vectorized=true"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan(model, *settings, manifest=DISC, **options):
    return bsmscout.run(write_scan(Path(), model, manifest), "out", set=settings, quiet=True, **options)


SHARING = {
    "file": ("Path('spectrum').write_text(repr(x))", "float(Path('spectrum').read_text())"),
    "absolute file": ("(HERE / 'spectrum').write_text(repr(x))", "float((HERE / 'spectrum').read_text())"),
    "global": ("STATE['x'] = x", "STATE['x']"),
}


def two_stages(way):
    write, read = SHARING[way]
    return f"""
        from pathlib import Path
        HERE, STATE = Path(__file__).parent, {{"x": 0.0}}
        def f(x, y):
            {write}
            return {{"r": abs(y)}}
        def g(twice):
            assert twice <= 1
            return {{"omega": {read}}}
    """


@pytest.mark.parametrize("way", SHARING)
def test_consecutive_functions_take_one_point_at_a_time(way):
    settings = ("derived.twice=2*r", "calculators.relic.when=others-pass", "constraints.omega.max=0")
    result = scan(two_stages(way), *settings, manifest=TWO_STAGES, workers=2)
    points = result.points()
    assert (points.omega.isna() == (abs(points.y) > 0.5)).all()
    assert (points.omega == points.x)[points.omega.notna()].all()
    assert ((points.status == "valid") == ((abs(points.y) <= 0.5) & (points.x <= 0))).all()
    assert not result.summary["remarks"]


def test_a_chain_blames_the_function_that_failed():
    model = """
        import os
        from bsmscout import Unphysical
        def f(x, y):
            if x < -0.8:
                raise Unphysical("tachyon")
            return {"r": x if x < 0.8 else float("nan")}
        def g(r, y):
            y > 0.9 and os._exit(3)
            return {"omega": 1 / (y > -0.9)}
    """
    points = scan(model, "run.evaluations=100", manifest=TWO_STAGES).points()
    conditions = [points.x < -0.8, points.x >= 0.8, points.y > 0.9, points.y <= -0.9]
    starts = ["model: tachyon", "relic: its input r is NaN", "relic: ended its process", "relic: ZeroDivisionError"]
    for reason, expected in zip(points.reason, np.select(conditions, starts, ""), strict=True):
        assert reason.startswith(expected) if expected else reason in ("", "r")


def test_a_global_shared_across_a_vectorized_stage_is_computed_again_point_by_point(capsys):
    model = """
        STATE = {"x": 0.0}
        def f(x, y):
            STATE["x"] = x
            return {"r": y}
        def middle(r):
            return {"s": r}
        def g(s):
            return {"omega": STATE["x"]}
    """
    middle = "calculators.middle={use='python', function='model.py:middle', vectorized=true}"
    result = scan(model, middle, "run.evaluations=100", manifest=TWO_STAGES)
    assert (result.points().omega == result.points().x).all()
    assert "'relic' does not repeat its result" in capsys.readouterr().err
    points = bsmscout.resume("out", set=["run.evaluations=150"], quiet=True).points()
    assert (points.omega == points.x).all() and list(points.point) == list(range(150))
    assert not Path("out/withdrawn").exists()


MIXING = {
    "max": ("(x + y) / np.max(np.abs([x, y]))", "(x + y) / np.maximum(abs(x), abs(y))"),
    "any": ("np.full_like(x, 1e9) if np.any(y < -0.999) else x", "np.where(y < -0.999, 1e9, x)"),
    "rare branch": ("np.where(y > 0.98, x[0], x)", "x"),
    "mean": ("x + 1e-3 * y.mean()", "x + 1e-3 * y"),
}


@pytest.mark.parametrize("kind", MIXING)
def test_a_vectorized_function_that_mixes_its_points_gets_them_singly(kind):
    written, meant = MIXING[kind]
    result = scan(f"import numpy as np\ndef f(x, y): return {{'r': {written}}}", VECTORIZED, "run.evaluations=5000")
    points = result.points()
    assert (points.r == eval(meant, {"np": np, **points})).all()
    assert "one point in each call" in result.summary["remarks"][0]


def test_check_and_eval_notice_it_too():
    written, meant = MIXING["max"]
    manifest = write_scan(Path(), f"import numpy as np\ndef f(x, y): return {{'r': {written}}}")
    assert "lacks its axis" in " ".join(command("check", manifest, "--set", VECTORIZED).split())
    given = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["x", "y"])
    points = bsmscout.evaluate(manifest, given, set=[VECTORIZED], quiet=True)
    assert (points.r == eval(meant, {"np": np, **points})).all()


LEFT_BEHIND = {
    "previous point": "r, S[0] = x + 0.1 * S[0], x",
    "sum": "r = S[0] = S[0] + abs(x)",
    "first point": "r = S[0] = S[0] or x",
    "sign": "S[0] = 1 - S[0]; r = x * (2 * S[0] - 1)",
    "rare branch": "r, S[0] = x + S[0], y > 0.96",
    "fine cache": "r = CACHE.setdefault((round(x, 2), round(y, 1)), x)",
    "rounded cache": "r = CACHE.setdefault(round(x, 1), x)",
}


@pytest.mark.parametrize("kind", LEFT_BEHIND)
def test_state_left_by_earlier_points_stops_the_scan_and_no_row_stays(kind):
    model = f"S, CACHE = [0.0], {{}}\ndef f(x, y):\n    {LEFT_BEHIND[kind]}\n    return {{'r': r}}"
    with pytest.raises(bsmscout.ScanError, match=r"(?s)'model' does not repeat.*its output r.*earlier points"):
        scan(model, workers=1)
    assert len(table(Path("out"))) == bsmscout.load("out").summary["evaluations"] == 0
    assert bsmscout.resume("out", set=["calculators.model.verify=false"], quiet=True).stored() == 600


@pytest.mark.parametrize("generator", ["default_rng()", "default_rng(1)"])
def test_noise_is_recorded_and_is_no_fault(generator):
    model = f"""
        import os, time
        from numpy.random import default_rng
        RNG = {generator}
        def f(x, y):
            r = abs(x) * RNG.normal(1, 0.01)
            return {{"r": r, "small": r < 0.5, "pid": os.getpid(), "clock": time.time(), "exact": y}}
    """
    summary = scan(model).summary
    assert summary["evaluations"] == 600
    assert 0.003 < summary["noise"]["r"]["relative"] < 0.03
    assert "exact" not in summary["noise"]
    assert bsmscout.resume("out", set=["run.evaluations=700"], quiet=True).stored() == 700


def test_checks_add_no_row_and_change_no_proposal():
    checked = scan(RADIUS, "sampler.use=cmaes")
    settings = ["sampler.use=cmaes", "calculators.model.verify=false"]
    unchecked = bsmscout.run("scan.toml", "plain", set=settings, quiet=True)
    pd.testing.assert_frame_equal(checked.points(), unchecked.points())
    assert checked.summary["checked"]["points"] > 0 == unchecked.summary["checked"]["points"]


WRITERS = {
    "python and a program": """
        Path("in.dat").write_text(repr(x))
        subprocess.run("sleep 0.02; cat in.dat ../shift > work/out.dat", shell=True)
        r = sum(map(float, Path("work/out.dat").read_text().split()))
    """,
    "compiled code": """
        libc = ctypes.CDLL(None)
        libc.write(file := libc.creat(b"work/out.dat", 0o600), f"{x:25}".encode(), 25)
        libc.close(file)
        time.sleep(0.02)
        libc.read(file := libc.open(b"work/out.dat", 0), text := ctypes.create_string_buffer(26), 25)
        libc.close(file)
        r = float(text.value) + float(Path("../shift").read_text())
    """,
}


def writer(body):
    lines = textwrap.indent(textwrap.dedent(body), "    ")
    head = "import ctypes, os, subprocess, time\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
    return f"{head}def f(x, y):{lines}\n    return {{'r': r, 'pid': os.getpid()}}"


@pytest.mark.parametrize("kind", WRITERS)
def test_a_function_that_writes_fixed_names_finds_its_data_and_uses_all_workers(kind):
    Path("shift").write_text(" 2")
    Path("project/work").mkdir(parents=True)
    os.chdir("project")
    for leftover in ("in.dat", "out.dat", "work/out.dat"):
        Path(leftover).write_text("7")
    body = f"""{WRITERS[kind]}
        Path(f"kept-{{x}}.txt").write_text("")
        print(x, file=open("calls.log", "a"))
    """
    result = scan(writer(body), "run.evaluations=40", workers=3)
    points = result.points()
    assert (points.r == points.x + 2).all()
    assert points.pid.nunique() == 3
    kept = {path.name for path in Path().glob("kept-*")}
    assert kept >= {f"kept-{x}.txt" for x in points.x} and len(kept) <= 41  # one may be from the trial of its outputs
    assert set(map(float, Path("calls.log").read_text().split())) >= set(points.x)


CLASHES = {
    "an absolute name": """
        (HERE / "card").write_text(repr(x))
        time.sleep(0.005)
        r = float((HERE / "card").read_text())
    """,
    "a program that writes an absolute name": """
        os.system(f"echo {x} > {HERE}/out.dat; sleep 0.005")
        r = float((HERE / "out.dat").read_text() or 9)
    """,
    "a rare program in its own folder": """
        line = f"echo {x} > in.dat; sleep 0.1; cat in.dat"
        r = float(subprocess.check_output(line, shell=True, cwd=HERE)) if y > 0.3 else x
    """,
    "a shell that changes its folder": """
        r = float(subprocess.check_output(f"cd {HERE} && echo {x} > in.dat; sleep 0.02; cat in.dat", shell=True))
    """,
    "relative and absolute names mixed": """
        Path("in.dat").write_text(repr(x))
        r = float(subprocess.check_output(["cat", "in.dat"], cwd=HERE))
    """,
}


@pytest.mark.parametrize("kind", CLASHES)
def test_workers_that_share_a_file_give_right_rows(kind):
    points = scan(writer(CLASHES[kind]), "run.evaluations=40", workers=3).points()
    assert (points.r == points.x).all()


def test_two_scans_may_use_one_file_name():
    manifest = write_scan(Path(), writer(CLASHES["an absolute name"].replace('HERE / "card"', 'Path("card")')))
    settings = ("--workers", 1, "--set", "run.evaluations=150", "--quiet")
    for process in [start("run", manifest, "--out", n, "--set", f"run.seed={n}", *settings) for n in (1, 2)]:
        assert process.communicate(timeout=300)[0] == ""
    for points in (table(Path("1")), table(Path("2"))):
        assert (points.r == points.x).all()


@pytest.mark.parametrize("workers", [1, 3])
def test_what_a_function_collects_in_files_is_never_lost(workers):
    model = """
        import json, os, sqlite3, time
        ANEW, MORE = open("anew.txt", "w"), open("more.txt", "a")
        def f(x, y):
            time.sleep(0.01)
            print(x, file=ANEW), print(x, file=MORE)
            os.system(f"echo {x} >> shell.txt")
            known = json.load(open("cache.txt")) if os.path.exists("cache.txt") else []
            json.dump([*known, x], open("cache.txt", "w"))
            with sqlite3.connect("results.db", timeout=60) as database:
                database.execute("create table if not exists points (x)")
                database.execute("insert into points values (?)", [x])
            return {"r": x}
    """
    points = scan(model, "run.evaluations=30", workers=workers).points()
    for name in ("anew", "more", "shell", "cache"):
        text = " ".join(path.read_text() for path in Path().glob(f"{name}.txt*"))
        assert set(map(float, re.findall(r"[-\d.e]+", text))) >= set(points.x), name
    assert {x for (x,) in sqlite3.connect("results.db").execute("select x from points")} >= set(points.x)


@pytest.mark.parametrize("share", [0.9, 0.5])
def test_the_output_of_the_point_before_is_never_stored(share):
    body = """
        os.system(f"test {int(y < SHARE)} = 1 && echo {x} > out.dat")
        r = float(Path("out.dat").read_text())
    """
    with pytest.raises(bsmscout.ScanError, match="earlier points"):
        scan(writer(body.replace("SHARE", str(share))), "run.evaluations=100", "run.seed=2")
    assert len(table(Path("out"))) == 0


def test_a_file_that_the_source_only_names_is_free_to_change():
    scan(RADIUS + "def plot(path='valid.csv'): pass")
    Path("valid.csv").touch()
    command("export", "out", "--out", "valid.csv")
    assert bsmscout.resume("out", set=["run.evaluations=700"], quiet=True).stored() == 700
