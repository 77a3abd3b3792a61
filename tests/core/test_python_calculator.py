import signal

import numpy as np
import pandas as pd
import pytest

import bsmscout
from harness import DISC, alive, command, start, table, wait_for, write_scan


def scan(folder, model, *settings, **options):
    return bsmscout.run(write_scan(folder, model), folder / "out", set=settings, quiet=True, **options)


MISBEHAVIOURS = {
    "raise": ("1 / 0", "ZeroDivisionError"),
    "nan": ("r = r * np.nan", "r is NaN"),
    "shape": ("r = np.zeros((2, 3))", "wrong shape"),
    "complex": ("r = r * 1j", "complex"),
    "text": ("r = 'oops'", "not a number"),
    "exit": ("sys.exit(0)", "SystemExit"),
    "hard exit": ("os._exit(3)", "exit status 3"),
    "segfault": ("ctypes.string_at(0)", "Segmentation fault"),
    "killed": ("os.kill(os.getpid(), 9)", "Killed"),
    "hang": ("time.sleep(1000)", "timeout"),
}


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("kind", MISBEHAVIOURS)
def test_a_bad_point_costs_that_point_only(tmp_path, kind, vectorized):
    line, reason = MISBEHAVIOURS[kind]
    if kind == "nan" and vectorized:
        line = "r = np.where(x > 0.8, np.nan, r)"
    model = f"""
        import ctypes, os, sys, time
        import numpy as np
        def f(x, y):
            r = np.hypot(x, y)
            if np.any(x > 0.8):
                {line}
            return {{"r": r, "other": y}}
    """
    timeout = ["calculators.model.timeout=0.5"] if kind == "hang" else []
    size = "run.evaluations=8" if timeout else "run.evaluations=40"
    result = scan(
        tmp_path, model, size, "run.seed=3", f"calculators.model.vectorized={str(vectorized).lower()}", *timeout
    )
    points = result.points()
    bad = points.x > 0.8
    assert bad.any()
    assert ((points.status == "failed") == bad).all()
    assert points.reason[bad].str.contains(reason).all()
    assert points.r[bad].isna().all()
    assert kind == "nan" or points.other[bad].isna().all()
    assert (points.r == np.hypot(points.x, points.y))[~bad].all()
    kept = list((result.folder / "failures").glob("*/*/point.json"))
    assert len(kept) == min(3, bad.sum())
    if kind == "raise":
        assert 'model.py", line 7' in kept[0].with_name("traceback.txt").read_text()


@pytest.mark.parametrize(
    ("body", "vectorized"),
    [
        ("if x < 0: raise Unphysical('tachyon')\n    return {'r': y}", "false"),
        ("return {'r': y, 'unphysical': x < 0}", "false"),
        ("return {'r': y, 'unphysical': x < 0}", "true"),
    ],
)
def test_declaring_a_point_unphysical(tmp_path, body, vectorized):
    model = f"from bsmscout import Unphysical\ndef f(x, y):\n    {body}"
    points = scan(tmp_path, model, f"calculators.model.vectorized={vectorized}").points()
    assert ((points.status == "unphysical") == (points.x < 0)).all()
    assert "unphysical" not in points


def test_arguments(tmp_path):
    model = """
        def f(lambda_, unknown=7.0, y=100.0, **others):
            return dict(r=lambda_ + unknown + y, x_again=others["x"])
    """
    points = scan(tmp_path, model, "parameters.lambda=2*x").points()
    assert (points.r == 2 * points.x + 7 + points.y).all()
    assert (points.x_again == points.x).all()


@pytest.mark.parametrize(
    "line", ["out['rare'] = 1", "out.update(rare=1)", "out |= {'rare': 1}", "return {**out, 'rare': 1}"]
)
def test_an_output_on_a_branch_that_no_trial_reaches_is_stored(tmp_path, line):
    model = f"""
        from bsmscout import Unphysical
        def f(x, y):
            if x < 0.5:
                raise Unphysical
            out = dict.fromkeys(["r"], x)
            if y > 0.998:
                {line}
            return out
    """
    points = scan(tmp_path, model, "run.evaluations=10000").points()
    assert points.rare.notna().any()
    assert (points.rare.notna() == ((points.x >= 0.5) & (points.y > 0.998))).all()


