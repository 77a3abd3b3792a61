"""The calculator `smodels`: what we do around SModelS everywhere, and the real one where it is installed."""

import importlib.util
import math
import os
import sys

import numpy as np
import pytest

from bsmscout import testing
from bsmscout.plugin import CalculatorContext, InputError, OptionError, decode_text
from bsmscout.slha import Document
from bsmscout_plugins.calculators import smodels
from bsmscout_plugins.calculators.smodels.library import AnalysisResult
from programs.fixtures import needs_spheno

INSTALLED = importlib.util.find_spec("smodels") and os.environ.get("BSMSCOUT_SMODELS_DATABASE")
real = pytest.mark.skipif(not INSTALLED, reason="needs SModelS and BSMSCOUT_SMODELS_DATABASE")
FILE = "spheno/SPheno.spc"
CHARGINO = "DECAY 1000024 1e-2\n 1.0 2 1000022 24\n"
RATE = "XSECTION 1.3E+04 2212 2212 2 1000023 1000024\n 0 0 0 0 0 0 0.2 made up\n"
WINOS = f"""BLOCK MASS
 25 125.0
 1000022 50.0
 1000023 350.0
 1000024 350.0
BLOCK HiggsCouplingsBosons
 1.0 3 25 24 24
DECAY 1000022 0.0
DECAY 1000023 1e-2
 1.0 2 1000022 23
{CHARGINO}DECAY1L 1000024 1e-2
 1.0 2 1000022 24
{RATE}"""


def calculator(scratch, **options):
    made = smodels.SModelS(smodels.SModelSOptions(**options), CalculatorContext("smodels", scratch))
    made.versions = made.setup()
    return made


def result(made, text):
    """The columns and the tested file, or the reason for the rejection."""
    outcome = made.evaluate({FILE: np.array([text.encode()], dtype=object)}, 1)
    if outcome.rejected:
        return outcome.rejected[0][1]
    return dict(zip(made.provides, outcome.values[:, 0], strict=True)) | outcome.files[0]


class Replay:
    """Stands in for SModelS with made-up answers."""

    codes, energies = frozenset([35, 1000022, 1000023, 1000024, 1000039]), (13.0,)
    answers = (AnalysisResult("A", 0.5, 2.0), AnalysisResult("B", 1.5, 0.7))
    rates = RATE.replace("0.2", "0.7").encode()

    def __init__(self, *_):
        pass

    def versions(self):
        return {}

    def compare(self, _):
        return self.answers

    def cross_sections(self, _):
        return self.rates


@pytest.fixture
def replayed(monkeypatch, tmp_path):
    monkeypatch.setattr(smodels, "SModelSLibrary", Replay)
    return lambda **options: calculator(tmp_path, **options)


def test_the_largest_ratio_comes_with_its_analysis(replayed):
    found = result(replayed(), WINOS)
    assert decode_text(found["smodels_analysis"]) == "B"
    assert [found[f"smodels_{name}"] for name in ("r", "r_expected", "results")] == [1.5, 0.7, 2]


def test_a_whole_point_that_no_analysis_covers_has_zero(replayed, monkeypatch):
    monkeypatch.setattr(Replay, "answers", ())
    found = result(replayed(), WINOS)
    assert (found["smodels_r"], found["smodels_results"]) == (0, 0)
    assert math.isnan(found["smodels_analysis"])


