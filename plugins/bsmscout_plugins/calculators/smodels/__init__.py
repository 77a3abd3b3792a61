"""The LHC's limits on simplified models, with SModelS. See docs/smodels.md."""

import math
import re
from collections.abc import Mapping
from typing import Any

from bsmscout.plugin import CalculatorContext, InputError, PointCalculator, PointFailed, Unphysical, Variable
from bsmscout.slha import Document, plain_text

from .completeness import check_cross_sections, check_decays
from .library import SModelSLibrary
from .options import SModelSOptions

TESTED = "smodels.slha"
_SECTION = re.compile(r"^(?=[ \t]*(?:block|decay|xsection))", re.IGNORECASE | re.MULTILINE)
_READ_BY_SMODELS = re.compile(r"\s*(block\s+mass|decay|xsection)\s", re.IGNORECASE)
_CROSS_SECTION = re.compile(r"\s*xsection\s", re.IGNORECASE)


class SModelS(PointCalculator):
    """The largest ratio r of a spectrum's predicted rate to a 95% limit of the LHC, and the analysis that gives it."""

    options_model = SModelSOptions
    default_timeout = 1800.0
    provides = ("smodels_r", "smodels_analysis", "smodels_r_expected", "smodels_results")
    variables = (Variable("smodels_analysis", "text"),)
    provides_files = (TESTED,)
    citations = (
        """@article{Kraml:2013mwa,
  author = {Kraml, Sabine and others},
  title = {{SModelS: a tool for interpreting simplified-model results from the LHC and its application to
            supersymmetry}},
  journal = {Eur. Phys. J. C}, volume = {74}, pages = {2868}, year = {2014}, eprint = {1312.4175}
}""",
        """@article{Altakach:2024jwk,
  author = {Altakach, Mohammad Mahdi and others},
  title = {{SModelS v3: going beyond $\\mathcal{Z}_2$ topologies}},
  eprint = {2409.12942}, archivePrefix = {arXiv}, year = {2024}
}""",
    )
    options: SModelSOptions

    def __init__(self, options: SModelSOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        self.needs_files = [options.spectrum]

    def setup(self) -> Mapping[str, str]:
        self.library = SModelSLibrary(self.options, self.context)
        return self.library.versions()

    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        given = point[self.options.spectrum]
        try:
            slha = self._complete(given)
        except InputError as error:
            raise PointFailed(str(error), {"spectrum.slha": given}) from error
        except PointFailed as error:
            error.evidence["spectrum.slha"] = given
            raise
        found = sorted(self.library.compare(slha), key=lambda each: (-each.observed, each.analysis))
        if not all(0 <= each.observed < math.inf for each in found):
            raise PointFailed("SModelS gave an r that is negative or not finite", {TESTED: slha})
        result: dict[str, Any] = {"smodels_r": 0.0, "smodels_results": len(found), TESTED: slha}
        if found:
            expected = math.nan if found[0].expected is None else found[0].expected
            result |= {"smodels_r": found[0].observed, "smodels_analysis": found[0].analysis}
            result["smodels_r_expected"] = expected
        return result

    def _complete(self, given: bytes) -> bytes:
        """The masses, decays and cross sections alone.

        SModelS reads with pyslha, which would add SARAH's DECAY1L tables to the one before, and refuses some blocks.
        """
        spectrum = Document(given, self.options.spectrum)
        if problems := spectrum.problems():
            raise Unphysical(problems)
        stable = check_decays(spectrum, self.library.codes)
        sections = _SECTION.split(plain_text(given).replace("\r", "") + "\n")
        kept = [section.lstrip() for section in sections if _READ_BY_SMODELS.match(section)]
        kept += (f"DECAY {code} 0.0\n" for code in stable)
        if self.options.cross_sections == "spectrum":
            if "XSECTION" not in spectrum:
                raise PointFailed('the spectrum has no XSECTION blocks. For the MSSM, set cross_sections = "pythia6"')
            check_cross_sections(spectrum, self.library.energies)
            return "".join(kept).encode()
        slha = "".join(section for section in kept if not _CROSS_SECTION.match(section)).encode()
        slha += self.library.cross_sections(given)
        check_cross_sections(Document(slha), self.library.energies)
        return slha
