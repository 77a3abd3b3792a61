"""Functions of a script or a notebook, kept as source. The live function is the reference for each."""

import linecache
import runpy
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

import pandas as pd
import pytest

import bsmscout
from bsmscout.capture import keep_as_source
from harness import command, table

PRELUDE = """
import functools, math, dataclasses, enum, collections
import numpy as np
import scipy.integrate
from math import sqrt as root
"""
CELLS = {
    "globals as they are now": [
        "V = 1\ndef helper(x):\n    return V * x  # a comment\ndef f(x):\n    return helper(root(x)) + T['a'][1]",
        "V = 246.22; T = {'a': (1, np.float32(0.1)), 'b': {1j, math.inf}}",
    ],
    "defaults as they were": ["V = 2\ndef f(x, v=V, *, w=2 * V, u=-1):\n    return x * v + w * u + V", "V = 3"],
    "closures": [
        "def make(a):\n    def g(x):\n        return a * x\n    return g\np, q = make(2), make(3)",
        "f = lambda x: p(x) + 10 * q(x)",
    ],
    "two lambdas on a line": ["g, f = (lambda x: x + 1), (lambda x: x - 1)"],
    "lambdas that differ only by a key": [
        "T = {'u': 1, 'd': 2}\ng, f, h = lambda x: T['u'], lambda x: T['d'], lambda x: T['u']"
    ],
    "a lambda in a lambda": ["f = (lambda a: lambda x: a * x)(2)"],
    "a redefined helper": [
        "def g(x):\n    return 1\nold = g",
        "def g(x):\n    return 2\ndef f(x):\n    return g(x) + 10 * old(x)",
    ],
    "recursion and a registry": [
        "def g(n):\n    return 1 if n < 1 else n * R['g'](n - 1)\nR = {'g': g}\ndef f(x):\n    return g(4) * x"
    ],
    "arrays": [
        "A = np.random.default_rng(0).random((70, 70)).T; B = A[:2, :2] * 1j; E = np.zeros((0, 3))",
        "def f(x):\n    return (A @ A)[3, 5] + abs(B).sum() + E.shape[1]",
    ],
    "an interpolator and a submodule": [
        "from scipy.interpolate import CubicSpline, interp1d\nfrom scipy.special import kn\nt = np.linspace(0, 1, 9)",
        "a, b = CubicSpline(t, t**4), interp1d(t, t**2)",
        "def f(x):\n    return scipy.integrate.quad(a, 0, x)[0] + b(x) + kn(1, x)",
    ],
    "a DataFrame": [
        "import pandas as pd\nD = pd.DataFrame({'m': [1.5, 2.5], 'name': ['a', 'b']})",
        "def f(x):\n    return D.m[D.name == 'b'].item()",
    ],
    "decorators": [
        "def twice(g):\n    def wrapper(x):\n        return 2 * g(x)\n    return wrapper",
        "@functools.lru_cache\ndef a(x):\n    return x\n@twice\ndef b(x):\n    return x\nc = np.vectorize(b); c(1.0)",
        "d = functools.lru_cache(3)(b)\nf = functools.partial(lambda x, k: k * (a(x) + b(x) + c(x) + d(x)), k=2)",
    ],
    "classes": [
        "@dataclasses.dataclass(frozen=True)\nclass Inputs:\n    v: float = 1.0\nclass Order(enum.Enum):\n    NO = 4",
        "class Base:\n    k = 1\n    def g(self, x):\n        return self.k * x",
        "P = collections.namedtuple('P', 'a b')",
        "class Model(Base):\n    def g(self, x):\n        return super().g(x) * SM.v * O.value * p.b",
        "SM, O, p = Inputs(3.0), Order.NO, P(1, 7); Base.k = 5; f = Model().g",
    ],
}


@pytest.fixture(autouse=True)
def _patient_with_live_functions(monkeypatch):
    monkeypatch.setattr("bsmscout.engine.live_functions.LEAST_WAIT", 60)  # or a busy machine would skip the comparison


def notebook(*cells):
    """The namespace after these cells, whose source is remembered as IPython does it."""
    namespace = {"__name__": "__main__"}
    for cell in (PRELUDE, *cells):
        name = f"<cell {uuid.uuid4()}>"
        linecache.cache[name] = (len(cell), None, cell.splitlines(keepends=True), name)
        exec(compile(cell, name, "exec"), namespace)
    return namespace


@pytest.mark.parametrize("case", CELLS)
def test_the_kept_source_gives_what_the_live_function_gives(case):
    live = notebook(*CELLS[case])["f"]
    text = keep_as_source(live)
    file, _, name = text.rpartition(":")
    assert "__main__" not in Path(file).read_text()
    assert runpy.run_path(file)[name](0.3) == live(0.3)
    del text
    assert not Path(file).exists()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("import threading; lock = threading.Lock()\ndef f(x):\n    return lock", "'lock' cannot be kept"),
        ("big = np.zeros(10**7)\ndef f(x):\n    return big", "'big' cannot be kept .* from a file"),
        ("exec('def f(x): return 1')", "has not kept the source of f"),
    ],
)
def test_what_cannot_be_kept_is_named(cell, message):
    manifest = {"parameters": {"x": {"range": [0, 1]}}}
    manifest["calculators"] = {"model": {"use": "python", "function": notebook(cell)["f"]}}
    with pytest.raises(bsmscout.ManifestError, match=f"calculators.model.function: .*{message}"):
        bsmscout.check(manifest, quiet=True)


