"""HiggsTools from a spectrum: our reading of it everywhere, and the results where HiggsTools is installed."""

import importlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

import bsmscout
from bsmscout.plugin import CalculatorContext, PointFailed
from bsmscout.slha import Document
from bsmscout_plugins.calculators.higgstools import HiggsTools, channels, decays, particles
from bsmscout_plugins.calculators.higgstools.couplings import SpectrumCouplings, cp_of
from bsmscout_plugins.calculators.higgstools.spectrum import SpectrumModel
from bsmscout_plugins.calculators.higgstools.spectrum_reader import top_decay_share
from bsmscout_plugins.calculators.higgstools.tables import Tables
from higgstools import recorder
from higgstools.scalars import real
from higgstools.spectra import DECAYS, spectrum
from programs.fixtures import needs_sarah, needs_spheno

FILE, CODES = "spheno/SPheno.spc", [25, 35, 36, 37]
SARAH_MSSM = Path(__file__).parents[3] / "shared/slha/sarah_spheno4_decay1l.spc"


def couplings(**changes):
    return SpectrumCouplings(Document(spectrum(**changes)))


def calculator(**options):
    return HiggsTools(HiggsTools.options_model(**{"spectrum": FILE, "scalars": CODES} | options), CalculatorContext())


@pytest.fixture(scope="module")
def ready():
    made = calculator()
    made.setup()
    return made


@pytest.fixture(params=["recorder", pytest.param("real", marks=real)])
def handed(request, monkeypatch):
    """What a spectrum gives HiggsTools, or a module that only records it."""
    if request.param == "recorder":
        monkeypatch.setitem(sys.modules, "Higgs.predictions", recorder)
        monkeypatch.setattr(decays, "_sm_decays", decays._sm_decays.__wrapped__)
        monkeypatch.setattr(particles, "_computed", particles._computed.__wrapped__)
    model = SpectrumModel(calculator().options)
    return lambda **changes: model.predictions(model.read(Document(spectrum(**changes))), Tables())


def result(made, data):
    outcome = made.evaluate({FILE: np.array([data], dtype=object)}, 1)
    return outcome.rejected[0][1] if outcome.rejected else dict(zip(made.provides, outcome.values[:, 0], strict=True))


def predictions(made, data):
    return made.model.predictions(made.model.read(Document(data)), Tables())


@pytest.mark.parametrize("squared", [False, True])
def test_both_kinds_of_block_give_the_same_couplings(squared):
    read = couplings(squared=squared)
    assert [cp_of(read.of(code)) for code in read.neutral] == ["even", "even", "odd"]
    assert (read.of(36)["bb"], abs(read.of(35)["tt"]), read.of(35)["gg"]) == pytest.approx((5j, 0.2, 0.25))
    assert (read.with_z(36, 35), *read.charged_yukawas()) == pytest.approx((0.81, 0.2, 5))


def test_sarah_squares_the_coupling_to_z_in_the_newer_block_too():
    assert couplings(generator="SPhenoSARAH").with_z(35, 36) == 0.9


def test_the_stock_spheno_gets_its_signs_back_and_its_gluon_coupling_is_not_used():
    light, heavy = map(couplings(generator="SPheno", squared=True).of, (25, 35))
    assert (light["tt"] * light["bb"], heavy["tt"] * heavy["bb"]) == pytest.approx((1, -1))
    assert "gg" not in heavy


def test_a_lighter_fermion_that_is_not_listed_couples_like_the_heavier():
    data = re.sub(rb".* 3 35 (3 3|1 1|13 13)\n", b"", spectrum())
    assert [SpectrumCouplings(Document(data)).of(35)[name] for name in ("dd", "mumu")] == [5, 5]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (rb"HiggsCouplingsBosons", b"Other", "SPhenoInput 520"),
        (rb"5.0 0.0 3 35 5 5", b"NaN 0.0 3 35 5 5", "is not a coupling"),
        (rb".* 3 35 6 6\n", b"", "coupling of 35 to tt"),
        (rb".* 3 35 24 24\n", b"", "coupling of 35 to WW"),
    ],
)
def test_a_coupling_that_is_missing_is_not_taken_as_zero(old, new, message):
    with pytest.raises(PointFailed, match=message):
        SpectrumCouplings(Document(re.sub(old, new, spectrum()))).of(35)


def test_only_neutral_particles_that_leave_the_detector_are_invisible():
    read = Document(spectrum(decays={1000024: (0.0, {}), 1000023: (1e-13, {(1000022, 22): 1.0})}))
    assert [code for code in (12, 22, 13, 1000022, 1000023, 1000024) if channels.escapes(read, code)] == [12, 1000022]


