import tomllib

import numpy as np
import pytest

import bsmscout
from bsmscout.manifest.reading import read_source
from bsmscout.registry import Registry
from harness import DISC, write_scan


def mistakes(manifest, *settings):
    with pytest.raises(bsmscout.ManifestError) as caught:
        bsmscout.check(manifest, set=settings, quiet=True)
    return {mistake.key: mistake for mistake in caught.value.mistakes}


def plain(**tables):
    base = {"parameters": {"x": {"range": [0, 1]}}, "sampler": {"use": "random"}, "run": {"evaluations": 300}}
    return {name: base.get(name, {}) | tables.get(name, {}) for name in base | tables}


def test_all_mistakes_are_told_at_once_each_against_its_file(tmp_path):
    write_scan(tmp_path, manifest=DISC.replace("seed = 1", "sead = 1"))
    (tmp_path / "mine.toml").write_text("""
        extends = "scan.toml"
        [parameters]
        a = { range = [2, 1] }
        b = { range = [-1, 1], map = "log" }
        c = { range = [0, 1], mapp = "log" }
        d = { range = [0, 1], map = "linaer" }
        [calculators.model]
        vectorised = true
        [derived]
        s = "sqr(x)"
        [constraint]
        x = { max = 1 }
        [constraints]
        rr = { max = 1 }
        m = { use = "measurement", on = "r", value = 1, error = { plus = 1, minsu = 2 } }
        [report]
        planes = [["x", "Y"]]
    """)
    found = mistakes(tmp_path / "mine.toml", "loss.transfrom=none")
    expected = {
        "parameters.a.range": "reversed",
        "parameters.b.range": "zero",
        "parameters.c.mapp": "'map'",
        "parameters.d.map": "'linear'",
        "calculators.model.vectorised": "'vectorized'",
        "derived.s": "'sqrt'",
        "constraint": "'constraints'",
        "constraints.rr": "'r'",
        "constraints.m.error.minsu": "'minus'",
        "report.planes[0][1]": "'y'",
        "run.sead": "'seed'",
        "loss.transfrom": "'transform'",
    }
    for key, words in expected.items():
        assert words in str(found[key])
    assert found.keys() - expected.keys() <= {"constraints.m.error.minus"}
    assert found["run.sead"].file.endswith("scan.toml")
    assert found["derived.s"].file.endswith("mine.toml")
    assert found["loss.transfrom"].file == "--set"


@pytest.mark.parametrize(
    ("tables", "key", "words"),
    [
        ({"derived": {"a": "b", "b": "a + x"}}, "derived.a", "cycle"),
        ({"parameters": {"y": {"range": [0, "y"]}}}, "parameters.y", "cycle"),
        ({"parameters": {"y": {"range": [0, "z"]}}}, "parameters.y.range", "no column 'z'"),
        ({"parameters": {"k": 2, "y": {"range": ["k", 1]}}}, "parameters.y.range", "reversed"),
        ({"parameters": {"y": [0, 1]}}, "parameters.y", "range = "),
        ({"parameters": {"y": {"range": [0, float("inf")]}}}, "parameters.y.range", "finite"),
        ({"parameters": {"y": {"range": [-1, 1], "map": "signed"}}}, "parameters.y.range", "size"),
        ({"axes": {"x": {"label": "$\tan\beta$"}}}, "axes.x.label", "single quotes"),
        ({"parameters": {"loss": 1}}, "parameters.loss", "reserved"),
        ({"parameters": {"m-1": 1}}, "parameters.m-1", "cannot name"),
        ({"derived": {"x": "1"}}, "derived.x", "parameter too"),
        ({"constraints": {"x": {"min": 2, "max": 1}}}, "constraints.x", ""),
        ({"constraints": {"x": {}}}, "constraints.x", ""),
        ({"constraints": {"x": {"max": float("nan")}}}, "constraints.x.max", "nan"),
        ({"constraints": {"x-2": {"max": 1}}}, "constraints.x-2", "column's name"),
        ({"constraints": {"c": {"on": [], "max": 1}}}, "constraints.c.on", "a column"),
        ({"seeds": {"from": "a\0"}}, "seeds.from", "cannot be a path"),
        ({"constraints": {"x": 3}}, "constraints.x", "table"),
        ({"constraints": {"y": False}}, "constraints.y", "none of this name"),
        ({"constraints": {"c": {"on": ["x", "x"], "max": 1}}}, "constraints.c.on", "1 column"),
        ({"derived": {"pass_x": 1}, "constraints": {"x": {"max": 1, "enforce": False}}}, "constraints.x", "also"),
        ({"sampler": {"use": "cmas"}}, "sampler.use", "'cmaes'"),
        ({"sampler": {"sigma": 1}}, "sampler.sigma", "unknown key"),
        ({"loss": {"scale": "minmax"}}, "loss.scale", "cannot use"),
        ({"novelty": {"n": {"focus": ["x"]}}}, "novelty", "cannot use"),
        ({"sampler": {"use": "cmaes"}, "novelty": {"n": {"focus": ["X"]}}}, "novelty.n.focus", "'x'"),
        ({"axes": {"z": {"map": "log"}}}, "axes.z", "no column"),
        ({"axes": {"x": {"map": "log"}}}, "axes.x", "zero"),
        ({"run": {"keep": "vaild"}}, "run.keep", "'valid'"),
        ({"run": {"runs": 400}}, "run.evaluations", "400 runs"),
        ({"run": {"time_limit": "soon"}}, "run.time_limit", "11h30m"),
    ],
)
def test_refusals(tables, key, words):
    found = mistakes(plain(**tables))
    assert any(name.startswith(key) and words in str(mistake) for name, mistake in found.items()), found


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[parameters]\rx = 1\r", "carriage return"),
        ("[parameters]\r\nx\N{NO-BREAK SPACE}= 1\r\n", "non-breaking"),
        ("```toml\n[parameters]\n```\n", "Markdown"),
        ("[derived]\r\ny = \u201cx\u201d\r\n", "straight quotes"),
        ('[axes]\nx = { label = "$\\mu$" }', "backslashes"),
        ("[axes]\nx = { range = [.1, 1], label = '$\\mu$' }", "written as 0.5"),
    ],
)
def test_pasted_text_is_explained(tmp_path, text, words):
    (tmp_path / "scan.toml").write_bytes(text.encode())
    (mistake,) = mistakes(tmp_path / "scan.toml").values()
    assert words in str(mistake)