def test_a_function_whose_file_was_edited_since_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text("def f(x):\n    return x + 1\n")
    exec(compile((tmp_path / "mine.py").read_text(), tmp_path / "mine.py", "exec"), namespace := {"__name__": "mine"})
    (tmp_path / "mine.py").write_text("def f(x):\n    return x - 1\n")
    with pytest.raises(bsmscout.InputError, match="has changed since it defined f"):
        keep_as_source(namespace["f"])


def test_a_scan_from_a_script_resumes_without_the_script(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "constants.py").write_text("def vev():\n    return float(open(__file__[:-2] + 'txt').read())\n")
    (project / "constants.txt").write_text("246")
    (project / "scan.py").write_text(
        textwrap.dedent("""
        import bsmscout
        from constants import vev
        SCALE = 2

        def observables(x):
            return {"m": SCALE * vev() * x}  # the mass

        calculators = {"model": {"use": "python", "function": observables}}
        manifest = {"parameters": {"x": {"range": [0, 1]}}, "calculators": calculators, "sampler": {"use": "random"}}
        bsmscout.run(manifest, "out", set={"run.evaluations": 10})
        """)
    )
    subprocess.run([sys.executable, project / "scan.py"], cwd=tmp_path, check=True)
    assert {path.name for path in project.glob("*.py")} == {"constants.py", "scan.py"}
    (project / "scan.py").unlink()
    command("resume", tmp_path / "out", "--set", "run.evaluations=20")
    points = table(tmp_path / "out")
    pd.testing.assert_series_equal(points.m, 492 * points.x, check_names=False)
    assert len(points) == 20 and "# the mass" in next((tmp_path / "out/inputs").glob("observables*.py")).read_text()


def test_a_setting_on_the_users_own_module_is_kept(tmp_path):
    (tmp_path / "constants.py").write_text("mt = 1.0\nTABLE = {'a': 1}\n")
    (tmp_path / "loops.py").write_text("import constants\ndef k(): return constants.mt * constants.TABLE['a']\n")
    script = """
        import bsmscout, constants
        from loops import k
        constants.mt, constants.TABLE["a"] = 2.0, 3
        def f(x):
            return {"r": k() * x}
        manifest = {"parameters": {"x": {"range": [0, 1]}}, "calculators": {"model": {"use": "python", "function": f}}}
        assert bsmscout.evaluate(manifest, {"x": [0.5]}).r[0] == 3
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)


def test_a_setting_on_an_installed_package_is_noticed(tmp_path, monkeypatch):
    function = notebook("import fractions\ndef f(x):\n    return {'r': x * getattr(fractions, 'DIGITS', 1)}")["f"]
    manifest = {
        "parameters": {"x": {"range": [0, 1]}},
        "calculators": {"model": {"use": "python", "function": function}},
    }
    monkeypatch.setattr("fractions.DIGITS", 2, raising=False)
    with pytest.raises(bsmscout.ScanError, match=r"(?s)'model' depends on this session.*inside the function"):
        bsmscout.run(manifest, tmp_path / "out", set=["sampler.use=random"], quiet=True)
    with pytest.raises(bsmscout.InputError, match=r"(?s)cannot go on.*'model' depends on this session"):
        bsmscout.resume(tmp_path / "out", quiet=True)
    assert bsmscout.load(tmp_path / "out").stored() == 0


def test_it_is_also_noticed_if_the_first_points_are_unphysical(tmp_path, monkeypatch):
    cell = "import fractions\ndef f(x):\n    return {'r': getattr(fractions, 'DIGITS', 1), 'unphysical': x < 0.99}"
    calculators = {"model": {"use": "python", "function": notebook(cell)["f"]}}
    manifest = {"parameters": {"x": {"range": [0, 1]}}, "calculators": calculators, "sampler": {"use": "grid"}}
    monkeypatch.setattr("fractions.DIGITS", 2, raising=False)
    monkeypatch.setattr("bsmscout.engine.verification.FIRST_AFTER", 0)
    with pytest.raises(bsmscout.ScanError, match="'model' depends on this session"):
        bsmscout.run(manifest, tmp_path / "out", set={"run.evaluations": 100, "run.batch": 1}, workers=1, quiet=True)


def test_two_functions_that_share_a_global_of_the_notebook_give_no_wrong_row():
    cells = "S = [0.0]\ndef f(x):\n    S[0] = x\n    return {'a': x}\ndef g(a):\n    return {'b': S[0]}"
    calculators = {name: {"use": "python", "function": each} for name, each in notebook(cells).items() if name in "fg"}
    manifest = {"parameters": {"x": {"range": [0, 1]}}, "calculators": calculators}
    with pytest.raises(bsmscout.ScanError, match="'g' depends on this session"):
        bsmscout.evaluate(manifest, {"x": [0.3, 0.6]}, quiet=True)
