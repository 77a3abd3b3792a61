"""Learning the names, kinds and shapes of a function's outputs from what it returns at a few points."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from bsmscout.plugin import Variable
from bsmscout.plugin.output_reader import as_array, is_complex
from bsmscout.plugin.variables import MAX_ENTRIES
from bsmscout_plugins.calculators.python.outputs import UNPHYSICAL, Outputs

_ANSWERS, _SECONDS = 16, 1.0
"""A trial ends after this many results, or after this long."""
_WHILE_MISSING = 256, 5.0
"""The same while an output has had no value, as the name of an excluding analysis has none at most points."""


class Trial:
    """Collects results until it is `over`."""

    def __init__(self, outputs: Outputs) -> None:
        self.outputs, self.answers, self._began = outputs, 0, time.monotonic()
        self._seen: dict[str, Counter[tuple[str, tuple[int, ...]]]] = {key: Counter() for key in outputs.known.values()}
        """For each key, how often it had each kind and shape."""

    def rows(self, rows: Iterable[int]) -> Iterator[int]:
        """These rows, until the trial is over or they have taken their time."""
        began = time.monotonic()
        for row in rows:
            yield row
            if (self.answers and self.over) or time.monotonic() - began > _SECONDS:
                return

    def see(self, result: Mapping[str, Any], copies: int = 0) -> None:
        """A vectorized function's result is for that many copies of one point."""
        unphysical = np.any(np.asarray(result.get(UNPHYSICAL), dtype=bool))
        keys = [key for key in self.outputs.named(result).values() if key in result]
        self.answers += bool(keys) and not (unphysical and self.outputs.complete)
        for key in keys:
            seen = self._seen.setdefault(key, Counter())
            if not unphysical and (form := _form(result[key], copies)):
                seen[form] += 1

    @property
    def over(self) -> bool:
        unsure = [
            seen
            for name, key in self.outputs.named(self._seen).items()
            if name not in self.outputs.declared and ("real", ()) not in (seen := self._seen.get(key, Counter()))
        ]
        if self.outputs.complete and not unsure:
            return True
        answers, seconds = (_ANSWERS, _SECONDS) if all(unsure) else _WHILE_MISSING
        return self.answers >= answers or (self.answers > 0 and time.monotonic() - self._began > seconds)

    def variables(self, more_keys: list[str]) -> list[Variable]:
        named = self.outputs.named([*self._seen, *more_keys])
        return [self.outputs.declared.get(name) or self._variable(name, key) for name, key in named.items()]

    def _variable(self, name: str, key: str) -> Variable:
        seen = self._seen.get(key, Counter())
        # A number that is a float at some points, such as `x**0.5`, is complex by accident at the others.
        if ("real", ()) in seen or not seen.keys() - {("zero", ())}:
            return Variable(name)
        kind, shape = next(form for form, _ in seen.most_common() if form[0] != "zero")
        return Variable(name, "text" if kind == "text" else "complex" if ("complex", shape) in seen else "real", shape)


def _form(value: Any, copies: int) -> tuple[str, tuple[int, ...]] | None:
    """The kind and the shape of a value. None if it tells nothing."""
    if (array := as_array(value)) is None or (copies and array.shape[:1] not in ((), (copies,))):
        return "real", ()  # the scan then says what is wrong with it
    array = array[0, ...] if copies and array.ndim else array
    if not 0 < array.size <= MAX_ENTRIES:
        return "real", ()
    if array.dtype.kind == "O":
        return "text", array.shape
    if array.dtype.kind == "c":
        return "complex" if is_complex(array[None])[0] else "nearly real", array.shape
    if not array.shape and array == 0:
        return ("real" if np.asarray(value).dtype == bool else "zero"), ()  # an amplitude may be 0 below a threshold
    return None if not array.shape and np.isnan(array) else ("real", array.shape)
