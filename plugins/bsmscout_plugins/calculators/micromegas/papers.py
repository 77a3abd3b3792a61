"""The papers to cite for the calculations that a scan uses."""

from collections.abc import Collection

_PROGRAM = """@article{Belanger:2018ccd,
  author = {B{\\'e}langer, G. and Boudjema, F. and Goudelis, A. and Pukhov, A. and Zald{\\'i}var, B.},
  title = {{micrOMEGAs5.0: Freeze-in}},
  journal = {Comput. Phys. Commun.}, volume = {231}, pages = {173--186}, year = {2018}, eprint = {1801.03509}
}"""
_NUCLEONS = """@article{Belanger:2008sj,
  author = {B{\\'e}langer, G. and Boudjema, F. and Pukhov, A. and Semenov, A.},
  title = {{Dark matter direct detection rate in a generic model with micrOMEGAs 2.2}},
  journal = {Comput. Phys. Commun.}, volume = {180}, pages = {747--767}, year = {2009}, eprint = {0803.2360}
}"""
_EXPERIMENTS = """@article{Belanger:2020gnr,
  author = {B{\\'e}langer, G. and Mjallal, A. and Pukhov, A.},
  title = {{Recasting direct detection limits within micrOMEGAs and implication for non-standard Dark Matter
            scenarios}},
  journal = {Eur. Phys. J. C}, volume = {81}, pages = {239}, year = {2021}, eprint = {2003.08621}
}"""


def citations(tasks: Collection[str]) -> tuple[str, ...]:
    """`tasks` are those of the driver."""
    recast = any(task.startswith("dd_pvalue") for task in tasks)
    return (_PROGRAM, *[_NUCLEONS] * ("nucleon" in tasks), *[_EXPERIMENTS] * recast)
