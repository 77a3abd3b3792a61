"""How novelty, samplers, metrics and plots see a column."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bsmscout.errors import InputError
from bsmscout.plugin.arrays import Floats
from bsmscout.plugin.boxmap import BoxMap
from bsmscout.text_codes import as_floats, decode_text


@dataclass(frozen=True)
class Axis:
    """A column's range and scale, from its box or from `[axes]`."""

    name: str
    """The name of the column."""
    range: tuple[float, float] | None = None
    """None where the manifest gives none, or where a parameter's bounds depend on other parameters.
    For `choices`, the places of the first and the last one."""
    map_name: str | None = None
    """None where the manifest names no scale, so that whoever bins the column may choose one."""
    map: BoxMap | None = None
    dimension: int | None = None
    """For a parameter that is seen through its box: its place in the unit cube, which is then its coordinate."""
    label: str = ""
    """For plots. It may have LaTeX between dollar signs."""
    unit: str = ""
    kind: Literal["real", "integer", "text"] = "real"
    """What the column's floats stand for. Those of text are the codes of `encode_text`."""
    steps: int = 0
    """The number of values k of a discrete parameter. Value i has the coordinate (i + 0.5)/k."""
    choices: tuple[float | str, ...] = ()
    """The values of a parameter with `choices`, as the manifest lists them."""
    periodic: bool = False
    """Whether the two ends of the range are one point."""
    normal: tuple[float, float] | None = None
    """The mean and the standard deviation of a nuisance parameter."""

    @property
    def bounded(self) -> bool:
        """Whether the coordinates of interest are those from 0 to 1."""
        return self.range is not None or self.dimension is not None

    def coordinates(self, values: Floats) -> Floats:
        """The values on this axis: 0 to 1 across its range; without a range, themselves, or their log10."""
        values = as_floats(values)
        with np.errstate(all="ignore"):
            if self.range is not None and self.map is not None:
                return self.map.to_unit(values, np.asarray(self.range[0]), np.asarray(self.range[1]))
            return np.log10(values) if self.map_name == "log" else values

    def require_coordinates(self) -> None:
        """Raise `InputError` if this is text with no list of choices, which has no place on an axis."""
        if self.kind == "text" and not self.steps:
            raise InputError(f'{self.name} is text. Make a number of it under [derived], such as {self.name} == "..."')

    def show(self, value: float | str) -> int | float | str | None:
        """One value of the column as a user writes it. Missing text is None."""
        if self.kind == "text":
            return value if isinstance(value, str) else decode_text(value)
        return int(value) if self.kind == "integer" and float(value).is_integer() else float(value)