def test_an_output_that_could_not_be_foreseen_is_named_and_changes_no_status(tmp_path, capsys):
    model = "def f(x, y):\n    return dict.fromkeys(['r', 'rare'][: 1 + (y > 0.998)], x)"
    points = scan(tmp_path, model, "run.evaluations=10000").points()
    assert ((points.status == "valid") == (points.x <= 0.5)).all()
    assert capsys.readouterr().err.count("new output 'rare'") == 1


def test_one_number_for_a_whole_call_must_be_a_constant(tmp_path):
    model = "def f(x, y):\n    return {'r': abs(x).max() + 0 * y.sum(), 'mh': 125}"
    points = scan(tmp_path, model, "calculators.model.vectorized=true", "run.evaluations=50").points()
    assert (points.r == abs(points.x)).all()
    assert (points.mh == 125).all()


def test_printing_reseeding_and_editing_inputs_disturb_nothing(tmp_path):
    noisy = """
        import numpy as np, os
        def f(x, y):
            print("chatter"); os.write(2, b"noise"); np.random.seed(0)
            r = np.hypot(x, y)
            x *= 0
            return {"r": r}
    """
    quiet = "import numpy as np\ndef f(x, y): return {'r': np.hypot(x, y)}"
    output = command(
        "run", write_scan(tmp_path, noisy), "--out", tmp_path / "a", "--set", "calculators.model.vectorized=true"
    )
    assert "chatter" not in output
    assert "noise" not in output
    assert "chatter" in (tmp_path / "a" / "scan.log").read_text()
    pd.testing.assert_frame_equal(table(tmp_path / "a"), scan(tmp_path / "b", quiet).points())


@pytest.mark.parametrize("tail", ["return {'r': x}", "return dict.fromkeys('r', x)"])
def test_a_scan_whose_first_points_all_fail_stops_and_shows_why(tmp_path, tail):
    manifest = write_scan(tmp_path, f"def f(x, y):\n    x = undefined_name\n    {tail}")
    output = command("run", manifest, "--out", tmp_path / "out", "--set", "run.evaluations=60000", status=1)
    assert "NameError" in output
    assert "line 2" in output
    assert not (tmp_path / "out").exists() or len(table(tmp_path / "out")) <= 256


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("def g(x): pass", "no function 'f'"),
        ("import missing_module", "line 1: ModuleNotFoundError"),
        ("def f(x:\n", "SyntaxError"),
        ("import os; os.abort()", "while it was loading"),
        ("def f(x, Y): return {'r': 1}", "Did you mean 'y'"),
    ],
)
def test_a_function_that_cannot_run_is_refused(tmp_path, model, words):
    with pytest.raises(bsmscout.ManifestError, match=words):
        scan(tmp_path, model)
    assert not (tmp_path / "out").exists()


def test_the_folder_alone_repeats_the_scan(tmp_path):
    source = tmp_path / "source"
    model = """
        from pathlib import Path
        def f(x, y):
            from tools.norms import norm
            return {"r": norm(x, y) * float((Path(__file__).parent / "data" / "k.txt").read_text())}
    """
    manifest = write_scan(source, model, DISC.replace("seed = 1", ""))
    for name, text in {
        "tools/norms.py": "from deep import norm",
        "deep.py": "from math import hypot as norm",
        "data/k.txt": "2",
    }.items():
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(text)
    settings = {"calculators.model.files": [source / "data" / "k.txt"]}
    first = bsmscout.run(manifest, tmp_path / "first", set=settings, quiet=True).points()
    source.rename(tmp_path / "gone")
    again = bsmscout.run(tmp_path / "first" / "manifest.toml", tmp_path / "again", quiet=True).points()
    assert list(first.r) == pytest.approx(2 * np.hypot(first.x, first.y))
    pd.testing.assert_frame_equal(first, again)


def test_editing_the_function_during_a_scan_changes_nothing(tmp_path):
    model = """
        import os, pathlib
        def f(x, y):
            pathlib.Path(__file__).write_text("def f(x, y): return {'r': -1.0}")
            if x > 0.8:
                os._exit(1)
            return {"r": x}
    """
    points = scan(tmp_path, model, "run.evaluations=60").points()
    assert (points.status == "failed").any()
    assert (points.r == points.x)[points.status != "failed"].all()