def test_the_charge_follows_from_the_decays():
    assert [channels.charge(9000005, [key]) for key in [(-5, 6), (-13, -13), (5, -5), (25, 24)]] == [1, 2, 0, None]


def test_the_top_decay_has_the_known_size():
    """At tan beta = 1 and 100 GeV, about 0.3; its minimum is near tan beta = sqrt(mt / mb)."""
    shares = {tanb: top_decay_share(100, 1 / tanb, tanb) for tanb in (1, 4, 8, 16)}
    assert shares[1] == pytest.approx(0.31, abs=0.03)
    assert min(shares, key=shares.get) == 8
    assert top_decay_share(180, 1, 1) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spectrum": None}, "needs a file"),
        ({"scalars": [25, 25]}, "twice"),
        ({"scalars": [25, "H"]}, "valid integer"),
        ({"scalars": {"h": {"mass": 125, "cp": "even"}}}, "list of PDG codes"),
        ({"pairs": {}}, "Remove `pairs`"),
        ({"mass_uncertainty": {"45": 3}}, "45 is not among"),
    ],
)
def test_mistakes_in_the_options(options, message):
    with pytest.raises(ValidationError, match=message):
        calculator(**options)


def compare_with_own_input(data, path, squared):
    """HiggsTools' reader knows only the newer blocks, and gives the charged scalar no production."""
    pytest.importorskip("pylha")
    own = importlib.import_module("Higgs.tools.Input")
    made = calculator(precise_decays=False)
    made.setup()
    path.write_bytes(data.replace(b"HiggsBoundsInputHiggs", b"Higgs"))
    values = own.readHB5SLHA(str(path), CODES[:3], [37])
    if squared:
        values |= {key: value**0.5 for key, value in values.items() if key.startswith(("effc", "paircxn"))}
    theirs = own.predictionsFromDict(values, ["25", "35", "36"], ["37"], [], calcggH=False, calcHgamgam=False)
    ours = predictions(made, data)
    for name in ("25", "35", "36"):
        mine, other = ours.particle(name), theirs.particle(name)
        assert mine.cp() == other.cp()
        for mode in ("ggH", "bbH", "vbfH", "HW", "HZ", "Htt"):
            assert mine.cxn("LHC13", mode) == pytest.approx(other.cxn("LHC13", mode), rel=1e-6)
        for decay in ("bb", "tautau", "tt", "gg", "gamgam"):
            assert mine.br(decay) == pytest.approx(other.br(decay), rel=0.005, abs=1e-9)
    assert ours.particle("37").br("tb") == pytest.approx(theirs.particle("37").br("tb"))
    assert ours.bsmPairCxn("LEP", "35", "36") == pytest.approx(theirs.bsmPairCxn("LEP", "35", "36"))
    found, selected = result(made, data), made.bounds(theirs).selectedLimits
    for name in selected.keys() - {"37"}:
        assert found[f"hb_limit_{name}"] == selected[name].limit().id()
        assert found[f"hb_ratio_{name}"] == pytest.approx(selected[name].obsRatio(), rel=0.005)
    assert found["hs_chi2"] == pytest.approx(made.signals(theirs), rel=0.005)
    return ours, theirs


@real
def test_it_agrees_with_the_slha_input_of_higgstools(tmp_path):
    ours, theirs = compare_with_own_input(spectrum(), tmp_path / "spectrum", squared=False)
    assert ours.particle("35").br("directInv") == pytest.approx(theirs.particle("35").br("directInv"), rel=0.005)


@real
@pytest.mark.skipif(not SARAH_MSSM.exists(), reason="no spectrum of SARAH's MSSM")
def test_it_agrees_with_that_input_on_a_spectrum_from_sarah(tmp_path):
    compare_with_own_input(SARAH_MSSM.read_bytes(), tmp_path / "spectrum", squared=True)


def test_lines_of_one_decay_are_added(handed):
    lines = {(24, 11, 12): 0.1, (-24, -1, 2): 0.2, (23, 12, -12): 0.05, (37, -24): 0.1, (-37, 24): 0.1, (36, 23): 0.4}
    lines[6, -5, -24] = 0.05  # a virtual top quark
    heavy = handed(heavy=1200, decays={35: (2.0, lines)}).particle("35")
    found = heavy.br("WW"), heavy.br("ZZ"), heavy.br("W", "37"), heavy.br("Z", "36"), heavy.totalWidth()
    assert found == pytest.approx((0.3, 0.05, 0.2, 0.4, 2))


