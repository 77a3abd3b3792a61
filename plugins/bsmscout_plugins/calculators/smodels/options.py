"""The options of the calculator `smodels`."""

from typing import Annotated, Literal

from pydantic import Field

from bsmscout.plugin import InputFile, MachinePath, Options
from bsmscout_plugins.option_parts import EarlierFile

_Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class SModelSOptions(Options):
    """The spectrum, the source of its cross sections, and the analyses. The defaults are those of SModelS."""

    spectrum: EarlierFile = "spheno/SPheno.spc"
    """Another calculator's SLHA file, with masses and decay tables."""
    cross_sections: Literal["spectrum", "pythia6"] = "spectrum"
    """The XSECTION blocks of the spectrum; or, for the MSSM, leading order from the Pythia 6 that SModelS ships."""
    events: int = Field(10_000, ge=100, le=1_000_000)
    """Pythia's events for each point and energy."""
    database: MachinePath | None = None
    """The folder or .pcl file of the database. By default, the environment variable BSMSCOUT_SMODELS_DATABASE."""
    analyses: list[str] = Field(["all"], min_length=1)
    """Which analyses to use. A name may have wildcards, as in "ATLAS-*"."""
    energies: list[Annotated[float, Field(gt=0, lt=1000)]] | None = Field(None, min_length=1)
    """Use only the analyses at these collision energies, in TeV. A point needs cross sections at each one in use."""
    model: Literal["mssm", "nmssm", "dgmssm", "idm"] = "mssm"
    """SModelS's list of new particles."""
    particles: InputFile | None = None
    """In place of `model`: an SLHA file with a QNUMBERS block for each new particle."""
    combine_regions: bool = False
    """Combine the signal regions of an analysis that has a statistical model. It is stronger, and much slower."""
    sigma_cut: _Size = 0.005
    """In fb. A signature with a smaller cross section is dropped."""
    mass_gap: _Size = 5.0
    """In GeV. A decay between closer masses counts as unseen."""
