"""Numbers in free text, found by their labels."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bsmscout.plugin import InputError
from bsmscout_plugins.calculators.command.labels import Label, LabelledText

TEXT = """\
==== relic density ====
Xf=2.41e+01 Omega=1.18e-01, Omega_2 : 3D-2
Omega h^2 = .5
proton  SI 2.1E-10  SD 3.0E-07
neutron SI 2.2E-10  SD 1.0-120
sigma*v[cm^3/s]= 3e-26
m(h) = 125.2GeV; BR(h -> b b) 0.58.
step 1
step 2
width = NaN  overflow = ******
1 0.11 # relic
100 201 7
201 2e-10 4e-10 # cross section
25 5 -5 0.6
"""
VALUES = {
    "Omega": 0.118, "Omega=": 0.118, "Xf": 24.1, "Omega_2": 0.03, "Omega h^2": 0.5, "proton SI": 2.1e-10,
    "proton * SD": 3e-7, "neutron * SD": 1e-120, "SD[0]": 3e-7, "sigma*v[cm^3/s]": 3e-26, "m(h)": 125.2,
    "BR(h -> b b)": 0.58, "step[-1]": 2, "step[2]": None, "step[-3]": None, "1": 0.11, "201": 2e-10, "201:2": 4e-10,
    "201:3": None, "25 5 -5": 0.6, "20": None, "mega": None, "relic density": None, "omega": None,
}  # fmt: skip


def find(text, label):
    return LabelledText(text.encode(), "out")[Label.parse(label)]


@pytest.mark.parametrize(
    ("old", "new"), [("", ""), ("\n", "\r\n"), (" ", "\t"), (" ", "\xa0"), ("Xf", "\x1b[1mXf\x1b[0m"), ("\n", "\n  ")]
)
def test_every_kind_of_label(old, new):
    text = TEXT.replace(old, new)
    assert {label: find(text, label) for label in VALUES} == VALUES
    assert math.isnan(find(text, "width")) and math.isnan(find(text, "overflow"))


@pytest.mark.parametrize(
    "text", ["a = 1\na = 2", "a 1 a 2", "a = 1,18", "a = 1.2*10^-3", "a = 1.2*^-3", "a 1.2.3", "a = 1/3", "a = 1.5E"]
)
def test_doubt_is_an_error(text):
    with pytest.raises(InputError):
        find(text, "a")


def test_a_number_within_a_label_is_no_value():
    assert find("Omega 2 = 0.1", "Omega") is None


@given(st.floats(allow_nan=False), st.sampled_from(["{!r}", "{:.17e}", "{:+.17G}"]), st.sampled_from(["=", ": ", " "]))
def test_any_number_reads_back(value, form, separator):
    assert find(f"x=1 mass{separator}{form.format(value)} GeV", "mass") == value


@given(st.text("a12.eE-+*=:[] \n", max_size=30), st.text("a12*=:[]- ", max_size=8))
def test_any_text_gives_a_number_nothing_or_a_message(text, label):
    try:
        assert isinstance(find(text, label), float | None)
        LabelledText(text.encode(), "out").nearest(Label.parse(label))
    except InputError:
        pass
