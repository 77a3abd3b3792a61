"""Whole numbers, choices, phases, arrays, nuisance parameters and constants, in manifests with no calculator."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bsmscout
from bsmscout.manifest.reading import read_source
from bsmscout.manifest.space import read_space
from bsmscout.plugin import Variable, as_floats, as_texts, encode_text
from bsmscout.registry import Registry
from harness import table, write_scan

PARAMETERS = {
    "n": {"range": [1, "N"], "integer": True},
    "ordering": {"choices": ["NO", "IO"]},
    "sign": {"choices": [1, -1]},
    "delta": {"range": [0, "2*pi"], "periodic": True},
    "Y": {"range": [1e-4, 1.5], "map": "log", "shape": [2, 3], "complex": True, "label": "$Y$"},
    "Y_1_1_arg": 0,
    "Y_2_1_abs": "Y_1_2_abs",
    "mt": {"normal": [172.5, 0.7]},
    "scheme": {"value": "MSbar"},
    "C": {"value": [[1, 2], [3, 4]]},
    "N": 4,
}
KINDS = {
    "parameters": PARAMETERS,
    "derived": {"inverted": 'ordering == "IO"', "all": "(scheme != 'DRbar') * C_2_1 + 0 * (n + sign + delta + mt)"},
    "constraints": {"Y_2_3_abs": {"max": 1}},
    "sampler": {"use": "random"},
    "run": {"evaluations": 4000, "seed": 1},
}


def space(manifest):
    registry = Registry()
    return read_space(read_source(manifest, (), registry), registry)


def refusal(**tables):
    manifest = {"sampler": {"use": "random"}, **tables}
    manifest["parameters"] = {"x": {"range": [0, 1]}, "o": {"choices": ["NO", "IO"]}} | tables.get("parameters", {})
    with pytest.raises(bsmscout.ManifestError) as caught:
        bsmscout.check(manifest, quiet=True)
    (mistake,) = caught.value.mistakes
    return str(mistake)


def test_each_kind_is_drawn_with_its_own_measure():
    box = space(KINDS).box
    columns = {}
    assert not list(box.fill(columns, np.random.default_rng(0).random((20_000, len(box.names)))))
    assert stats.chisquare(np.unique(columns["n"], return_counts=True)[1]).pvalue > 1e-3
    assert set(columns["n"]) == {1, 2, 3, 4} and set(columns["sign"]) == {1, -1}
    assert np.array_equal(as_texts(columns["ordering"]) == "IO", columns["inverted"])
    assert columns["inverted"].mean() == pytest.approx(0.5, abs=0.02)
    assert stats.kstest(columns["mt"], stats.norm(172.5, 0.7).cdf).pvalue > 1e-3
    assert stats.kstest(columns["Y_2_3_abs"], stats.loguniform(1e-4, 1.5).cdf).pvalue > 1e-3
    assert stats.kstest(columns["Y_2_3_arg"], stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3
    assert columns["Y_1_1_arg"] == 0 and np.array_equal(columns["Y_2_1_abs"], columns["Y_1_2_abs"])
    assert (columns["all"] == 3).all()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.sampled_from([0.0, 1.0]) | st.floats(0, 1))
def test_any_point_of_the_cube_gives_allowed_values_that_lead_back_to_it(u):
    read = space(KINDS)
    columns, again = {}, {}
    list(read.box.fill(columns, np.full((1, len(read.box.names)), u)))
    assert columns["n"] == min(1 + int(4 * u), 4) and 169 <= columns["mt"] <= 176
    assert read.axes()["ordering"].show(columns["ordering"][0]) == ("IO" if u >= 0.5 else "NO")
    list(read.box.fill(again, read.box.to_unit(columns).T.clip(0, 1)))
    for name in read.box.names:
        assert again[name] == pytest.approx(columns[name], rel=1e-9, abs=1e-12), name


def test_samplers_are_told_which_dimensions_are_discrete_and_periodic(tmp_path):
    from bsmscout.plugin import RunSampler, hookimpl

    seen = []

    class Spy(RunSampler):
        def ask(self):
            seen.append(self.context)
            return np.zeros((0, self.context.dimension))

        tell = restore = print
        state = dict

    class Plugin:
        @hookimpl
        def bsmscout_samplers(self):
            return {"spy": Spy}

    bsmscout.run(KINDS, tmp_path / "out", set={"sampler.use": "spy"}, plugins=[Plugin()], quiet=True)
    context, names = seen[0], seen[0].parameters
    assert {names[dimension]: k for dimension, k in context.steps.items()} == {"n": 4, "ordering": 2, "sign": 2}
    assert {names[dimension] for dimension in context.unordered} == {"ordering", "sign"}
    assert {names[dimension] for dimension in context.periodic} == {"delta"} | {n for n in names if "_arg" in n}
    assert "Y_1_1_arg" not in names and context.axes["Y_1_2_abs"].label == "$|{Y}_{12}|$"


def test_a_nuisance_parameter_in_a_fit_is_flat_because_its_term_is_in_the_likelihood(tmp_path):
    fit = {"likelihood": {"delta": {"value": 1, "error": 1}}}
    bsmscout.run(KINDS | fit, tmp_path / "out", quiet=True)
    points = table(tmp_path / "out")
    assert stats.kstest(points.mt, stats.uniform(169, 7).cdf).pvalue > 1e-3
    assert np.allclose(points.chi2_mt, ((points.mt - 172.5) / 0.7) ** 2)


def test_a_choice_is_fixed_by_naming_it():
    registry = Registry()
    read = read_space(read_source(KINDS, ["parameters.ordering=IO"], registry), registry)
    columns = {}
    list(read.box.fill(columns, np.zeros((1, len(read.box.names)))))
    assert "ordering" not in read.box.names and columns["inverted"] == 1


def test_seeds_name_choices_in_any_case_and_phases_in_any_period(tmp_path):
    manifest = {
        "parameters": {name: PARAMETERS[name] for name in ("n", "N", "ordering", "delta")},
        "constraints": {"all": {"on": 'n + delta + (ordering == "IO")', "max": 5}},
        "sampler": {"use": "cmaes"},
        "seeds": {"from": tmp_path / "seeds.csv"},
        "run": {"evaluations": 20},
    }
    (tmp_path / "seeds.csv").write_text("n,ordering,delta\n2, io,-1\n4,NO,1\n2.5,NO,1\n2,degenerate,1\n")
    bsmscout.run(manifest, tmp_path / "out", quiet=True)
    seeds = pd.read_parquet(tmp_path / "out/inputs/seeds.parquet")
    assert list(seeds.n) == [2, 4]
    assert list(as_floats(seeds.ordering)) == [encode_text("IO"), encode_text("NO")]


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ({"choices": []}, "p.choices: there is nothing to choose from"),
        ({"choices": ["a", "b", "a"]}, "'a' is listed twice"),
        ({"choices": [1, "pi"]}, "mixes numbers with the text 'pi'"),
        ({"choices": [[1, 2], [3, 4]]}, "expected a finite number or text"),
        ({"choices": [1, 2], "range": [1, 2]}, "cannot stand beside `range`"),
        ({"range": [1, 2], "periodic": True, "map": "log"}, "p.map: the range is periodic"),
        ({"range": [1, 2], "periodic": True, "integer": True}, "both integer and periodic"),
        ({"range": [0.5, 3], "integer": True}, "must be whole numbers"),
        ({"range": [0, 1e300], "integer": True}, "1,000,000,000 values at most"),
        ({"range": [0, "10*x"], "integer": True}, "cannot depend on a free parameter"),
        ({"range": [-1, 1], "complex": True}, "gives the size"),
        ({"range": [0, 1], "shape": [3, 0]}, "p.shape: expected whole numbers above zero"),
        ({"range": [0, 1], "shape": [10**9, 10**9]}, "5,000 entries at most"),
        ({"normal": [1, 0]}, "standard deviation above zero"),
        ({"normal": [1, 1], "map": "log"}, "cannot stand beside `normal`"),
        ({"value": [[1, 2], [3]]}, "rows of an array must have one length"),
        ({"integer": True}, "p.range: this key is required"),
        ("MSbar", 'For text, write { value = "MSbar" }'),
    ],
)
def test_a_bad_parameter_is_one_mistake(parameter, message):
    assert message in refusal(parameters={"p": parameter})


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"derived": {"d": 'o == "I0"'}}, 'derived.d: "I0" is not a choice of o'),
        ({"derived": {"d": "o < 0.5"}}, 'o is text, but a number is needed. Compare it, as in o == "NO"'),
        ({"derived": {"d": "o == 1"}}, "compares the text o with a number"),
        ({"derived": {"d": 'x == "NO"'}}, 'compares the text "NO" with a number'),
        ({"constraints": {"o": {"max": 1}}}, "constraints.o: o is text"),
        ({"likelihood": {"o": {"value": 1, "error": 1}}}, "likelihood.o: o is text"),
        ({"axes": {"o": {"map": "log"}}}, "Give only `label` and `unit`"),
        ({"parameters": {"M": {"range": [0, 1], "shape": 3}}, "derived": {"d": "2*M"}}, "Name one, such as M_1"),
        ({"parameters": {"M": {"range": [0, 1], "shape": 3}, "M_4": 0}}, "Its columns are M_1 to M_3"),
        ({"parameters": {"M": PARAMETERS["Y"], "M_1_1": 0}}, "Its columns are M_1_1_abs to M_2_3_arg"),
        ({"parameters": {"M": {"range": [0, 1], "shape": 3}, "M_1": {"value": "a"}}}, "must be one real value"),
        ({"parameters": {"s": {"value": "a"}}, "report": {"planes": [["x", "s"]]}}, "s is text. Make a number"),
        ({"parameters": {name: {"range": [0, 1], "shape": 5000} for name in "ab"}}, "10,000 columns at most"),
    ],
)
def test_a_column_that_is_used_against_its_kind_is_one_mistake(tables, message):
    assert message in refusal(**tables)


@pytest.mark.parametrize("shape", [(), (3,), (2, 3)])
def test_a_complex_array_comes_back_from_its_columns(shape):
    variable, rng = Variable("U", "complex", shape), np.random.default_rng(0)
    values = rng.normal(size=(5, *shape)) + 1j * rng.normal(size=(5, *shape))
    columns = dict(zip(variable.columns, variable.split(values), strict=True))
    assert np.allclose(variable.gather(columns), values)
    if len(shape) == 2:
        assert np.array_equal(columns["U_2_1_arg"], np.angle(values[:, 1, 0]))


def test_the_test_for_noise_gives_a_choice_or_a_constant_no_other_value(tmp_path):
    """Were `g` changed by rounding, the state that this function keeps would pass for noise."""
    model = """
        import random
        CALLS = []
        def f(x, y, g, c):
            CALLS.append(x)
            return {"r": len(CALLS) if g in (0.5, 1.5) and c == 0.1 else random.random() * 1e6}
    """
    settings = ["parameters.g={choices=[0.5, 1.5]}", "parameters.c=0.1"]
    with pytest.raises(bsmscout.ScanError, match="does not repeat"):
        bsmscout.run(write_scan(tmp_path, model), tmp_path / "out", set=settings, workers=1, quiet=True)
