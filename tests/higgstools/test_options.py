"""Mistakes that are found with no HiggsTools installed."""

import sys

import pytest

from bsmscout.plugin import InputError, PointFailed
from higgstools.scalars import calculator, singlet

CHARGED = {"mass": 300, "charge": "single", "widths": {"tb": 1}, "cross_sections": {"LHC13": {"Hpmtb": 1}}}


def test_columns_follow_from_the_options():
    made = calculator({"H": singlet("mH", "sin(theta)", widths={"h h": "w"})}, signals=False)
    assert set(made.needs) == {"mH", "theta", "w"}
    assert made.provides == ["hb_ratio", "hb_ratio_h", "hb_ratio_H", "hb_limit_h", "hb_limit_H"]


def test_the_most_specific_coupling_wins():
    couplings = {"fermions": 1, "up": {"odd": 2}, "flavours": {"tt": 3}, "VV": 4, "ZZ": 0, "Zgam": 0}
    given = calculator({"H": singlet(300, 0) | {"couplings": couplings}}).options.scalars["H"].couplings
    yukawas = {name: (value.even, value.odd) for name, value in given.yukawas().items()}
    assert [yukawas[name] for name in ("bb", "cc", "tt")] == [(1, 0), (0, 2), (3, 0)]
    assert given.bosonic() == {"WW": 4, "ZZ": 0, "Zgam": 0}


@pytest.mark.parametrize(
    ("scalar", "options", "message"),
    [
        (singlet(300, 1, widths={"b b": 1}), {}, "no scalar 'b'"),
        (singlet(300, 1, widths={"h1 h1": 1}), {}, "no scalar 'h1'"),
        (singlet(300, 1, widths={"W h": 1}), {}, "does not conserve charge"),
        (singlet(300, 1, widths={"Z h": 1, "h Z": 1}), {}, "given twice"),
        (singlet(300, 1, widths={"h h h": 1}), {}, "must name two particles"),
        (CHARGED | {"widths": {"W Z": 1}}, {}, "as one word"),
        (singlet(300, 1, cp=None), {}, "needs cp"),
        (singlet(300, 1) | {"couplings": {"VV": 1}}, {}, "never derives Zgam"),
        (singlet(float("nan"), 1), {}, "finite number"),
        (singlet("2 m", 1), {}, "unexpected 'm'"),
        (singlet(300, 1, charge="single"), {}, "only a neutral scalar"),
        (CHARGED | {"cross_sections": {}}, {}, "nothing produces it"),
        (CHARGED | {"cross_sections": {}, "tb": {"right": 1, "left": 1}}, {}, "brtHpb"),
        (CHARGED | {"w_couplings": {"X": 1}}, {}, "not one of the neutral"),
        (CHARGED, {}, "scalars.h: its decay to photons would lack"),
        (CHARGED, {"pairs": None}, "searches for pairs"),
        (CHARGED, {"pairs": {"LEP": {"X Y": 1}}}, "no scalar 'Y'"),
    ],
)
def test_mistakes_are_refused(scalar, options, message):
    with pytest.raises(ValueError, match=message):
        calculator({"X": scalar}, **options)


@pytest.mark.parametrize("name", ["Z", "W", "H+"])
def test_names_that_would_be_misread(name):
    with pytest.raises(ValueError, match="cannot name a scalar"):
        calculator({name: singlet(300, 1)})


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"m": float("nan")}, "m is not finite"),
        ({"k": -1.0}, r"sqrt\(k\) is not finite"),
        ({"x": -1.0}, "x is negative"),
    ],
)
def test_values_that_would_switch_limits_off(changes, reason):
    inputs = calculator({"H": singlet("m", "sqrt(k)", cross_sections={"LHC13": {"ggH": "x"}})}).inputs
    assert inputs.at({"m": 300.0, "k": 4.0, "x": 1.0})["sqrt(k)"] == 2
    with pytest.raises(PointFailed, match=reason):
        inputs.at({"m": 300.0, "k": 4.0, "x": 1.0} | changes)


def test_a_missing_module_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "Higgs.predictions", None)
    monkeypatch.setenv("SPDLOG_LEVEL", "off")
    with pytest.raises(InputError, match=r"gitlab.com/higgsbounds/higgstools.*BSMSCOUT_HBDATASET"):
        calculator({}).setup()
