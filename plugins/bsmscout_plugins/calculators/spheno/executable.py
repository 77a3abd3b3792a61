"""Finding the executable of SPheno or of a SARAH model, and what it can tell before any point runs."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from bsmscout.plugin import OptionError, suggest
from bsmscout_plugins.calculators.point_folder import PointFolder
from bsmscout_plugins.calculators.programs import installation, is_program
from bsmscout_plugins.calculators.spheno.card import CARD, FLAGS

_ADVICE = "Install SPheno from https://spheno.hepforge.org, and set BSMSCOUT_SPHENO to its folder or its executable"
_ALWAYS_READ = ("MODSEL", "SMINPUTS", "MINPAR", FLAGS)


def find(path: Path | None, model: str | None, sarah_card: bool) -> Path:
    """SARAH's executable is bin/SPheno<Model>, beside the stock bin/SPheno. `path` may be that model's folder."""
    place = installation(path, "BSMSCOUT_SPHENO", _ADVICE)
    if is_program(place):
        if model is None or path or place.name == f"SPheno{model}":
            return place
        place = place.parent
    elif model is None and is_program(own := place.parent / f"bin/SPheno{place.name}"):
        return own
    files = (file for folder in (place, place / "bin") for file in sorted(folder.glob("SPheno*")))
    programs = {file.name.removeprefix("SPheno"): file for file in files if is_program(file) and not file.suffix}
    models = [name for name in programs if name]
    if model is not None and model not in programs:
        advice = f"To install it, copy SARAH's output into SPheno's folder, and run make Model={model}"
        raise OptionError("model", f"{place} has no bin/SPheno{model}", f"{suggest(model, models)} {advice}".strip())
    if not programs:
        raise OptionError("path", f"{place} is not an executable, and holds no bin/SPheno", _ADVICE)
    if model is None and models and (sarah_card or "" not in programs):
        if len(models) > 1:
            raise OptionError("model", f"{place} has several models", f"Choose one of {', '.join(models)}")
        model = models[0]
    return programs[model or ""]


def versions(program: Path) -> dict[str, str]:
    """SPheno tells its version, and SARAH's, only in a spectrum. But the texts are in the executable."""
    code = program.read_bytes()
    found = {"SPheno": re.search(rb"v(\d\.\d{1,2}\.\d{1,2}(?:beta\w?)?)", code)}
    if b"SPhenoSARAH" in code:
        found["SARAH"] = re.search(rb"(?<![v\d.])(\d\.\d\.\d(?=   )|\d\.\d\d\.\d(?=  ))", code)  # padded to 8 letters
    return {name: version[1].decode() if version else "unknown" for name, version in found.items()}


def unread_blocks(program: Path, blocks: Iterable[str], scratch: Path) -> list[str]:
    """The blocks that a SARAH model passes over, which it does in silence.

    Each is tried with a line of text, which stops a program that reads it. The card then ends in the middle of MODSEL,
    which stops the program in another way, so it never starts to calculate. MODSEL 5 lets it read imaginary
    parts.
    """

    def error(block: str) -> bytes:
        with PointFolder(
            scratch, {CARD: f"BLOCK MODSEL\n 5 2\nBLOCK {block}\n x x x x x\nBLOCK MODSEL\n".encode()}
        ) as place:
            place.run([str(program), CARD, "spectrum"], env={**os.environ, "GFORTRAN_ERROR_BACKTRACE": "0"})
        return place.stderr

    others = [block for block in blocks if block not in _ALWAYS_READ]
    passed_over = error("UNKNOWN") if others else b""
    return [block for block in others if passed_over and error(block) == passed_over]
