"""The SLHA reader: made-up files with the features of real ones, the real ones where present, and pyslha."""

import math
from pathlib import Path

import pyslha
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsmscout.errors import InputError
from bsmscout.slha import Document, Entry, read, read_card, write_card

REAL = Path(__file__).parents[3] / "shared/slha"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="no real SLHA files")

TEXT = """\
# a made-up spectrum
Block SPINFO
  1  Maker of spectra  # name
  2  1.2.3
  2  built today
block mass   # masses
   25   1.25D+02 # h
   35   .5d3
   36   1.00000000-120
   37   NaN
   45   ********
 1000025\t-3.5e2
BLOCK alpha
  -1.0E-01 # no index
Block gauge Q= 2.0E+16 # GUT
  3  0.7
  4  9.0
Block GAUGE Q=1.0E+03
  3  1.05
Block AU Q = 1000
  3 3  -500
Block LOWEN
  10  0.11
  88.3% ~o1 ~o1 ->l L
  Some free text
  20  5e-11
Block FMASS
  5  4.2  1  0
Block FWCOEF Q= 160
  0305 4422 00 2  -0.3
Block FOBS
  5 1 3.3E-04 0 2 3 22
  531 1 3.6E-09 0 2 13 -13
  531 1 8.4E-14 0 2 11 -11
Block HiggsBoundsInputHiggsCouplingsBosons
  1  3 25 24 24
  0.9  3 25 23 23
Block HiggsCouplingsFermions
  0.6  0.2  3 25 5 5
Block QNUMBERS 35 # H
  1 0
Block QNUMBERS 37
  1 3
DECAY 25 4.1E-03
  0.58  2  5 -5
  0.01  2  22 11 -11  # the count is wrong
  NaN   2  21 21
  0.2   2  24 -24
decay 6 1.4
  1.0 2 5 24
DECAY1L 6 1.3
  0.9 2 5 24
  0.1 2 3 24
DECAY 35 2.0
DECAY2L 35 2.2
  0.5 2 5 -5
XSECTION 8.0e+03 2212 2212 2 37 -37
  0 0 0 0 0 0 1.5e-03 maker 1.0
XSECTION 1.3e+04 2212 2212 2 37 -37
  0 0 0 0 0 0 3e-03 maker 1.0
  0 1 0 0 0 0 4e-03 maker 1.0
"""
VALUES = {
    "MASS[25]": 125.0, "mass[35]": 500.0, "MASS[36]": 1e-120, "MASS[1000025]": -350.0, "ALPHA": -0.1, "alpha[]": -0.1,
    "GAUGE[3]@low": 1.05, "GAUGE[3]@high": 0.7, "GAUGE[3] @ 1005": 1.05, "GAUGE[4]": 9.0, "GAUGE[Q]@low": 1000.0,
    "AU[3,3]": -500.0, "AU[Q]": 1000.0, "LOWEN[20]": 5e-11, "FMASS[5]": 4.2, "FMASS[5]:2": 1.0,
    "FWCOEF[0305, 4422, 00, 2]": -0.3, "FOBS[531, 1, 13, -13]": 3.6e-9,
    "HiggsBoundsInputHiggsCouplingsBosons[25, 24, 24]": 1.0, "HiggsBoundsInputHiggsCouplingsBosons[23, 23, 25]": 0.9,
    "HiggsCouplingsFermions[25, 5, 5]": 0.6, "HiggsCouplingsFermions[25, 5, 5]:2": 0.2,
    "QNUMBERS[35, 1]": 0.0, "QNUMBERS[37, 1]": 3.0,
    "DECAY[25]": 4.1e-3, "BR[25, 5, -5]": 0.58, "BR[25, -5, 5]": 0.58, "BR[25, 11, -11, 22]": 0.01,
    "BR[25, 24, -24]": 0.2, "BR[6, 5, 24]": 1.0, "DECAY1L[6]": 1.3, "BR1L[6, 5, 24]": 0.9,
    "XSECTION[8000, -37, 37]": 1.5e-3, "XSECTION[13000, 37, -37]:2": 4e-3,
    "MASS[24]": None, "NMIX[1, 1]": None, "DECAY[36]": None, "BR[6, 3, 24]": None, "BR[35, 5, -5]": None,
    "BR[25, 22, 11]": None, "GAUGE[3]@91": None, "GAUGE[4]@low": None, "FMASS[5]:4": None, "MASS[Q]": None,
}  # fmt: skip
SAVED_AS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.partition("\n")[2].encode("utf-8-sig"),
    "latin-1": lambda text: text.replace("masses", "massé").encode("latin-1"),
    "coloured": lambda text: text.replace("block mass", "\x1b[1mblock mass\x1b[0m").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "pasted": lambda text: text.replace(" ", "\xa0").replace("-", "\N{MINUS SIGN}").encode(),
    "indented": lambda text: text.replace("\n", "\n  ").rstrip().lower().encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_kind_of_entry(form):
    document = Document(SAVED_AS[form](TEXT))
    assert {entry: document[entry] for entry in VALUES} == VALUES
    assert all(math.isnan(document[entry]) for entry in ("MASS[37]", "MASS[45]", "BR[25, 21, 21]"))


