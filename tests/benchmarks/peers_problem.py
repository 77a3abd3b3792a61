"""The problem that every scanner in peers.py is given, and the check of what each one stored."""

import numpy as np

PARAMETERS = [f"x{i}" for i in range(16)]
BOX = [-1.0, 1.0]
# No two formulas share a parameter, so a scanner that calls one function per observable also passes 16 numbers in all.
FORMULAS = {
    "a": "x0*x0 + x1*x1 + x2*x2 + x3*x3 + x4*x4 + x5*x5",
    "b": "x6*x7 + x8*x9 - x10",
    "c": "sqrt(x11*x11 + x12*x12) + sin(x13*x14) - x15",
}
BOUNDS = {"a": [0.5, 1.5], "b": [-0.3, 0.3], "c": [0.25, 1.0]}
COLUMNS = PARAMETERS + list(FORMULAS)
POPULATION, STEP, BINS = 12, 0.25, 100  # BSMArt's defaults for CMA-ES with HBOS in 16 dimensions


def verify(table, size, tolerance):
    """Raise unless `table` holds `size` different points of the box, with the right observables and `valid` flags."""
    if len(table) != size or table[PARAMETERS[:4]].duplicated().mean() > 0.01:
        raise ValueError(f"expected {size:,} different points, found {len(table):,} rows or many repeats")
    values = {name: table[name].to_numpy() for name in PARAMETERS}
    if not all(BOX[0] <= column.min() and column.max() <= BOX[1] for column in values.values()):
        raise ValueError("a parameter is missing or outside the box")
    margin = np.full(size, np.inf)
    for name, formula in FORMULAS.items():
        expected = eval(formula, {"sqrt": np.sqrt, "sin": np.sin}, values)
        if not np.allclose(table[name], expected, rtol=0, atol=tolerance):
            raise ValueError(f"{name} disagrees with its formula")
        low, high = BOUNDS[name]
        margin = np.minimum(margin, np.minimum(expected - low, high - expected))
    if ((table["valid"] != (margin >= 0)) & (abs(margin) > tolerance)).any():
        raise ValueError("a point's validity disagrees with the bounds")
