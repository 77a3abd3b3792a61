"""The scans of one report, and the planes and columns that it shows."""

from collections.abc import Sequence

from bsmscout.errors import InputError, suggest
from bsmscout.expression import NAME, Expression
from bsmscout.figures.study import Study
from bsmscout.figures.survey import Survey
from bsmscout.manifest.planes import Plane
from bsmscout.metrics.cells import names_of
from bsmscout.reader import Scan
from bsmscout.report.ranges import Ranges, bounds_by_column

MAX_SCANS, MAX_PLANES = 16, 24


def _names(scans: Sequence[Scan]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    paths = [[folder.resolve() for folder in scan.folders] for scan in scans]
    for depth in range(1, max(len(path.parts) for each in paths for path in each) + 1):
        names = [" + ".join("/".join(path.parts[-depth:]) for path in each) for each in paths]
        if len(set(names)) == len(names):
            return names
    raise InputError("a scan folder is given twice")


def _needs(text: str) -> set[str]:
    return {text} if NAME.fullmatch(text) else set(Expression(text).names)


class Contents(Study):
    """The scans, planes and columns of one report. `planes` may have expressions, and replace the manifests' own."""

    def __init__(self, scans: Sequence[Scan], planes: Sequence[Plane] = ()) -> None:
        if not 1 <= len(scans) <= MAX_SCANS or len(planes) > MAX_PLANES:
            raise InputError(f"a report takes 1 to {MAX_SCANS} scans and up to {MAX_PLANES} planes")
        known = list(dict.fromkeys(name for scan in scans for name in scan.columns))
        for x, y in planes:
            for name in sorted((_needs(x) | _needs(y)).difference(known)):
                raise InputError(f"there is no column '{name}' for a plane. {suggest(name, known)}")
            if not any(_needs(x) | _needs(y) <= set(scan.columns) for scan in scans):
                raise InputError(f"no scan has both {x} and {y}")
        surveys = []
        for scan, name in zip(scans, _names(scans), strict=True):
            shown = [text for text in names_of(planes) if _needs(text) <= set(scan.columns)]
            surveys.append(Survey(scan, [*scan.axes, *shown], name))
        super().__init__(surveys)
        self.ranges = list(map(Ranges, surveys))
        self.parameters = list(dict.fromkeys(name for scan in scans for name in scan.parameters))
        self.bounds = {name: text for scan in reversed(scans) for name, text in bounds_by_column(scan).items()}
        self.named = bool(planes) or any(scan.saved.named_planes for scan in scans)
        """Whether the user chose the planes."""
        own = [plane for scan in scans if scan.saved.named_planes or not self.named for plane in scan.planes]
        self.planes = list(dict.fromkeys(planes or own or self._lone()))[:MAX_PLANES]

    def _lone(self) -> list[Plane]:
        """A scan of one parameter has no default plane, so it is shown against a few other columns."""
        survey, first = self.surveys[0], self.parameters[0]
        others = [
            name
            for name in [*self.bounds, *self.axes]
            if name != first and survey.varies(name) and name not in survey.texts
        ]
        return [(first, other) for other in dict.fromkeys(others)][:3]