def test_texts_and_whole_blocks():
    document = Document(TEXT.encode() + b"BLOCK SPINFO\n 4 # m^2 < 0\n")
    assert document.texts("spinfo", 1) == ["Maker of spectra"]
    assert document.texts("SPINFO", 2) == ["1.2.3", "built today"]
    assert document.texts("SPINFO", 4) == ["m^2 < 0"]
    assert document.texts("SPINFO", 3) == []
    assert document.block("lowen") == {(10,): 0.11, (20,): 5e-11}


@pytest.mark.parametrize(
    ("extra", "entry", "message"),
    [
        ("", "GAUGE[3]", "several scales"),
        ("", "XSECTION[13000, 37, -37]", "several values"),
        ("BLOCK MASS\n 25 126", "MASS[25]", "several values"),
        ("", "AU[3]", "2 indices"),
        ("", "MASS[25]@low", "no scale"),
        ("BLOCK GAUGE Q= 9,1E+01\n 3 1.2", "GAUGE[3]@low", "a scale Q of that block"),
        ("", "SPINFO[1]", "not a number"),
        ("BLOCK X\n 1 1,25", "X[1]", "not a number"),
        ("DECAY 36 Auto", "DECAY[36]", "not a number"),
    ],
)
def test_doubt_is_an_error_and_never_a_guess(extra, entry, message):
    with pytest.raises(InputError, match=message):
        Document((TEXT + extra).encode())[entry]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "MASS[*]",
        "BR[*, 5, 5]",
        "MASS[25]+cc",
        "BR[25, 5]+cc",
        "MASS[h]",
        "MASS(25)",
        "MASS[25",
        "BR[25, 5]",
        "DECAY[25, 5]",
        "MASS[2.5]",
        "A@b",
    ],
)
def test_a_bad_address_is_refused(text):
    with pytest.raises(InputError):
        Entry.parse(text)


@pytest.mark.parametrize("data", [b"", b"1 2 3\n", TEXT.encode("utf-16")])
def test_what_is_not_slha_is_refused(data):
    with pytest.raises(InputError, match="no BLOCK or DECAY"):
        Document(data)


DECAYS = b"""\
Block MASS
  25 125.0
  37 600.0
  1000022 -100.0
  1000023 300.0
  1000024 150.0
Block SPhenoLowEnergy
  1 3.2E-04
  20 1E-10
DECAY 25 4E-03
  0.5   2   5  -5
  0.125 3  24  11 -12
  0.125 3 -24 -11  12
  0.0625 3 24   1  -2
  0.0625 3 -24 -1   2
  0.03125 3 23 11 -11
  0.09375 2 22 22
DECAY 37 2.0
  0.25  2 -15 12
  0.5   2  -5  6
  0.125 2  24 25
  0.125 2  1000024 1000022
DECAY 1000023 0.5
  0.25 2  1000024 -24
  0.25 2 -1000024  24
  0.5  2  1000022  25
"""


