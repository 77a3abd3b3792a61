"""What a run of SPheno has left: a whole spectrum, or the reason why there is none."""

import re

from bsmscout.plugin import InputError, PointFailed, Unphysical
from bsmscout.slha import Document
from bsmscout_plugins.calculators.point_folder import PointFolder, describe_exit

SPECTRUM, MESSAGES = "SPheno.spc", "Messages.out"
_EXIT_ON_PROBLEM = 99

# The summary at the end of Messages.out has one line for each kind of error, with its count.
_COUNTED_ERROR = re.compile(r"^ ?(\w[\w ,]*: \S.*?):? {2,}\d+ *$", re.MULTILINE)
_TACHYON = re.compile(r"routine (\w+)!?\s+in the calculation of the masses\s+occurred a (negative mass squared)")
_IGNORED_INPUT = re.compile(r".*(?:[Ii]gnor(?:ed|ing)|Unknown entry|is unknown)(?:\n ?BLOCK.*|.*)")
# A SARAH model writes no SPINFO 4. It prints one of these and stops, where the stock SPheno would report a problem.
_NO_MODEL = re.compile(
    r"""negative\ (?:mass\ squared(?:\ in\ tadpoles)?|\|mu\|\^2) | \w+\ +getting\ nega?tive | No\ GUT\ scale\ found
    | Loop\ corrections\ to\ .*\ too\ large | Fit\ of\ Yukawa\ couplings\ .*\ failed | RGE\ running\ not\ possible
    | Problem\ with\ (?:RGE\ running|boundary\ conditions) | Error\ appeared\ in\ calculation\ of\ masses""",
    re.VERBOSE,
)
_CARD_MISTAKE = re.compile(
    r"LesHouches_Input(?!, GMSB)|Read(Matrix|Vector|Tensor)"
)  # Lambda > M_M is the point's fault
_INCOMPLETE = "model has not been specified completly"


def checked_spectrum(place: PointFolder, data: bytes | None, general: bool) -> Document:
    """The spectrum, if SPheno gave a whole one. Otherwise raises, in SPheno's own words where it has any."""
    messages = (place.read(MESSAGES) or b"").decode(errors="replace")
    if ("gnor" in messages or "nknown" in messages) and (ignored := _IGNORED_INPUT.search(messages)):
        advice = ". Complex input needs MODSEL 5 = 2" * ("CP violation" in messages)
        raise PointFailed(f"SPheno ignored some input: {_without_decimals(ignored[0])}{advice}")
    if general and _INCOMPLETE in messages:  # of a cMSSM card, SPheno says so at every failure
        raise PointFailed(f"LesHouches_Input: {_INCOMPLETE}")
    if place.code not in (0, _EXIT_ON_PROBLEM):
        said = re.search(r"Fortran runtime error: .*", place.stderr.decode(errors="replace"))
        raise PointFailed(said[0] if said else f"SPheno {describe_exit(place.code)}")
    if not data:
        if tachyons := _TACHYON.findall(messages):
            raise Unphysical("Routine {}: {}".format(*tachyons[-1]))
        printed = place.stdout.decode(errors="replace")
        if "NaN" not in printed and (reason := _NO_MODEL.search(printed)):
            raise Unphysical(" ".join(reason[0].split()))
        said = re.search(r"NaN appearing.*", printed) or re.search(r"[A-Za-z].*", messages + printed)
        words = _without_decimals(said[0]) if said else ""
        raise PointFailed(f"SPheno stopped without a spectrum: {words}".removesuffix(": "))
    try:
        spectrum = Document(data, SPECTRUM)
    except InputError as error:
        raise PointFailed(str(error)) from error
    if problems := spectrum.problems():
        errors = [" ".join(error.split()) for error in _COUNTED_ERROR.findall(messages) if _INCOMPLETE not in error]
        if mistakes := [error for error in errors if _CARD_MISTAKE.search(error)]:
            raise PointFailed(mistakes[0])
        raise Unphysical(errors[-1] if errors else problems)
    if place.code or "MASS" not in spectrum or not data.endswith(b"\n"):
        raise PointFailed("SPheno left an incomplete spectrum")
    if (tachyons := _TACHYON.findall(messages)) and 1.0 in spectrum.block("MASS").values():
        raise Unphysical("Routine {}: {}".format(*tachyons[-1]))  # under SARAH's flag 52, it gets a mass of 1 GeV
    return spectrum


def _without_decimals(message: str) -> str:
    """Reasons are counted by kind, so they leave out the numbers of one point."""
    return " ".join(re.sub(r"(?<!\w)[-+]?\d*\.\d\S*", "", message).split())