def test_calculators_cannot_clash_or_form_a_cycle(tmp_path):
    model = "def f(x, b): return {'a': b}\ndef g(a): return {'b': a, 'y': a}"
    manifest = write_scan(tmp_path, model, DISC + '[calculators.other]\nuse = "python"\nfunction = "model.py:g"')
    text = " ".join(map(str, mistakes(manifest, "constraints.r=false").values()))
    assert "cycle" in text
    assert "'y' also comes from parameters.y" in text


def test_a_parameter_cannot_depend_on_a_calculator(tmp_path):
    assert "cannot depend" in str(mistakes(write_scan(tmp_path), "parameters.z=2*r")["parameters.z"])


def test_a_misspelt_override_is_refused():
    manifest = plain(parameters={"tanb": 3}, derived={"y": "x * tanb"})
    assert "Did you mean 'tanb'" in str(mistakes(manifest, "parameters.tanB=5")["parameters.tanB"])


def test_merging(tmp_path):
    (tmp_path / "base.toml").write_text("""
        parameters.x = { range = [1, 2], map = "log", unit = "GeV" }
        parameters.y = { range = [1, 2], map = "log" }
        constraints = { a = { on = "x", min = 1 }, b = { on = "x", max = 2 }, c = { on = "y", min = 1 } }
        sampler = { use = "nsga2", population = 10 }
    """)
    (tmp_path / "top.toml").write_text("""
        extends = "base.toml"
        parameters.x = { range = [3, 4] }
        constraints = { a = { max = 5 }, b = false, c = { use = "measurement", value = 1 } }
    """)
    settings = ["sampler.step=0.5", "sampler.use=cmaes", "parameters.y.range=[5, 6]", "run.time_limit=11h30m"]
    assert read_source(tmp_path / "top.toml", settings, Registry()).data == {
        "parameters": {"x": {"range": [3, 4]}, "y": {"range": [5, 6], "map": "log"}},
        "constraints": {"a": {"on": "x", "min": 1, "max": 5}, "c": {"use": "measurement", "on": "y", "value": 1}},
        "sampler": {"use": "cmaes", "step": 0.5},
        "run": {"time_limit": "11h30m"},
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'extends = "m.toml"', "cycle"),
        (b'extends = "3hdm/modle"', "'3hdm/model'"),
        (b"[run]\nkeep = valid", "line 2"),
        ("# r\xe9sum\xe9".encode("latin-1"), "UTF-8"),
        (b"#" * 2_000_000, "at most"),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "nest"),
        (b"a" + b".a" * 500 + b" = 1", "nest"),
    ],
    ids=range(7),
)
def test_unreadable_files(tmp_path, content, words):
    (tmp_path / "m.toml").write_bytes(content)
    with pytest.raises(bsmscout.InputError, match=words):
        bsmscout.check(tmp_path / "m.toml")


def test_extends_has_a_limit(tmp_path):
    for number in range(40):
        (tmp_path / f"{number}.toml").write_text(f'extends = "{number + 1}.toml"')
    with pytest.raises(bsmscout.InputError, match="32 manifests"):
        bsmscout.check(tmp_path / "0.toml")


@pytest.mark.parametrize(
    ("derived", "words"),
    [
        ({f"d{i}": "x" for i in range(5001)}, "5,000 at most"),
        ({f"d{i}": "x" + " " * 19_000 for i in range(60)}, "bytes"),
    ],
)
def test_a_manifest_too_large_to_open_again_is_refused_before_the_scan(tmp_path, derived, words):
    with pytest.raises(bsmscout.InputError, match=words):
        bsmscout.run(plain(derived=derived), tmp_path, quiet=True)
    assert not (tmp_path / "points").exists()


def test_a_windows_file_reads_the_same(tmp_path):
    (tmp_path / "m.toml").write_bytes(DISC.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_source(tmp_path / "m.toml", (), Registry()).data == tomllib.loads(DISC)


def test_dependent_bounds_ties_and_derived_columns(tmp_path):
    parameters = {"y": {"range": ["-6*half", "x - 2"]}, "x": {"range": [0, 1]}, "lambda": "2*y", "sign": -1}
    result = bsmscout.run(plain(parameters=parameters, derived={"half": "x/2"}), tmp_path, quiet=True)
    points = result.points()
    assert list(points.columns[6:]) == ["x", "y", "lambda", "sign", "half"]
    assert (points.status == np.where(points.x < 0.5, "unphysical", "valid")).all()
    assert set(points.reason) == {"", "the range of y is empty"}
    valid = points[points.status == "valid"]
    assert valid.y.between(-3 * valid.x, valid.x - 2).all()
    assert (valid["lambda"] == 2 * valid.y).all()
    assert (points.sign == -1).all()
    unit = np.concatenate([block["y"] for block in result.coordinates(["y"])])
    assert unit == pytest.approx((valid.y + 3 * valid.x) / (4 * valid.x - 2))
