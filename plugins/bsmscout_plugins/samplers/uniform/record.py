"""All that one run has done, and its form in a checkpoint."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, State
from bsmscout_plugins.samplers.uniform.descent import Descent
from bsmscout_plugins.samplers.uniform.families import Families
from bsmscout_plugins.samplers.uniform.gaps import Groups
from bsmscout_plugins.samplers.uniform.islands import Division, Islands
from bsmscout_plugins.samplers.uniform.moves import Moves
from bsmscout_plugins.samplers.uniform.tally import Tally


@dataclass
class Record:
    scales: Floats
    """Of each constraint: see `heights`."""
    spent: int = 0
    failed: int = 0
    draws: Tally = field(default_factory=Tally)
    """Every point that was drawn from the whole box."""
    current: Descent | None = None
    """None while plain random sampling is the better way."""
    finished: list[Descent] = field(default_factory=list)
    floors: list[float] = field(default_factory=list)
    """The lowest height of each descent that was trapped."""
    lost: int = 0
    """What those descents cost."""

    @property
    def descents(self) -> list[Descent]:
        return self.finished if self.current is None else [*self.finished, self.current]

    def state(self) -> State:
        return _flatten(self)

    @staticmethod
    def restored(state: State) -> "Record":
        return _rebuild(state)


_PARTS = {part.__name__: part for part in (Record, Descent, Division, Families, Groups, Islands, Moves, Tally)}


def _flatten(value: Any) -> Any:
    if is_dataclass(value):
        return {type(value).__name__: {each.name: _flatten(getattr(value, each.name)) for each in fields(value)}}
    return [_flatten(each) for each in value] if isinstance(value, list) else value


def _rebuild(value: Any) -> Any:
    if isinstance(value, dict):
        ((name, saved),) = value.items()
        part = _PARTS[name]
        return part(**{each.name: _rebuild(saved[each.name]) for each in fields(part) if each.name in saved})
    if isinstance(value, list):
        return [_rebuild(each) for each in value]
    return value.copy() if isinstance(value, np.ndarray) else value
