"""Standard Model inputs. Masses and widths are in GeV."""

import math

GF = 1.1663787e-5
ALPHA = 1 / 137.036
V = (math.sqrt(2) * GF) ** -0.5
MH, MW, MZ, MT = 125.0, 80.379, 91.1876, 172.5
WIDTH_W, WIDTH_Z = 2.085, 2.4952
CW = MW / MZ
SW2 = 1 - CW**2

LOOP_FERMIONS = (
    (MT, 3.0, 2 / 3, 0.5),
    (4.75, 3.0, -1 / 3, -0.5),
    (1.40, 3.0, 2 / 3, 0.5),
    (1.77686, 1.0, -1.0, -0.5),
)
"""Mass, colours, charge and weak isospin of t, b, c and tau."""

# The SM Higgs boson: LHC Higgs cross section working group, arXiv:1610.07922.
WIDTH_H = 4.088e-3
BR_FERMIONIC = 0.5824 + 0.06272 + 2.176e-4 + 0.02891 + 0.08187  # bb, tautau, mumu, cc, and gg through quark loops
BR_VECTORS = 0.2137 + 0.02619  # WW, ZZ
BR_GAMGAM, BR_ZGAM = 2.270e-3, 1.533e-3

HEAVIEST = 3400.0
"""The largest scalar mass. The series for B -> Xs gamma ends just above it, and U is good to 1e-5 up to it."""
