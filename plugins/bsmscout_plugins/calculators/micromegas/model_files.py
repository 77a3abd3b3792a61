"""What the files of a micrOMEGAs model say about it: its variables, its particles, and the spectrum that it reads."""

import re
from pathlib import Path

from bsmscout.plugin import OptionError, suggest

_SLHA_FILE = re.compile(r'slhaRead\(\s*"([^"]+)"')
_SLHA_BLOCK = re.compile(r'(?<!c)slhaVal\(\s*"(\w+)"')


class ModelFiles:
    """The CalcHEP tables in `work/models` of a model's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.variables = [row[0] for row in self._rows("vars1.mdl")]
        """Those that can be set."""
        particles = [row for row in self._rows("prtcls1.mdl") if row[3:] and row[3].lstrip("-").isdigit()]
        self.particles = {abs(int(row[3])): row[1] for row in particles}
        """The name of each PDG code."""
        self.odd = {code for code, name in self.particles.items() if name.startswith("~")}
        self.sectors = max((len(name) - len(name.lstrip("~")) for name in self.particles.values()), default=0)
        functions = self._rows("func1.mdl")
        self._computed = [row[0].lstrip("*") for row in functions]
        formulas = "\n".join(row[1] for row in functions)
        self.spectrum_file = next(iter(_SLHA_FILE.findall(formulas)), None)
        """The name under which a model from SARAH opens its spectrum."""
        self.blocks = {block.upper() for block in _SLHA_BLOCK.findall(formulas)}
        """The SLHA blocks of which it takes real numbers."""
        header = self._text("lib/pmodel.h")
        self.is_mssm, self.is_nmssm = "lesHinput" in header, "readSLHA" in header

    def check_variable(self, name: str) -> None:
        if name not in self.variables:
            cause = "calculates" if name in self._computed else "has no variable"
            advice = suggest(name, self.variables, most=len(self.variables))
            raise OptionError(f"variables.{name}", f"the model {self.name} {cause} '{name}'", advice)

    def check_particles(self, option: str, codes: tuple[int, ...]) -> None:
        for code in (code for code in codes if abs(code) not in self.particles):
            known = ", ".join(f"{code} ({name})" for code, name in self.particles.items())
            raise OptionError(option, f"the model {self.name} has no particle {code}", f"It has {known}.")

    def _text(self, name: str) -> str:
        path = self.folder / name
        return path.read_text(errors="replace") if path.is_file() else ""

    def _rows(self, name: str) -> list[list[str]]:
        """A table starts with three lines of titles, and % starts a comment line."""
        lines = self._text(f"work/models/{name}").splitlines()[3:]
        rows = ([cell.strip() for cell in line.split("|")] for line in lines if "|" in line)
        return [row for row in rows if not row[0].startswith("%")]