@pytest.mark.parametrize(
    ("entry", "value"),
    {
        "BR[25, 24, *]": 0.1875, "BR[25, 24, *]+cc": 0.375, "br[25, *, 24] + c.c.": 0.375, "BR[25, *]": 1.0,
        "BR[25, 11, -11, *]": 0.03125, "BR[25, 22, *]": 0.09375, "BR[25, 22, 22, 22, *]": None,
        "BR[25, 5, -5]+cc": 0.5, "BR[1000023, 1000024, -24]": 0.25, "BR[1000023, 1000024, -24]+cc": 0.5,
        "BR[1000023, 1000022, 25]+cc": 0.5, "BR[-37, 15, -12]": 0.25, "BR[-37, -24, 25]": 0.125,
        "BR[-37, -1000024, 1000022]": 0.125, "BR[-37, -5, 6]": None, "BR[-37, 15, *]": 0.25, "DECAY[-37]": 2.0,
        "BR[36, *]": None,
    }.items(),
)  # fmt: skip
def test_inclusive_and_conjugate_branching_ratios(entry, value):
    assert Document(DECAYS)[entry] == value


def test_whole_decay_tables():
    assert Document(DECAYS).decays(-37) == {(-12, 15): 0.25, (-6, 5): 0.5, (-24, 25): 0.125, (-1000024, 1000022): 0.125}
    assert Document(DECAYS * 2)["BR[25, *]"] == 1
    with pytest.raises(InputError, match="several different decay tables"):
        Document(DECAYS + b"DECAY 25 1\n 1.0 2 5 -5\n")["BR[25, *]"]


@pytest.mark.parametrize(
    ("entry", "nearest", "closed"),
    [
        ("BR[37, -15, 16]", "BR[37, -15, 12]", False),
        ("BR[25, 24, -24]", "BR[25, -12, 11, 24]", False),
        ("BR[25, 1000022, 1000022]", "BR[25, 22, 22]", True),
        ("BR[1000023, 1000022, 22]", "BR[1000023, 25, 1000022]", False),
        ("SPhenoLowEnergi[1]", "SPhenoLowEnergy[1]", False),
        ("MASS[1000025]", "MASS[1000024]", False),
        ("YUKAWA[3, 3]", "", False),
    ],
)
def test_what_is_known_of_an_absent_entry(entry, nearest, closed):
    document, entry = Document(DECAYS), Entry.parse(entry)
    assert (document[entry], document.nearest(entry), document.is_closed(entry)) == (None, nearest, closed)


def test_every_problem_is_told():
    assert Document(b"Block SPINFO\n 4 a b\n 3 c\n 4 # d\n 4 a b\n").problems() == "a b; d"
    assert Document(TEXT.encode()).problems() is None


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_card_is_read_in_order(tmp_path, form):
    text = "#\nBlock MODSEL # masses\n 1 0 # low\n\nblock YNIN\n 1 2 -1.5D-03 # Yn(1,2)\nBlock FMASS\n 5 4.2 1 0\n"
    (tmp_path / "card").write_bytes(SAVED_AS[form](text))
    lines = [(line.block.upper(), line.indices, line.value, line.more) for line in read_card(tmp_path / "card")]
    assert lines == [("MODSEL", (1,), 0, ""), ("YNIN", (1, 2), -1.5e-3, ""), ("FMASS", (5,), 4.2, "1 0")]


@pytest.mark.parametrize("text", ["", " 1 2\n", "Block A\n 1 1,5\n", "Block A\n 1 {m0}\n", "Block A\n1 2\nDECAY 6 1\n"])
def test_nothing_in_a_card_is_passed_over(tmp_path, text):
    (tmp_path / "card").write_text(text)
    with pytest.raises(InputError, match=r"line \d: expected|no block"):
        read_card(tmp_path / "card")


finite = st.floats(allow_nan=False, allow_infinity=False)
index = st.integers(-3_000_000, 3_000_000)
tables = st.integers(1, 3).flatmap(lambda rank: st.dictionaries(st.tuples(*[index] * rank), finite, min_size=1))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.sampled_from(["MINPAR", "YU", "B_2"]), tables, min_size=1))
def test_a_card_reads_back_to_the_last_bit(blocks):
    document = Document(write_card(blocks).encode())
    assert {name: document.block(name) for name in blocks} == blocks


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.integers(0, len(TEXT)), st.integers(0, 9), st.binary(max_size=4)), max_size=8))
def test_a_damaged_file_gives_a_number_nothing_or_a_message(edits):
    data = bytearray(TEXT.encode())
    for at, cut, insert in edits:
        data[at : at + cut] = insert
    document = Document(bytes(data))
    for entry in VALUES:
        try:
            assert isinstance(document[entry], float | None)
        except InputError as error:
            assert entry in str(error)


