"""The edges of constraints on two columns, such as limit curves, for the planes of those columns."""

import logging
from dataclasses import dataclass

from matplotlib.axes import Axes

from bsmscout.manifest.tables import ConstraintTable
from bsmscout.metrics.cells import Plane
from bsmscout.plugin import Floats
from bsmscout.registry import Registry
from bsmscout.result import Result

log = logging.getLogger("bsmscout")

_STYLES = {"solid": "-", "dashed": "--", "dash-dotted": "-.", "dotted": ":"}


@dataclass(frozen=True)
class Limit:
    name: str
    plane: Plane
    line: dict[str, Floats]
    """By column."""


def limits_of(result: Result) -> list[Limit]:
    """From the scan's own copies of the tables. A constraint that cannot be set up here is not drawn."""
    limits = []
    for name, table in result.manifest.get("constraints", {}).items():
        on = table.get("on")
        if not (isinstance(on, list) and len(on) == len(set(on) & set(result.axes)) == 2):
            continue
        options = {key: value for key, value in table.items() if key not in ConstraintTable.model_fields}
        try:
            plugin = Registry().load("constraint", table["use"])
            outline = plugin(plugin.options_model.model_validate(options)).outline()
        except ValueError as error:
            log.warning("The constraint '%s' is not drawn: %s", name, error)
            continue
        if outline is not None:
            label = name if table.get("enforce", True) else f"{name} (not enforced)"
            limits.append(Limit(label, (on[0], on[1]), dict(zip(on, outline, strict=True))))
    return limits


class Lines:
    """The limits in one plane. A name keeps its dashes in every panel."""

    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        self.styles: dict[str, str] = {}

    def draw(self, axes: Axes, limits: list[Limit]) -> None:
        for limit in limits:
            if set(limit.plane) == set(self.plane):
                style = self.styles.setdefault(limit.name, list(_STYLES)[len(self.styles) % len(_STYLES)])
                axes.plot(
                    *(limit.line[name] for name in self.plane), color="black", linestyle=_STYLES[style], linewidth=0.9
                )

    @property
    def caption(self) -> str:
        return "".join(f" The {style} line is {name}." for name, style in self.styles.items())