def test_a_ratio_that_is_no_number_fails_the_point(replayed, monkeypatch):
    monkeypatch.setattr(Replay, "answers", (AnalysisResult("A", 0.5, None), AnalysisResult("B", math.nan, None)))
    assert "not finite" in result(replayed(), WINOS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("DECAY", "BLOCK X", "no decay tables"),
        (CHARGINO, "", "no decay table for 1000024"),
        (CHARGINO, "DECAY 1000024 0.0\n", "1000024 is not the lightest"),
        (CHARGINO, "DECAY 1000024 1e-2\n", "of 1000024 do not add up"),
        (CHARGINO, CHARGINO.replace("1.0 2", "0.5 2"), "of 1000024 do not add up"),
        (CHARGINO, CHARGINO.replace("1e-2", "NaN"), "of 1000024 do not add up"),
        ("1000022 23", "1000045 23", "of 1000023 do not add up"),
        (" 25 125.0", " 1000045 80.0", "lacks 1000045"),
        (" 25 125.0", " 35 500.0", "no decay table for 35"),
        ("1000023 350.0", "1000023 NaN", "not finite"),
        (RATE, "", "no XSECTION"),
        ("1.3E+04", "8000", "no cross sections at 13 TeV"),
        ("0.2 made", "NaN made", "not finite"),
        ("BLOCK MASS", "BLOCK SPINFO\n 4 tachyon\nBLOCK MASS", "tachyon"),
    ],
)
def test_an_incomplete_spectrum_is_never_tested(replayed, old, new, message):
    assert message in result(replayed(), WINOS.replace(old, new))


def test_a_sparticle_may_be_stable_above_a_gravitino_or_close_to_the_lightest(replayed):
    gravitino = WINOS.replace(" 25 125.0", " 1000039 1.0") + "DECAY 1000039 0.0\n"
    close = WINOS.replace("1000024 350.0", "1000024 50.1").replace(CHARGINO, "DECAY 1000024 0.0\n")
    assert [result(replayed(), text)["smodels_r"] for text in (gravitino, close)] == [1.5, 1.5]


def test_a_wino_may_decay_to_a_pion(replayed):
    assert result(replayed(), WINOS.replace("1000022 24", "1000022 211"))["smodels_r"] == 1.5


@pytest.mark.parametrize("saved", [str, str.lower, lambda text: text.replace("\n", "\r\n"), str.rstrip])
def test_smodels_gets_only_what_it_reads_correctly(replayed, saved):
    """SARAH adds one-loop tables, and writes no table for the stable particle."""
    tested = result(replayed(), saved(WINOS.replace("DECAY 1000022 0.0\n", "")))[smodels.TESTED]
    read = Document(tested)
    assert [block for block in ("MASS", "DECAY1L", "HiggsCouplingsBosons") if block in read] == ["MASS"]
    assert (read["DECAY[1000022]"], read["XSECTION[13000, 1000023, 1000024]"]) == (0, 0.2)


def test_the_cross_sections_of_pythia_replace_those_of_the_spectrum(replayed, monkeypatch):
    tested = result(replayed(cross_sections="pythia6"), WINOS)[smodels.TESTED]
    assert Document(tested)["XSECTION[13000, 1000023, 1000024]"] == 0.7
    monkeypatch.setattr(Replay, "rates", b"")
    assert "no cross sections at 13 TeV" in result(replayed(cross_sections="pythia6"), WINOS)


def test_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "smodels.base.physicsUnits", None)
    with pytest.raises(InputError, match="pip install"):
        calculator(tmp_path)


@real
def test_winos_are_excluded_in_proportion_to_their_cross_section(tmp_path):
    made = calculator(tmp_path, analyses=["ATLAS-SUSY-2019-09*"])
    first, half, again = (result(made, WINOS.replace("0.2 made", f"{rate} made")) for rate in (0.5, 0.25, 0.5))
    assert first["smodels_r"] == again["smodels_r"] == pytest.approx(2 * half["smodels_r"])
    assert first["smodels_r"] > 1
    assert decode_text(first["smodels_analysis"]).startswith("ATLAS-SUSY-2019-09")
    assert made.versions["SModelS"].startswith("3.")


@real
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"database": os.devnull}, "is no .pcl file"),
        ({"database": "official"}, "there is no"),
        ({"analyses": ["ATLAS-SUSY-2019-9"]}, "Did you mean"),
        ({"energies": [14]}, "14 TeV"),
    ],
)
def test_mistakes_are_found_before_the_first_point(options, message, tmp_path):
    with pytest.raises(OptionError, match=message):
        calculator(tmp_path, **options)


@real
@needs_spheno
class TestContract(testing.CalculatorSuite):
    manifest, evaluations = "pmssm/electroweakinos", 2
    settings = {  # noqa: RUF012
        "calculators.higgstools": False,
        "calculators.smodels.events": 200,
        "calculators.smodels.energies": [13],
    }
