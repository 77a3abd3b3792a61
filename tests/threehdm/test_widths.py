"""The collider inputs against quadrature, sum rules, and the textbook 2HDM (Djouadi, hep-ph/0503173)."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.integrate import quad

from bsmscout_plugins.calculators.threehdm import loops, widths
from threehdm.points import V, at, box_points, reference_point, rotations, with_soft_masses

GF, MW, MZ, MT = 1.1663787e-5, 80.379, 91.1876, 172.5
TAN_BETA, COS_BA = 2.0, 0.2


def kallen(x, y):
    return (1 - x - y) ** 2 - 4 * x * y


def integral(function, low, high, peak):
    return quad(function, low, high, points=[peak] if low < peak < high else None, epsabs=0, epsrel=1e-9, limit=300)[0]


def two_doublets(**masses):
    """The first doublet has almost no vacuum value and does not mix. That leaves a Type-I 2HDM of h, H2, A2 and C2."""
    point = {"tan_beta1": 1e3, "alpha1": np.arctan(1e3), "alpha3": 0.0, "gamma1": 0.0, "gamma2": 0.0}
    point |= {"tan_beta2": TAN_BETA, "alpha2": np.arctan(TAN_BETA) + np.arcsin(COS_BA)}
    point |= {"mH1": 990.0, "mA1": 990.0, "mC1": 990.0, "mH2": 400.0, "mA2": 700.0, "mC2": 600.0} | masses
    return at(with_soft_masses(point, rotations(point)[1], "mA1", "mA2"))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(box_points)
def test_sum_rules_and_closed_channels(point):
    p = at(point)
    even, odd, charged = ("h", "H1", "H2"), ("A1", "A2"), ("C1", "C2")
    assert sum(p[f"kV_{s}"] ** 2 for s in even) == pytest.approx(1)
    assert sum(p[f"kV_{s}"] * p[f"kf_{s}"] for s in even) == pytest.approx(1)
    assert sum(p[f"xi_{c}"] ** 2 for c in charged) == pytest.approx(p["tan_beta2"] ** -2)
    for s in even:
        assert p[f"kV_{s}"] ** 2 + sum(p[f"cZ_{s}_{a}"] ** 2 for a in odd) == pytest.approx(1)
    for c in charged:
        assert sum(p[f"cW_{s}_{c}"] ** 2 for s in even + odd) == pytest.approx(2)
    assert p["BR_t_C1_b"] + p["BR_t_C2_b"] < 1
    for name in (name for name in p if name.startswith("width_") and name != "width_h"):
        parent, *daughters = (p.get(f"m{state}", 0) for state in name.split("_")[1:])
        assert p[name] > -1e-300 if parent > sum(daughters) else p[name] == 0, name


@pytest.mark.parametrize("gap", [1, 30, 78, 82, 91, 100, 300, 850])
def test_decays_with_a_vector_boson_against_quadrature(gap):
    p = at(reference_point(1, mH1=130.0 + gap, mA1=130.0, mC1=130.0))
    parent = 130.0 + gap
    for name, states, mass, width in (("Z_A1", 1, MZ, 2.4952), ("W_C1", 2, MW, 2.085)):

        def spectrum(s, mass=mass, width=width):
            resonance = mass * width / ((s - mass**2) ** 2 + (mass * width) ** 2) / np.pi
            return max(kallen(130**2 / parent**2, s / parent**2), 0) ** 1.5 * resonance

        strength = states * p[f"c{name[0]}_H1_{name[2:]}"] ** 2 * parent**3 / (16 * np.pi * V**2)
        assert p[f"width_H1_{name}"] == pytest.approx(
            strength * integral(spectrum, 0, gap**2, mass**2), rel=1e-5, abs=0
        )


def top_width(s):
    return GF * s**1.5 * (1 - MW**2 / s) ** 2 * (1 + 2 * MW**2 / s) / (8 * np.sqrt(2) * np.pi)


@pytest.mark.parametrize("mass", [100.0, 150.0, 172.0, 175.0, 200.0, 1000.0])
def test_the_decay_to_an_off_shell_top_against_quadrature(mass):
    def spectrum(s):
        two_body = 3 * GF * MT**2 * mass * (1 - s / mass**2) ** 2 / (4 * np.sqrt(2) * np.pi * TAN_BETA**2)
        resonance = top_width(s) * MT**2 / np.sqrt(s) / ((s - MT**2) ** 2 + (MT * top_width(MT**2)) ** 2) / np.pi
        return two_body * resonance

    expected = integral(spectrum, MW**2, mass**2, MT**2)
    assert two_doublets(mC2=mass)["width_C2_tb"] == pytest.approx(expected, rel=1e-5, abs=0)


def test_two_body_widths_of_the_2hdm():
    p = two_doublets()
    unit = GF / (8 * np.sqrt(2) * np.pi)

    def vector(coupling2, parent, daughter, boson):
        return unit * coupling2 * parent**3 * kallen(daughter**2 / parent**2, boson**2 / parent**2) ** 1.5

    # The widths of Z, W and top move these by a few per cent.
    assert p["width_A2_Z_h"] == pytest.approx(vector(COS_BA**2, 700, 125, MZ), rel=0.03)
    assert p["width_A2_Z_H2"] == pytest.approx(vector(1 - COS_BA**2, 700, 400, MZ), rel=0.03)
    assert p["width_C2_W_H2"] == pytest.approx(vector(1 - COS_BA**2, 600, 400, MW), rel=0.03)
    assert two_doublets(mC2=200.0)["width_A2_W_C2"] == pytest.approx(2 * vector(1, 700, 200, MW), rel=0.03)
    fermions = 2 * unit * 600 / TAN_BETA**2
    assert p["width_C2_tb"] == pytest.approx(3 * fermions * MT**2 * (1 - MT**2 / 600**2) ** 2, rel=0.03)
    assert p["width_C2_taunu"] == pytest.approx(fermions * 1.77686**2, rel=1e-4)
    assert p["width_C2_cs"] == pytest.approx(3 * 0.973**2 * fermions * (0.63**2 + 0.055**2), rel=1e-4)


def test_the_2hdm_coupling_of_three_cp_even_states():
    """Kanemura, Okada, Senaha and Yuan, hep-ph/0408364. The Z3 forbids lambda5, so their M is the CP-odd mass."""
    p, beta = two_doublets(), np.arctan(TAN_BETA)
    alpha = p["alpha2"] - np.pi / 2
    bracket = (2 * 125**2 + 400**2) * np.sin(2 * alpha) - 700**2 * (3 * np.sin(2 * alpha) - np.sin(2 * beta))
    coupling = COS_BA * bracket / (V * np.sin(2 * beta))
    expected = coupling**2 * np.sqrt(1 - 4 * 125**2 / 400**2) / (32 * np.pi * 400)
    assert p["width_H2_h_h"] == pytest.approx(expected, rel=1e-4)


def test_the_top_decay_of_the_2hdm():
    width = GF * MT**3 * (1 - 120**2 / MT**2) ** 2 / (8 * np.sqrt(2) * np.pi * TAN_BETA**2)
    assert two_doublets(mC2=120.0)["BR_t_C2_b"] == pytest.approx(width / (width + top_width(MT**2)), rel=0.005)


def test_loop_decays_of_a_standard_model_higgs():
    """The working group's widths (arXiv:1610.07922) include higher orders of a few per cent."""
    amplitudes = np.add(loops.w_loop(125.0), loops.fermion_loop(125.0, False))
    assert widths.to_photons(*amplitudes, 125.0) == pytest.approx([2.270e-3 * 4.088e-3, 1.533e-3 * 4.088e-3], rel=0.03)


