"""The calculator and the term `flavio`: on made-up answers everywhere, and on flavio where it is installed."""

import importlib.util
import sys

import numpy as np
import pytest

import bsmscout
from bsmscout import testing
from bsmscout.plugin import CalculatorContext, Expression, InputError, OptionError, Term
from bsmscout_plugins.calculators import flavio as plugin
from bsmscout_plugins.calculators.flavio.gaussian import remembered
from bsmscout_plugins.calculators.flavio.term import FlavioTerm, FlavioTermOptions

real = pytest.mark.skipif(not importlib.util.find_spec("flavio"), reason="needs flavio")
LOW, HIGH, WIDE = ("<P>", 1, 4), ("<P>", 4, 6), ("<P>", 1, 6)
OPTIONS = {
    "coefficients": {"C9": "2 * x"},
    "scale": 4.8,
    "observables": {"rate": "BR", "low": list(LOW)},
    "measurements": ["rate 2020", "angles"],
}
MEAN, EXPERIMENT, THEORY = np.array([3e-9, 0.5]), np.diag([1e-19, 0.01]), np.array([[1e-19, 2e-11], [2e-11, 0.01]])
LEPTONIC = {
    "coefficients": {"C10_bsmumu": "x"},
    "scale": 4.8,
    "observables": {"Bs": "BR(Bs->mumu)", "Bd": "BR(B0->mumu)"},
    "measurements": ["ATLAS CMS LHCb combination Bs->mumu 2020 Gaussian"],
    "samples": 200,
}


def manifest(options, **term):
    return {
        "parameters": {"x": {"range": [-1, 2]}},
        "calculators": {"flavour": {"use": "flavio", **options}},
        "likelihood": {"all": {"use": "flavio", **term}},
        "run": {"evaluations": 100},
    }


class Replay:
    """Stands in for flavio with made-up answers."""

    def versions(self):
        return {"flavio": "0"}

    def bases(self):
        return {("WET", "flavio"): ["C9", "C10"], ("SMEFT", "Warsaw"): ["lq1"]}

    def arguments(self):
        return {"BR": [], "<P>": ["q2min", "q2max"]}

    def measured(self):
        return {"rate 2020": ["BR"], "rate 2013": ["BR"], "angles": [LOW, HIGH, WIDE], "other": ["tau"]}

    def predict(self, observables, coefficients, *_):
        size = abs(coefficients["C9"])
        return [3e-9 * (1 + size) if size < 100 else np.nan, size][: len(observables)]

    def experiment(self, *_):
        return MEAN, EXPERIMENT

    def theory(self, *_):
        return THEORY


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "flavio cache"))


def calculator(options):
    made = plugin.Flavio(plugin.FlavioOptions(**options), CalculatorContext())
    made.setup()
    return made


@pytest.fixture
def replayed(monkeypatch):
    monkeypatch.setattr(plugin, "FlavioLibrary", Replay)
    return lambda **changes: calculator(OPTIONS | changes)


def columns(made, x):
    outcome = made.evaluate({"x": np.array(x, dtype=float)}, len(x))
    return dict(zip(made.provides, outcome.values, strict=True)), outcome.rejected


def term_of(options):
    on = tuple(FlavioTerm.predictions("all", (), FlavioTermOptions(), manifest(options)["calculators"]))
    likelihood = FlavioTerm(FlavioTermOptions(), on)
    return Term("all", likelihood, tuple(map(Expression, (*on, *likelihood.needs))))


def test_the_term_has_both_errors_and_their_correlation(replayed):
    found, _ = columns(replayed(), [0, 0.1, -0.4])
    distance, covariance = np.array([found["rate"], found["low"]]) - MEAN[:, None], EXPERIMENT + THEORY
    term = term_of(OPTIONS)
    assert found["low"] == pytest.approx([0, 0.2, 0.8])
    assert term.chi2(found) == pytest.approx((distance * np.linalg.solve(covariance, distance)).sum(axis=0))
    assert term.pulls(found) == pytest.approx(distance / np.sqrt(np.diag(covariance))[:, None])
    assert term.residuals(found).shape == (2, 3)


