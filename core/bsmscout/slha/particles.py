"""What the PDG codes of the Standard Model, the MSSM and the NMSSM say of their particles."""

SPARTICLES = range(1_000_001, 3_000_000)
_FAMILIES = (1_000_000, 2_000_000)
_CHARGED_FERMIONS = (1, 2, 3, 4, 5, 6, 11, 13, 15)

CHARGED = frozenset(
    [*(family + code for family in (0, *_FAMILIES) for code in _CHARGED_FERMIONS), 24, 37, 1_000_024, 1_000_037]
)
GLUINO = 1_000_021
NEUTRAL_SPARTICLES = frozenset(
    [
        *(family + neutrino for family in _FAMILIES for neutrino in (12, 14, 16)),
        *(1_000_022, 1_000_023, 1_000_025, 1_000_035, 1_000_045),  # with the fifth neutralino of the NMSSM
        1_000_039,  # the gravitino
    ]
)
"""Those without charge or colour."""
WEAK_BOSONS = frozenset([23, 24, -24])
