"""Two models whose allowed planes are known from formulas that the scan does not use. No setting was tuned on them.

Each is scanned in the parameters of its Lagrangian. The answer comes from the inverse map, from masses and angles.
"""

from itertools import product

import numpy as np

VEV, HIGGS, HIGGS_WINDOW, LEAST_SIGNAL = 246.22, 125.25, 0.5, 0.9
SINGLET_VEVS, PORTAL = (20.0, 2000.0), 6.0
OSCILLATIONS = {
    "dm21": (6.92e-5, 8.05e-5),
    "dm31": (2.45e-3, 2.58e-3),
    "s12sq": (0.275, 0.345),
    "s13sq": (0.0203, 0.0239),
    "s23sq": (0.435, 0.585),
}


def _largest_eigenvalue(lamH, lamS, lamHS):
    return 3 * lamH + 1.5 * lamS + np.hypot(3 * lamH - 1.5 * lamS, lamHS)


def singlet(lamH, lamS, lamHS, vS):
    """V = lamH |H|^4 + lamS S^4 / 4 + lamHS |H|^2 S^2 / 2 + mass terms, with a vev for both fields."""
    hh, ss, hs = 2 * lamH * VEV**2, 2 * lamS * vS**2, lamHS * VEV * vS
    split = np.hypot(ss - hh, 2 * hs)
    light, heavy = (hh + ss - split) / 2, (hh + ss + split) / 2
    sine = np.sin(np.arctan2(2 * hs, ss - hh) / 2)
    masses = {"mh_squared": light, "mS": np.sqrt(heavy), "sin_theta": sine}
    return masses | {"signal": 1 - sine**2, "eigenvalue": _largest_eigenvalue(lamH, lamS, lamHS)}


def singlet_known():
    mass, sine = np.meshgrid(130 * (3000 / 130) ** np.linspace(5e-4, 1 - 5e-4, 600), np.linspace(-0.3999, 0.3999, 600))
    allowed = np.zeros(mass.shape, dtype=bool)
    for light, vS in product((HIGGS - HIGGS_WINDOW, HIGGS + HIGGS_WINDOW), np.geomspace(*SINGLET_VEVS, 40)):
        lamH = (light**2 * (1 - sine**2) + mass**2 * sine**2) / (2 * VEV**2)
        lamS = (light**2 * sine**2 + mass**2 * (1 - sine**2)) / (2 * vS**2)
        lamHS = (mass**2 - light**2) * sine * np.sqrt(1 - sine**2) / (VEV * vS)
        boxed = (lamH > 0.01) & (lamH < 6) & (lamS > 1e-3) & (lamS < 10) & (abs(lamHS) < PORTAL)
        allowed |= boxed & (1 - sine**2 >= LEAST_SIGNAL) & (_largest_eigenvalue(lamH, lamS, lamHS) <= 8 * np.pi)
    x = np.log(mass[allowed] / 130) / np.log(3000 / 130)
    return np.histogram2d(x, sine[allowed], 100, [(0, 1), (-0.4, 0.4)])[0] > 0


def majorana(m_ee, m_mm, m_tt, m_em, m_et, m_mt, p_em, p_et, p_mt):
    """A symmetric neutrino mass matrix in eV, with its three physical phases, read as normal ordering."""
    em, et, mt = m_em * np.exp(1j * p_em), m_et * np.exp(1j * p_et), m_mt * np.exp(1j * p_mt)
    matrix = np.array([[m_ee, em, et], [em, m_mm, mt], [et, mt, m_tt]]).transpose(2, 0, 1)
    squares, mixing = np.linalg.eigh(matrix @ matrix.conj())
    share = np.abs(mixing) ** 2
    angles = {"s13sq": share[:, 0, 2], "s12sq": share[:, 0, 1] / (1 - share[:, 0, 2])}
    masses = {"dm21": squares[:, 1] - squares[:, 0], "dm31": squares[:, 2] - squares[:, 0]}
    return angles | masses | {"s23sq": share[:, 1, 2] / (1 - share[:, 0, 2]), "m_light": np.abs(squares[:, 0]) ** 0.5}


def majorana_known():
    """m_ee is the size of a sum of three terms with free phases, so the triangle inequality bounds it."""
    light = np.geomspace(1.0001e-4, 0.0999, 1000)[:, None]
    dm21, dm31, s12, s13 = np.array(list(product(*(np.linspace(*ends, 5) for ends in [*OSCILLATIONS.values()][:4])))).T
    masses = light, np.sqrt(light**2 + dm21), np.sqrt(light**2 + dm31)
    terms = np.array([(1 - s12) * (1 - s13) * masses[0], s12 * (1 - s13) * masses[1], s13 * masses[2]])
    low, high = (2 * terms.max(axis=0) - terms.sum(axis=0)).min(axis=1), terms.sum(axis=0).max(axis=1)
    edges = np.geomspace(1e-4, 0.1, 101)
    return ((edges[1:] > low[:, None]) & (edges[:-1] < high[:, None])).reshape(100, 10, 100).any(axis=1)


def _manifest(function, parameters, constraints, axes, plane):
    calculator = {"use": "python", "function": f"{__file__}:{function}", "vectorized": True}
    tables = {"parameters": parameters, "calculators": {"model": calculator}, "constraints": constraints, "axes": axes}
    return tables | {"report": {"planes": [plane]}, "run": {"keep": "valid"}}


SINGLET = _manifest(
    "singlet",
    {
        "lamH": {"range": [0.01, 6], "map": "log"},
        "lamS": {"range": [1e-3, 10], "map": "log"},
        "lamHS": {"range": [-PORTAL, PORTAL]},
        "vS": {"range": list(SINGLET_VEVS), "map": "log"},
    },
    {
        "mh_squared": {"min": (HIGGS - HIGGS_WINDOW) ** 2, "max": (HIGGS + HIGGS_WINDOW) ** 2},
        "signal": {"min": LEAST_SIGNAL},
        "eigenvalue": {"max": 8 * np.pi},
    },
    {"mS": {"range": [130, 3000], "map": "log"}, "sin_theta": {"range": [-0.4, 0.4]}},
    ["mS", "sin_theta"],
)
MAJORANA = _manifest(
    "majorana",
    {"m_ee": {"range": [1e-4, 0.1], "map": "log"}}
    | {f"m_{pair}": {"range": [0, 0.12]} for pair in ("mm", "tt", "em", "et", "mt")}
    | {f"p_{pair}": {"range": [0, 2 * np.pi], "periodic": True} for pair in ("em", "et", "mt")},
    {name: {"min": low, "max": high} for name, (low, high) in OSCILLATIONS.items()},
    {"m_light": {"range": [1e-4, 0.1], "map": "log"}},
    ["m_light", "m_ee"],
)
MODELS = {"singlet": (SINGLET, singlet_known), "majorana": (MAJORANA, majorana_known)}