REAL_VALUES = {
    "spheno2_crlf.spc": {"MASS[25]": 110.815190, "MASS[1000025]": -366.356414, "ALPHA": -0.113890146},
    "spheno3_two_scales.spc": {
        "GAUGE[3]@3.36153727e16": 0.695315725, "GAUGE[3]@1412.64785": 1.03723427, "MASS[25]": 124.975786,
    },
    "sarah_spheno3_mssm.spc": {
        "FlavorKitLFV[907]": 3.30429756e-107, "HiggsBoundsInputHiggsCouplingsBosons[25, 24, 24]": 1.00987244,
        "MASS[25]": 124.789057,
    },
    "sarah_spheno4_decay1l.spc": {
        "DECAY[1000001]": 50.2288570, "DECAY1L[1000001]": 47.9764029, "BR[6, 5, 24]": 0.998288622,
    },
    "softsusy4_tabs_crlf.slha": {"MASS[25]": 113.549002, "MASS[1000025]": -624.637839, "SOFTSUSY[1]": 0.001},
    "suspect2.slha": {"MASS[25]": 123.747692, "EXTPAR[25]": 20.3261069, "ALPHA": -0.0514832947, "DECAY[25]": None},
    "isajet7.slha": {"MASS[25]": 115.104301, "ALPHA": -0.100868911},
    "feynhiggs2.slha": {"MASS[25]": 7.92549372, "DMASS[25]": 0.447738427, "DECAY[25]": 0.00247474099},
    "flexiblesusy_nan.spc": {"MASS[1000022]": 13.9795347, "MASS[1000025]": -478.979904},
    "idm_xsection.slha": {"MASS[35]": 92.7974884679, "DECAY[25]": 0.006242479, "XSECTION[8000, 37, -37]": 0.0015268},
    "madgraph_param_card.dat": {"MASS[6]": 173.0, "SMINPUTS[1]": 132.507, "DECAY[25]": 0.006382339},
    "nmssmtools_spectrum.dat": {"MASS[25]": 62.0369408, "LOWEN[1]": 3.41932594e-4, "DECAY[25]": 5.67548338e-5},
    "nmssmtools_input.dat": {"SMINPUTS[2]": 1.16639e-5, "SMINPUTS[3]": 0.1172, "EXTPAR[11]": 1500},
    "nmssmtools_rejected.dat": {"MINPAR[3]": 2.0, "EXTPAR[63]": -100},
}  # fmt: skip


@needs_real
@pytest.mark.parametrize("name", REAL_VALUES)
def test_real_files(name):
    document = read(REAL / name)
    assert {entry: document[entry] for entry in REAL_VALUES[name]} == REAL_VALUES[name]


@needs_real
def test_what_else_is_special_in_real_files():
    assert read(REAL / "isajet7.slha").texts("SPINFO", 1) == ["ISASUGRA from ISAJET"]
    assert read(REAL / "nmssmtools_rejected.dat").texts("SPINFO", 4) == ["M_H1^2<1"]
    assert math.isnan(read(REAL / "flexiblesusy_nan.spc")["MASS[25]"])
    channels = read(REAL / "sarah_spheno4_decay1l.spc").block("BR")
    assert {key for key in channels if key[0] == 6} == {(6, 3, 24), (6, 5, 24)}


@needs_real
@pytest.mark.parametrize(
    "name", ["softsusy4_tabs_crlf.slha", "suspect2.slha", "isajet7.slha", "madgraph_param_card.dat"]
)
def test_agreement_with_pyslha_where_it_is_right(name):
    ours, theirs = read(REAL / name), pyslha.read(str(REAL / name))
    for block in set(theirs.blocks.keys()) - {"SPINFO", "DCINFO"}:
        keyed = {(key,) if isinstance(key, int) else key or (): value for key, value in theirs.blocks[block].items()}
        assert ours.block(block) == keyed, block
    for code, particle in theirs.decays.items():
        assert (ours[f"DECAY[{code}]"] or 0) == particle.totalwidth
        assert all(ours[f"BR{[code, *decay.ids]}"] == decay.br for decay in particle.decays)