def test_numbas_cache_does_not_mix_the_function_with_its_edited_form(tmp_path):
    model = """
        import numba, os, pathlib
        @numba.njit(cache=True)
        def g(x):
            return 2.5 * x
        def f(x, y):
            file = pathlib.Path(__file__)
            if str(5 / 2) in file.read_text():  # as if the user edited it, and the scan then needed a new worker
                file.write_text(file.read_text().replace(str(5 / 2), "3.0"))
                os._exit(1)
            return {"r": g(x)}
    """
    first = scan(tmp_path, model, "run.evaluations=20", "calculators.model.outputs={r={}}").points()[1:]
    second = bsmscout.run(tmp_path / "scan.toml", tmp_path / "second", quiet=True).points()
    assert (first.r == 2.5 * first.x).all()
    assert (second.r == 3 * second.x).all()


def test_workers_are_separate_processes(tmp_path):
    model = "import os, time\ndef f(x, y):\n    time.sleep(0.01)\n    return {'r': os.getpid()}"
    pids = set(scan(tmp_path, model, "run.evaluations=60", workers=3).points().r)
    assert len(pids) == 3
    assert not any(alive(int(pid)) for pid in pids)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_no_process_outlives_a_scan(tmp_path, number):
    pids = tmp_path / "pids"
    model = f"""
        import os, subprocess
        def f(x, y):
            child = subprocess.Popen(["sleep", "1000"], start_new_session=True)
            orphan = subprocess.check_output(["sh", "-c", "sleep 1000 >/dev/null & echo $!"], start_new_session=True)
            with open({str(pids)!r}, "a") as file:
                print(os.getpid(), os.getppid(), child.pid, int(orphan), file=file)
            sum(range(10**15))  # holds the GIL
            return {{"r": x}}
    """
    process = start("run", write_scan(tmp_path, model), "--out", tmp_path / "out", "--workers", 2)
    wait_for(lambda: pids.exists() and len(pids.read_text().split()) == 8)
    process.send_signal(number)
    process.communicate(timeout=60)
    wait_for(lambda: not any(alive(int(pid)) for pid in pids.read_text().split()), seconds=20)


@pytest.mark.parametrize("workers", [1, 3])
def test_vectorized_calls_are_cut_into_the_same_blocks_whatever_the_timing(tmp_path, workers):
    model = "def f(x, y):\n    return {'r': 0 * x + x[0], 'unphysical': y > 0}"
    settings = ("calculators.model.vectorized=true", "calculators.model.block=16", "calculators.model.verify=false")
    points = scan(tmp_path, model, *settings, workers=workers).points()
    assert (points.r == points.groupby(points.point // 16).x.transform("first")).all()
    assert ((points.status == "unphysical") == (points.y > 0)).all()


def test_an_array_that_the_function_reuses_is_read_at_once(tmp_path):
    model = "import numpy as np\nout = np.zeros(())\ndef f(x, y):\n    out[...] = x\n    return {'r': out}"
    points = scan(tmp_path, model).points()
    assert (points.r == points.x).all()


def test_the_unphysical_flag_works_when_it_is_listed_and_when_it_is_one_value_for_a_call(tmp_path):
    model = "import numpy as np\ndef f(x, y):\n    return {'r': np.any(y < 0.9), 'unphysical': np.any(x > 0.9)}"
    for vectorized in ("true", "false"):
        settings = (f"calculators.model.vectorized={vectorized}", 'calculators.model.outputs=["r", "unphysical"]')
        points = scan(tmp_path / vectorized, model, *settings).points()
        assert ((points.status == "unphysical") == (points.x > 0.9)).all()
        assert (points.r == (points.y < 0.9))[points.x <= 0.9].all()


def test_a_key_that_is_a_number_can_be_named(tmp_path):
    model = "def f(x, y):\n    return {'r': x, 25: y}"
    with pytest.raises(bsmscout.ManifestError, match='x25 = "25"'):
        scan(tmp_path, model)
    points = scan(tmp_path, model, 'calculators.model.outputs={x25="25"}').points()
    assert (points.x25 == points.y).all()


def test_an_output_can_be_renamed_or_described_where_only_a_trial_shows_the_others(tmp_path):
    model = "def f(x, y):\n    result = {'r': x, 'm(ee)': y, 'U': [x, y]}\n    return result"
    points = scan(tmp_path, model, 'calculators.model.outputs={m_ee="m(ee)", U={shape=[2]}}').points()
    assert (points[["r", "m_ee", "U_1", "U_2"]].to_numpy() == points[["x", "y", "x", "y"]].to_numpy()).all()