def test_a_second_state_at_125_gev_decays_as_the_first_would():
    """With equal masses, turning alpha1 by a right angle exchanges h and H1 and leaves the potential as it is."""
    point = reference_point(2, mH1=125.0, alpha2=0.0, alpha3=0.0)
    first, second = at(point), at(point | {"alpha1": point["alpha1"] - np.pi / 2})
    standard = widths.to_photons(*np.add(loops.w_loop(125.0), loops.fermion_loop(125.0, False)), 125.0)
    ratios = np.array([second["width_H1_gamgam"], second["width_H1_Zgam"]]) / standard
    assert ratios == pytest.approx([first["R_gamgam"], first["R_Zgam"]], rel=1e-9)


@pytest.mark.parametrize("mass", [150.0, 340.0, 350.0, 900.0])
def test_the_cp_odd_decay_to_photons_against_a_feynman_parameter(mass):
    def triangle(tau):
        """f(tau) = -1/2 times the integral of ln(1 - 4 x (1 - x)/tau - i0)/x."""
        if tau >= 1:
            return -quad(lambda x: np.log(1 - 4 * x * (1 - x) / tau) / x, 0, 1)[0] / 2
        low, high = (1 - np.sqrt(1 - tau)) / 2, (1 + np.sqrt(1 - tau)) / 2
        real = quad(lambda x: np.log(abs(1 - 4 * x * (1 - x) / tau)) / x, 0, 1, points=[low, high], limit=300)[0]
        return -(real - 1j * np.pi * np.log(high / low)) / 2

    weights = {MT: 4 / 3, 1.40: 4 / 3, 4.75: -1 / 3, 1.77686: -1}  # colours, squared charge, and the coupling's sign
    amplitude = sum(2 * weight * (2 * m / mass) ** 2 * triangle((2 * m / mass) ** 2) for m, weight in weights.items())
    expected = GF * mass**3 * abs(amplitude / TAN_BETA / 137.036) ** 2 / (128 * np.sqrt(2) * np.pi**3)
    assert two_doublets(mA2=mass)["width_A2_gamgam"] == pytest.approx(expected, rel=1e-5, abs=0)


def test_a_heavy_top_couples_three_halves_as_strongly_to_an_odd_state():
    ratios = np.abs(loops.fermion_loop(100.0, True)) / np.abs(loops.fermion_loop(100.0, False))
    assert ratios == pytest.approx([1.5, 1.5], rel=0.15)  # the bottom loop enters with opposite signs
