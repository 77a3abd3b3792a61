"""The Standard Model with a real singlet S that has a vacuum value, at tree level.

V = lambda_H (H^dagger H)^2 + lambda_S S^4/4 + lambda_HS (H^dagger H) S^2/2 + mass terms.
"""

import numpy as np

V, MH, WIDTH_SM = 246.22, 125.0, 4.088e-3  # GeV


def observables(mS, sin_theta, vS):
    """The arguments name the columns that it needs; the keys name those that it provides."""
    s, c = sin_theta, np.sqrt(1 - sin_theta**2)
    lambda_H = (MH**2 * c**2 + mS**2 * s**2) / (2 * V**2)
    lambda_S = (MH**2 * s**2 + mS**2 * c**2) / (2 * vS**2)
    lambda_HS = (mS**2 - MH**2) * s * c / (V * vS)

    # h -> S S, where it is open, dilutes every Standard Model channel.
    coupling = s * c * (MH**2 + 2 * mS**2) * (s / V + c / vS)
    width_SS = coupling**2 * np.sqrt(np.maximum(1 - 4 * mS**2 / MH**2, 0)) / (32 * np.pi * MH)
    mu = c**4 * WIDTH_SM / (c**2 * WIDTH_SM + width_SS)

    # The largest eigenvalue of the scalars' 2 -> 2 scattering matrix at high energy.
    largest = (6 * lambda_H + 3 * lambda_S + np.hypot(6 * lambda_H - 3 * lambda_S, 2 * lambda_HS)) / 2
    return {"lambda_H": lambda_H, "lambda_S": lambda_S, "lambda_HS": lambda_HS, "mu": mu, "largest_eigenvalue": largest}
