"""The MSSM's loops against the low-energy theorem, which needs only the determinants of the mass matrices."""

import numpy as np
import pytest

import bsmscout
from bsmscout.slha import Document, write_card
from bsmscout_plugins.calculators.higgstools.sparticle_loops import loop_couplings
from bsmscout_plugins.calculators.spheno import SPECTRUM, SPheno
from higgstools.scalars import real
from programs.fixtures import needs_spheno, started

VEV, W, Z, HEAVY = 246.0, 80.37, 91.1876, 1e5
THIRD = {6: ("STOPMIX", "YU", "AU", 1.0), 5: ("SBOTMIX", "YD", "AD", 0.3), 15: ("STAUMIX", "YE", "AE", 0.3)}


def matrices(vd, vu, mu, wino, soft, trilinear):
    found = {"chargino": np.array([[wino, 2**0.5 * W * vu / VEV], [2**0.5 * W * vd / VEV, mu]])}
    for code, isospin, charge, own, other in (6, 0.5, 2 / 3, vu, vd), (5, -0.5, -1 / 3, vd, vu), (15, -0.5, -1, vd, vu):
        d_term, y = Z**2 * (vd**2 - vu**2) / VEV**2, THIRD[code][3] / 2**0.5
        right, mixed = charge * (1 - W**2 / Z**2) * d_term, y * (trilinear * own - mu * other)
        common = soft.get(code, HEAVY) ** 2 + (y * own) ** 2
        found[code] = np.array([[common + isospin * d_term - right, mixed], [mixed, 1.2 * common + right]])
        found[code][1, 1] -= 0.2 * (y * own) ** 2
    return found


def spectrum(beta, higgs, **model):
    found = matrices(VEV * np.cos(beta), VEV * np.sin(beta), **model)
    left, charginos, right = np.linalg.svd(found["chargino"])
    masses = {(code + base,): HEAVY for code in (1, 2, 3, 4, 11, 13) for base in (1_000_000, 2_000_000)}
    masses |= {(25,): higgs, (37,): HEAVY, (1000024,): charginos[0], (1000037,): charginos[1]}
    arrays, blocks = {"UMIX": left.T, "VMIX": right}, {"HMIX": {(1,): model["mu"], (2,): np.tan(beta), (3,): VEV}}
    for code, (mixing, yukawa, trilinear, y) in THIRD.items():
        squares, vectors = np.linalg.eigh(found[code])
        masses |= {(1_000_000 * k + code,): square**0.5 for k, square in enumerate(squares, 1)}
        arrays[mixing], blocks[yukawa], blocks[trilinear] = vectors.T, {(3, 3): y}, {(3, 3): model["trilinear"]}
    blocks |= {name: {(i + 1, j + 1): x for (i, j), x in np.ndenumerate(array)} for name, array in arrays.items()}
    card = write_card(blocks | {"MASS": masses, "ALPHA": {(): beta - np.pi / 2}})
    return Document(card if isinstance(card, bytes) else card.encode())


@pytest.mark.parametrize(
    "model",
    [
        {"mu": 200, "wino": 150, "soft": {}, "trilinear": 0},
        {"mu": -200, "wino": 150, "soft": {}, "trilinear": 0},
        {"mu": 300, "wino": HEAVY, "soft": {6: 500}, "trilinear": 1200},
        {"mu": 1500, "wino": HEAVY, "soft": {5: 400, 15: 300}, "trilinear": 100},
    ],
    ids=["charginos", "negative mu", "stops", "sbottoms and staus"],
)
def test_a_light_higgs_boson_follows_the_low_energy_theorem(model):
    """At 0.1 GeV, all of t, b, tau and W are heavy too."""
    beta = np.arctan(3.0)
    above, below = (matrices(VEV * np.cos(beta) * k, VEV * np.sin(beta) * k, **model) for k in (1.001, 0.999))
    slope = {key: np.log(np.linalg.det(above[key]) / np.linalg.det(below[key])) / 0.002 for key in above}
    photons = 4 / 3 * slope["chargino"] + (4 / 3 * slope[6] + slope[5] / 3 + slope[15]) / 6
    expected = {"gg": 1 + (slope[6] + slope[5]) / 6 / (8 / 3), "gamgam": 1 + photons / (4 / 3 * 8 / 3 - 7)}
    assert abs(expected["gamgam"] - 1) > 0.02
    assert loop_couplings(spectrum(beta, 0.1, **model), 25) == pytest.approx(expected, abs=1e-3)


def test_without_the_blocks_of_the_mssm_there_are_no_such_couplings():
    assert loop_couplings(Document(b"BLOCK MASS\n 25 125\n"), 25) == {}


@needs_spheno
@pytest.mark.parametrize(
    ("left", "right", "trilinear", "gluino", "expected"),
    [(3000, 3000, 4000, 3000, 0.9999), (1000, 1000, 2400, 3000, 0.9131), (500, 500, 80, 1000, 1.0410)],
    ids=["heavy", "mixed", "unmixed"],
)
def test_the_stops_count_as_in_sphenos_own_loops(tmp_path, left, right, trilinear, gluino, expected):
    """The values are from SPheno 4.0.5, with two changes to the coupling of h in its `CalculateBR_MSSM`.

    It has no QCD factor, and takes the parameters at the scale Q. Unchanged, it gives 1.077, 1.022 and 1.129.
    """
    given = {1: 100, 2: 600, 3: gluino, 11: trilinear, 12: 0, 13: 0, 23: 800, 25: 10, 26: 2000, 43: left, 46: right}
    given |= dict.fromkeys(range(31, 37), 2000) | dict.fromkeys((41, 42, 44, 45, 47, 48), 4000) | {49: 3000}
    blocks = {"MODSEL": {1: 0}, "SMINPUTS": {3: 0.1184, 5: 4.18, 6: 173.1}, "EXTPAR": given}
    made = started(SPheno, tmp_path, blocks=blocks).evaluate_point({})[SPECTRUM]
    assert loop_couplings(Document(made), 25)["gg"] == pytest.approx(expected, abs=2e-3)


@real
@needs_spheno
def test_light_charginos_show_in_the_signal_strengths():
    points = {"M1": 60, "M2": [1000, 150, 150], "mu": [1500, 200, -200], "tanb": 3, "mA": 3000}
    settings = {"calculators.smodels": False, "constraints": False, "calculators.higgstools.mass_uncertainty.25": 10}
    settings |= {"parameters.mu.range": [-200, 1500], "parameters.tanb.range": [3, 9], "parameters.At": 6000}
    heavy, more, fewer = bsmscout.evaluate("pmssm/electroweakinos", points, set=settings, quiet=True)["hs_delta_chi2"]
    assert abs(more - heavy) > 1 and abs(fewer - heavy) > 1
