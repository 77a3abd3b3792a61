"""The scotogenic model (Ma, hep-ph/0601225): an inert doublet eta and three heavy neutrinos. Masses are in GeV.

V = mu2^2 |eta|^2 + lam1/2 |H|^4 + lam2/2 |eta|^4 + lam3 |H|^2 |eta|^2 + lam4 |H^+ eta|^2
    + lam5/2 [(H^+ eta)^2 + h.c.]

Both functions are vectorized: the first index of each argument and of each output counts the points.
"""

import numpy as np

V, MH, MW, MT, M_NUCLEON = 246.22, 125.25, 80.377, 172.5, 0.939
WIDTH_H, GF, ALPHA, ALPHA_MZ = 4.1e-3, 1.1663787e-5, 1 / 137.036, 1 / 128
F_NUCLEON = 0.3  # the Higgs boson's coupling to a nucleon, over M_NUCLEON / V
BR_TAU_TO_MU = 0.174
CM2 = 3.894e-28  # one 1/GeV^2
LAM1 = MH**2 / V**2


def photon_loop(t):
    """f(t) of the Higgs boson's decay into photons, with t = MH^2 / (4 m^2)."""
    return np.arcsin(np.sqrt(t + 1e-30j)) ** 2


def veltman(a, b):
    """The function of two squared masses in the T parameter, with its series where they are close."""
    d = (a - b) / (a + b)
    with np.errstate(all="ignore"):
        return np.where(abs(d) < 1e-3, (a + b) * d**2 / 3, (a + b) / 2 - a * b / (a - b) * np.log(a / b))


def scalars(mR, mC, lamL, lam2, lam5):
    """mR is the lightest scalar's mass, mC the charged one's, and lamL = lam3 + lam4 + lam5."""
    mI = np.sqrt(mR**2 - lam5 * V**2)
    lam4 = (mR**2 + mI**2 - 2 * mC**2) / V**2
    lam3 = lamL - lam4 - lam5

    # Eigenvalues of the scalars' 2 -> 2 scattering matrix at high energy.
    mean, half = (LAM1 + lam2) / 2, (LAM1 - lam2) / 2
    eigenvalues = [
        *(abs(lam3) + abs(lam) for lam in (lam4, lam5)),
        *(mean + np.hypot(half, lam) for lam in (lam4, lam5)),
        abs(lam3 + 2 * lam4) + 3 * abs(lam5),
        3 * mean + np.hypot(3 * half, 2 * lam3 + lam4),
    ]

    nodes, weights = np.polynomial.legendre.leggauss(12)
    x = (nodes[:, None] + 1) / 2
    integrand = x * (1 - x) * np.log((x * mR**2 + (1 - x) * mI**2) / mC**2)
    splitting = veltman(mC**2, mR**2) + veltman(mC**2, mI**2) - veltman(mR**2, mI**2)

    tW, tt, tC = (MH**2 / (4 * m**2) for m in (MW, MT, mC))
    w_loop = -(2 * tW**2 + 3 * tW + 3 * (2 * tW - 1) * photon_loop(tW)) / tW**2
    top_loop = 8 / 3 * (tt + (tt - 1) * photon_loop(tt)) / tt**2
    charged_loop = -lam3 * V**2 / (2 * mC**2) * (tC - photon_loop(tC)) / tC**2
    invisible = sum(
        (coupling * V) ** 2 / (32 * np.pi * MH) * np.sqrt(np.maximum(1 - 4 * m**2 / MH**2, 0))
        for coupling, m in ((lamL, mR), (lamL - 2 * lam5, mI))
    )
    br_invisible = invisible / (invisible + WIDTH_H)
    return {
        "mI": mI,
        "lam3": lam3,
        "lam4": lam4,
        "mu2sq": mR**2 - lamL * V**2 / 2,
        "bfb": np.sqrt(LAM1 * lam2) + lam3 + np.minimum(0, lam4 - abs(lam5)),
        "unitarity": np.max(eigenvalues, axis=0),
        "S": (weights[:, None] * integrand).sum(axis=0) / (4 * np.pi),
        "T": splitting / (16 * np.pi**2 * ALPHA_MZ * V**2),
        "R_gamgam": abs(1 + charged_loop / (w_loop + top_loop)) ** 2 * (1 - br_invisible),
        "BR_inv": br_invisible,
        "sigma_si": (lamL * F_NUCLEON * M_NUCLEON**2 / (MH**2 * (mR + M_NUCLEON))) ** 2 / (4 * np.pi) * CM2,
    }


def mass_loop(r):
    """The neutrino mass loop at first order in lam5, with r = M^2 over the scalars' mean squared mass."""
    with np.errstate(all="ignore"):
        return np.where(abs(r - 1) < 1e-4, 0.5, 1 / (1 - r) + r * np.log(r) / (1 - r) ** 2)


def dipole_loop(x):
    """The loop of mu -> e gamma, with x = M^2 / mC^2."""
    with np.errstate(all="ignore"):
        exact = (1 - 6 * x + 3 * x**2 + 2 * x**3 - 6 * x**2 * np.log(x)) / (6 * (1 - x) ** 4)
    return np.where(abs(x - 1) < 2e-2, 1 / 12 - (x - 1) / 30, exact)


def leptons(mR, mC, lam5, M1, M2, M3, Y, ordering):
    """Y[n, a, k] couples the lepton flavour a to the heavy neutrino k. Neutrino masses are in eV."""
    M, split = np.stack([M1, M2, M3], axis=1), -lam5[:, None] * V**2
    mean = mR[:, None] ** 2 + split / 2
    loop = M * split / mean * mass_loop(M**2 / mean) / (32 * np.pi**2)
    matrix = 1e9 * np.einsum("nak,nk,nbk->nab", Y, loop, Y)

    # The singular values come heaviest first. The ordering says which of them is state 1, 2 and 3.
    vectors, masses, _ = np.linalg.svd(matrix)
    inverted = ordering == "IO"
    states = np.where(inverted[:, None], [1, 0, 2], [2, 1, 0])
    m, U = np.take_along_axis(masses, states, axis=1), np.take_along_axis(vectors, states[:, None], axis=2).conj()
    s13sq = abs(U[:, 0, 2]) ** 2

    dipole = np.einsum("nak,nk,nbk->nab", Y.conj(), dipole_loop(M**2 / mC[:, None] ** 2), Y)
    rate = 3 * (4 * np.pi) ** 3 * ALPHA / (4 * GF**2) * abs(dipole / (32 * np.pi**2 * mC[:, None, None] ** 2)) ** 2
    return {
        "m_nu": m,  # stored as m_nu_1, m_nu_2 and m_nu_3
        "m_ee": abs(matrix[:, 0, 0]),
        "s12sq": abs(U[:, 0, 1]) ** 2 / (1 - s13sq),
        "s13sq": s13sq,
        "s23sq": abs(U[:, 1, 2]) ** 2 / (1 - s13sq),
        "J": (U[:, 0, 0] * U[:, 1, 1] * U[:, 0, 1].conj() * U[:, 1, 0].conj()).imag,
        "BR_meg": rate[:, 0, 1],
        "BR_tmg": rate[:, 1, 2] * BR_TAU_TO_MU,
    }
