"""The working memory of the kernels: a record that holds each quantity for a block of points.

Every step loops over the lanes of one block. The offsets are constants, so LLVM turns those loops into vector
instructions. The arithmetic is strict IEEE, so a point's result does not depend on its lane or its neighbours.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from bsmscout.plugin import Ints

Block: TypeAlias = Any
Vector: TypeAlias = tuple[float, float, float]

LANES = 32
STATES = ("h", "H1", "H2", "A1", "A2", "C1", "C2")
EVEN, ODD, NEUTRAL, CHARGED = STATES[:3], STATES[3:5], STATES[:5], STATES[5:]
FIRST_ODD, FIRST_CHARGED = 3, 5
PRODUCTIONS = ("ggF", "VBF", "VH", "ttH")
DECAYS = ("gamgam", "ZZ", "WW", "tautau", "bb", "Zgam")

# Each field, with the column names of its entries; a bare shape is working space.
_FIELDS: dict[str, Any] = {
    "angle": ["alpha1", "alpha2", "alpha3", "gamma1", "gamma2"],
    "tan_beta": ["tan_beta1", "tan_beta2"],
    "mass": [f"m{state}" for state in STATES],
    "soft": ["m12sq", "m13sq", "m23sq"],
    "sin": (5,),
    "cos": (5,),
    "vev": (3,),
    "state": (7, 3),
    "kV": [f"kV_{state}" for state in EVEN],
    "kf": [f"kf_{state}" for state in NEUTRAL] + [f"xi_{state}" for state in CHARGED],
    "misalignment": ["sin_a1_b1", "sin_a2_b2"],
    "y_top": "y_top",
    "quartic": [f"lambda{k}" for k in range(1, 13)],
    "quadratic": ["m11sq", "m22sq", "m33sq"],
    "bfb": [f"bfb_{k}" for k in (11, 22, 33, 12, 13, 23, 123)],
    "matrix": (4, 6),
    "uni": [f"uni_{k:02}" for k in range(1, 22)],
    "log_mass2": (7,),
    "self_energy": (2,),
    "S": "S",
    "T": "T",
    "U": "U",
    "ellipse": "ST_ellipse",
    "g_hCC": ["g_h_C1_C1", "g_h_C2_C2"],
    "charged_loop": (2, 2),
    "loop_ratio": ["R_gamgam", "R_Zgam"],
    "width_h": "width_h",
    "mu": [[f"mu_{production}_{decay}" for decay in DECAYS] for production in PRODUCTIONS],
    "chebyshev": (3,),
    "wilson": (3,),
    "bsgamma": "BR_bsgamma",
}
_ENTRIES = {field: np.full(names, "") if type(names) is tuple else np.array(names) for field, names in _FIELDS.items()}

BLOCK = np.dtype([(field, np.float64, (*names.shape, LANES)) for field, names in _ENTRIES.items()], align=True)

_ROWS = {str(name): row for row, name in enumerate(name for names in _ENTRIES.values() for name in names.flat)}
_ROWS |= {f"kappa_{k}": _ROWS["kV_h"] for k in "WZ"} | {f"kappa_{k}": _ROWS["kf_h"] for k in "UDL"}


def columns_of(*fields: str) -> tuple[str, ...]:
    return tuple(str(name) for field in fields for name in _ENTRIES[field].flat)


def rows_of(columns: Iterable[str]) -> Ints:
    """Where these columns are, in a block seen as an array of shape (rows, LANES)."""
    return np.array([_ROWS[name] for name in columns], dtype=np.int64)


NEW_MASSES = columns_of("mass")[1:]
PARAMETERS = (*columns_of("angle", "tan_beta"), *NEW_MASSES, *columns_of("soft"))
