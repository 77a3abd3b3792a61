"""Writing a plugin's state as named fields, and reading it strictly."""

from typing import Any

import numpy as np

from bsmscout.errors import ScanError
from bsmscout.plugin.arrays import State


class StateFields:
    """The fields of a saved state, and the attribute that holds each.

    `StateFields("rng", "mean", step="sigma")` saves the attributes `rng` and `mean` under their own names, and `sigma`
    as "step". The names of the fields are a file format: to change them, raise `state_version`. A random generator, or
    a part with `state` and `restore` methods of its own, is restored in place.
    """

    def __init__(self, *names: str, **attributes: str) -> None:
        self._attributes = {name: name for name in names} | attributes

    def write(self, owner: Any, **more: Any) -> State:
        """The owner's state, with `more` as further fields."""
        state = {}
        for name, attribute in self._attributes.items():
            value = getattr(owner, attribute)
            if isinstance(value, np.random.Generator):
                value = value.bit_generator.state
            state[name] = value.state() if hasattr(value, "restore") else value
        return state | more

    def read(self, owner: Any, state: State, *more: str) -> list[Any]:
        """Set the owner's attributes, and return the fields named in `more`. A missing or unknown field is an error."""
        expected = {*self._attributes, *more}
        for fault, names in (("lacks", expected - state.keys()), ("has the unknown field", state.keys() - expected)):
            if names:
                raise ScanError(f"the saved state of {type(owner).__name__} {fault} '{min(names)}'")
        for name, attribute in self._attributes.items():
            value = getattr(owner, attribute, None)
            if isinstance(value, np.random.Generator):
                value.bit_generator.state = state[name]
            elif value is not None and hasattr(value, "restore"):
                value.restore(state[name])
            else:
                setattr(owner, attribute, state[name])
        return [state[name] for name in more]
