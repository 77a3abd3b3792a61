"""What a run of SPheno has left: a whole spectrum, or the reason why there is none."""

import re

from bsmscout.plugin import InputError, PointFailed, Unphysical
from bsmscout.slha import Document
from bsmscout_plugins.calculators.workplace import Workplace, describe_exit

SPECTRUM, MESSAGES = "SPheno.spc", "Messages.out"
_EXIT_ON_PROBLEM = 99

# The summary at the end of Messages.out has one line for each kind of error, with its count.
_COUNTED_ERROR = re.compile(r"^ ?(\w[\w ,]*: \S.*?):? {2,}\d+ *$", re.MULTILINE)
_TACHYON = re.compile(r"routine (\w+)!\s+in the calculation of the masses\s+occurred a (negative mass squared)")
_IGNORED_INPUT = re.compile(r".*(?:[Ii]gnor(?:ed|ing)|Unknown entry|is unknown)(?:\n ?BLOCK.*|.*)")
_INCOMPLETE = "model has not been specified completly"


def checked_spectrum(place: Workplace, data: bytes | None, general: bool) -> Document:
    """The spectrum, if SPheno gave a whole one. Otherwise raises, in SPheno's own words where it has any."""
    messages = (place.read(MESSAGES) or b"").decode(errors="replace")
    if ("gnor" in messages or "nknown" in messages) and (ignored := _IGNORED_INPUT.search(messages)):
        raise PointFailed(f"SPheno ignored some input: {_without_decimals(ignored[0])}")
    if general and _INCOMPLETE in messages:  # of a cMSSM card, SPheno says so at every failure
        raise PointFailed(f"LesHouches_Input: {_INCOMPLETE}")
    if place.code not in (0, _EXIT_ON_PROBLEM):
        said = re.search(r"Fortran runtime error: .*", place.stderr.decode(errors="replace"))
        raise PointFailed(said[0] if said else f"SPheno {describe_exit(place.code)}")
    if not data:
        if tachyons := _TACHYON.findall(messages):
            raise Unphysical("Routine {}: {}".format(*tachyons[-1]))
        said = re.search(r"[A-Za-z].*", messages + place.stdout.decode(errors="replace"))
        words = _without_decimals(said[0]) if said else ""
        raise PointFailed(f"SPheno stopped without a spectrum: {words}".removesuffix(": "))
    try:
        spectrum = Document(data, SPECTRUM)
    except InputError as error:
        raise PointFailed(str(error)) from error
    if problems := spectrum.texts("SPINFO", 4):
        errors = [" ".join(error.split()) for error in _COUNTED_ERROR.findall(messages) if _INCOMPLETE not in error]
        if mistakes := [error for error in errors if re.search(r"LesHouches_Input|Read(Matrix|Vector|Tensor)", error)]:
            raise PointFailed(mistakes[0])
        raise Unphysical(errors[-1] if errors else problems[0] or "SPheno reports a problem in SPINFO 4")
    if place.code or "MASS" not in spectrum or not data.endswith(b"\n"):
        raise PointFailed("SPheno left an incomplete spectrum")
    return spectrum


def _without_decimals(message: str) -> str:
    """Reasons are counted by kind, so they leave out the numbers of one point."""
    return " ".join(re.sub(r"(?<!\w)[-+]?\d*\.\d\S*", "", message).split())