def test_a_value_that_is_not_finite_fails_its_point(replayed):
    _, rejected = columns(replayed(), [1, 60, np.inf])
    assert {row: reason for row, (_, reason) in rejected.items()} == {
        1: "flavio's prediction of rate is not a finite real number",
        2: "2 * x is not one finite number",
    }


def test_without_measurements_it_only_predicts(replayed):
    assert replayed(measurements=[]).provides == ["rate", "low"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"coefficients": {"C_9": 1}}, "Did you mean 'C9'"),
        ({"eft": "SMEFT"}, 'Choose from "Warsaw"'),
        ({"eft": "LEFT"}, "no effective theory"),
        ({"observables": {"rate": "Br"}}, "Did you mean 'BR'"),
        ({"observables": {"low": "<P>"}}, "q2min, q2max"),
        ({"observables": {"low": ["<P>", 1, 5]}}, r"measured at \[1, 4\], \[4, 6\]"),
        ({"observables": {"rate": "BR", "low": LOW, "wide": WIDE}}, "count twice"),
        ({"measurements": ["angles"]}, '"rate 2020", "rate 2013"'),
        ({"measurements": ["angle"]}, "Did you mean 'angles'"),
        ({"measurements": ["rate 2020", "angles", "other"]}, "'other' has none"),
    ],
)
def test_names_are_checked_before_the_first_point(replayed, changes, message):
    with pytest.raises(OptionError, match=message):
        replayed(**changes)


@pytest.mark.parametrize(
    ("changes", "term", "message"),
    [
        ({}, {"on": "rate"}, "takes all of them"),
        ({}, {"calculator": "flavor"}, "expected one of flavour"),
        ({"measurements": []}, {}, "and `measurements`"),
        ({"measurements": ["angles", "angles"]}, {}, "listed twice"),
        ({"observables": {"BR(Bs->mumu)": "BR"}}, {}, "cannot name a column"),
        ({"observables": {"rate": 3}}, {}, "expected a name"),
    ],
)
def test_mistakes_in_a_manifest(changes, term, message):
    with pytest.raises(bsmscout.ManifestError, match=message):
        bsmscout.check(manifest(OPTIONS | changes, **term), quiet=True)


def test_a_covariance_is_computed_once_and_again_if_its_file_is_cut(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [remembered(key, lambda k=k: np.full(3, k))[0] for k, key in enumerate("aab")] == [0, 0, 2]
    for file in tmp_path.rglob("*.npy"):
        file.write_bytes(file.read_bytes()[:-5])
    assert [remembered("a", lambda k=k: np.full(3, k))[0] for k in (7, 8)] == [7, 7]


def test_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "flavio", None)
    with pytest.raises(InputError, match="pip install flavio"):
        calculator(OPTIONS)


@real
def test_it_agrees_with_flavio_and_its_fast_likelihood():
    found, _ = columns(calculator(LEPTONIC), points := [0, 0.5, 1.5])
    import flavio
    from flavio.statistics.likelihood import FastLikelihood
    from wilson import Wilson

    fast = FastLikelihood(
        "test", observables=list(LEPTONIC["observables"].values()), include_measurements=LEPTONIC["measurements"]
    )
    np.random.seed(5)  # noqa: NPY002
    fast.make_measurement(N=200, Nexp=20_000)
    given = [Wilson({"C10_bsmumu": x}, 4.8, "WET", "flavio") for x in points]
    assert found["Bs"] == pytest.approx(
        [flavio.np_prediction("BR(Bs->mumu)", each) for each in given], rel=1e-12, abs=0
    )
    central = flavio.default_parameters.get_central_all()
    chi2 = [-2 * fast.log_likelihood(central, each, delta=True) for each in given]
    assert term_of(LEPTONIC).chi2(found) == pytest.approx(chi2, rel=0.1, abs=0.1)  # the random samples differ


@real
class TestContract(testing.CalculatorSuite):
    manifest, evaluations = manifest(LEPTONIC), 4
