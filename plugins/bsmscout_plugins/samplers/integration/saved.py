"""Saving the parts of the sampler, which hold other parts."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from bsmscout.plugin import State, StateFields


class Saved:
    """An object whose state is its `FIELDS` and its `PARTS`. A part may also be None, or a list of parts."""

    FIELDS: ClassVar[StateFields]
    PARTS: ClassVar[Mapping[str, type["Saved"]]] = {}

    def state(self) -> State:
        return self.FIELDS.write(self, **{name: _write(getattr(self, name)) for name in self.PARTS})

    def restore(self, state: State) -> None:
        for (name, kind), saved in zip(self.PARTS.items(), self.FIELDS.read(self, state, *self.PARTS), strict=True):
            setattr(self, name, _read(kind, saved))

    @classmethod
    def restored(cls, state: State) -> Self:
        part = cls.__new__(cls)
        part.restore(state)
        return part


def _write(part: Any) -> Any:
    return [each.state() for each in part] if isinstance(part, list) else None if part is None else part.state()


def _read(kind: type[Saved], saved: Any) -> Any:
    if isinstance(saved, list):
        return [kind.restored(each) for each in saved]
    return None if saved is None else kind.restored(saved)
