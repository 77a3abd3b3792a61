"""Writing live values as Python source."""

import base64
import copyreg
import math
import operator
import pickle
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from bsmscout.capture.settings import module_settings
from bsmscout.errors import InputError

MAX_BYTES = 50_000_000
"""The largest size of the source. Python needs about ten times this to compile it, in each worker."""
_MOST_LISTED = 1000
"""Entries of an array that is written as numbers. Larger ones are written as their bytes, which compile faster."""
PLAIN = (type(None), bool, int, float, complex, str, bytes, list, tuple, set, frozenset, dict, np.ndarray)


class ValueWriter:
    """Writes live values as expressions, and collects the imports and statements that these need."""

    def __init__(self, home: str) -> None:
        self.home = home
        """The module that the values come from, which therefore cannot be imported."""
        self.imports: dict[str, None] = {}
        self.statements: list[str] = []
        self._names: dict[int, tuple[Any, str]] = {}
        self._settled: set[str] = set()
        self._size = 0

    def add(self, statement: str) -> None:
        self._size += len(statement)
        self._refuse_size(0)
        self.statements.append(statement)

    def _refuse_size(self, more: int) -> None:
        if self._size + more > MAX_BYTES:
            raise InputError(f"its data take more than {MAX_BYTES:,} bytes. Let the function read them from a file")

    def name(self, value: Any, wanted: str = "") -> str:
        """Note the variable that holds a value, so that all who share the value go on sharing it."""
        self._names[id(value)] = (value, name := wanted or f"_value_{len(self._names) + 1}")
        return name

    def module(self, module: str, wanted: str = "") -> str:
        name = wanted or f"_{module.replace('.', '_')}"
        self.imports[f"import {module}" + (f" as {name}" if name != module else "")] = None
        self._keep_settings(module)
        return name

    def _keep_settings(self, module: str) -> None:
        for owner, key, value in (
            list(module_settings(sys.modules[module], self._settled)) if module in sys.modules else ()
        ):
            self.add(f"{self.module(owner)}.{key} = {self.expression(value)}")

    def importable(self, value: Any) -> tuple[str, str] | None:
        """The module and the name under which another process finds a function or a class."""
        name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
        if not (callable(value) and isinstance(name, str)):
            return None
        module = pickle.whichmodule(value, name) if "<" not in name else "__main__"  # type: ignore[attr-defined]
        if module in ("__main__", self.home) or getattr(sys.modules.get(module), "__spec__", None) is None:
            return None
        try:
            return (module, name) if operator.attrgetter(name)(sys.modules[module]) is value else None
        except AttributeError:
            return None

    def expression(self, value: Any, wanted: str = "") -> str:
        """`wanted` is the variable that will hold it. It is returned if the statements have set it already."""
        if id(value) in self._names:
            return self._names[id(value)][1]
        if isinstance(value, ModuleType):
            if value.__name__ in ("__main__", self.home):
                raise InputError("it is the running notebook or script itself")
            return self.module(value.__name__, wanted)
        if type(value) in PLAIN and not (type(value) is np.ndarray and value.dtype.kind not in "biufcU"):
            text = self._plain(value)
            if wanted and isinstance(value, list | dict | set | np.ndarray):
                self.name(value, wanted)
            return text
        if isinstance(value, np.number | np.bool_) and value.dtype.char not in "gG":
            return f"{self.module('numpy')}.{type(value).__name__}({self._plain(value.item())})"
        if place := self.importable(value):
            if not wanted or "." in place[1]:
                return f"{self.module(place[0])}.{place[1]}"
            self.imports[f"from {place[0]} import {place[1]}" + (f" as {wanted}" if wanted != place[1] else "")] = None
            self._keep_settings(place[0])
            return wanted
        return self.other(value, wanted)

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> str:
        each = [*map(self.expression, arguments), *(f"{key}={self.expression(v)}" for key, v in options.items())]
        return f"{self.expression(function)}({', '.join(each)})"

    def _plain(self, value: Any) -> str:
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        if isinstance(value, complex):
            return f"complex({self._plain(value.real)}, {self._plain(value.imag)})"
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items()) + "}"
        if isinstance(value, list | tuple | set | frozenset):
            items = ", ".join(map(self.expression, value))
            if isinstance(value, tuple):
                return f"({items},)" if len(value) == 1 else f"({items})"
            return f"[{items}]" if isinstance(value, list) else f"{type(value).__name__}([{items}])"
        return repr(value)

    def _array(self, array: Any) -> str:
        numpy, dtype = self.module("numpy"), repr(array.dtype.str)
        self._refuse_size(array.nbytes)
        if 0 < array.size <= _MOST_LISTED and array.dtype.char not in "gG":
            return f"{numpy}.array({self._plain(array.tolist())}, dtype={dtype})"
        data = f"{self.module('base64')}.b64decode({base64.b64encode(array.tobytes())!r})"
        return f"{numpy}.frombuffer({data}, dtype={dtype}).reshape({array.shape}).copy()"

    def other(self, value: Any, wanted: str) -> str:
        """An object such as an interpolator, rebuilt by the recipe that it gives to `copy.copy`."""
        try:
            recipe: Any = copyreg.dispatch_table.get(type(value), lambda each: each.__reduce_ex__(4))(value)
        except Exception:
            recipe = ""
        if isinstance(recipe, str):
            raise InputError(f"a {type(value).__name__} cannot be written as source. Create it inside the function")
        state, items, pairs = [*recipe[2:], None, None, None][:3]
        made = self.call(recipe[0], *recipe[1])
        self.add(f"{(name := self.name(value, wanted))} = {made}")
        if items is not None:
            self.add(f"{name}.extend({self.expression(list(items))})")
        if pairs is not None:
            self.add(f"{name}.update({self.expression(dict(pairs))})")
        if state is not None and hasattr(value, "__setstate__"):
            self.add(f"{name}.__setstate__({self.expression(state)})")
        elif state is not None:
            attributes, slots = state if isinstance(state, tuple) else (state, {})
            if attributes:
                self.add(f"{name}.__dict__.update({self.expression(dict(attributes))})")
            for key, each in slots.items():
                self.add(f"object.__setattr__({name}, {key!r}, {self.expression(each)})")
        return name