def test_decays_to_sparticles_are_invisible_or_unseen_and_keep_the_total(handed):
    given = handed(heavy=1200)
    heavy, odd = given.particle("35"), given.particle("36")
    assert (heavy.br("directInv"), heavy.br("25", "25"), heavy.totalWidth()) == pytest.approx((0.1, 0.1, 2))
    assert (odd.br("directInv"), odd.br("Z", "25"), odd.totalWidth()) == pytest.approx((0, 0.1, 2.5))
    assert given.bsmPairCxn("LEP", "35", "36") == pytest.approx(0.81)


def test_the_charged_scalar_is_produced_with_the_top_quark(handed):
    assert handed().particle("37").cxn("LHC13", "Hpmtb") > 0
    assert handed(heavy=94).particle("37").cxn("LHC13", "brtHpb") == pytest.approx(top_decay_share(100, 0.2, 5))
    assert handed(more="BLOCK ChargedHiggsLHC13\n 5 6 37 0.25\n").particle("37").cxn("LHC13", "Hpmtb") == 0.25


@real
def test_a_scalar_that_is_left_out_is_named():
    made = calculator(scalars=[25, 35])
    made.setup()
    assert "[36, 37]" in made.evaluate({FILE: np.array([spectrum()], dtype=object)}, 1).warnings[0]


@real
def test_a_standard_higgs_boson_fits_although_its_table_is_rough(ready):
    assert result(ready, spectrum())["hs_delta_chi2"] == pytest.approx(0, abs=0.2)
    width, table = DECAYS[25]
    invisible = (2 * width, {key: share / 2 for key, share in table.items()} | {(1000022, 1000022): 0.5})
    assert result(ready, spectrum(decays={25: invisible}))["hb_ratio_25"] > 1


@real
def test_the_charged_scalar_is_produced_although_the_spectrum_does_not_say_so(ready):
    light = result(ready, spectrum(heavy=130, decays={37: (0.01, {(-15, 16): 1.0})}))
    assert light["hb_ratio_37"] > 5
    assert result(ready, spectrum())["hb_ratio_37"] > 0


@real
def test_scalars_beyond_the_tables_pass_only_if_no_limit_can_reach_them(ready):
    assert 0 < result(ready, spectrum(heavy=2990))["hb_ratio_35"] < 1
    assert "no cross section for 3" in result(ready, spectrum(heavy=2990, gluons=1000))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (dict.fromkeys(DECAYS), "no decay tables"),
        ({35: None}, "no decays for it"),
        ({35: (2.0, {})}, "decay table of 35"),
        ({35: (float("nan"), {(5, -5): 1.0})}, "decay table of 35"),
        ({36: (2.0, {(5, -5): 1.2})}, "decay table of 36"),
        ({37: (1e-15, {(-15, 16): 1.0})}, "no prompt decays"),
        ({37: None}, "no prompt decays"),
    ],
)
def test_a_point_without_its_decays_fails(handed, tables, message):
    with pytest.raises(PointFailed, match=message):
        handed(decays=tables)


@real
@needs_spheno
def test_the_mssm_from_spheno_decouples_and_is_excluded_when_light():
    points = {"M1": 100, "M2": 350, "mu": 300, "tanb": [15, 15, 15], "mA": [3000, 400, 130]}
    settings = {"calculators.smodels": False, "constraints.smodels_r": False}
    rows = bsmscout.evaluate("pmssm/electroweakinos", points, set=settings, quiet=True)
    assert rows["status"].tolist() == ["valid", "excluded", "excluded"]
    assert rows["hs_delta_chi2"][0] < 3
    assert rows["hb_ratio_36"][1] > 1
    assert rows["hb_ratio_37"][2] > 5


@real
@needs_sarah
def test_a_light_charged_scalar_of_a_sarah_model_shows_in_the_decay_to_photons():
    settings = {"calculators.micromegas": False, "constraints": False, "parameters.l3": {"range": [0, 3]}}
    settings |= {"calculators.spheno.blocks.MINPAR.3": "l3", "calculators.spheno.blocks.SPhenoInput.520": 1}
    settings["calculators.limits"] = {"use": "higgstools", "spectrum": FILE, "scalars": [25]}
    settings["calculators.limits"]["mass_uncertainty"] = {"25": 3}
    points = {"M1": 100, "meta": 110, "y": 0.1, "l3": [0, 3]}
    plain, shifted = bsmscout.evaluate("sarah/scotogenic", points, set=settings, quiet=True)["hs_delta_chi2"]
    assert abs(plain) < 4 < shifted
