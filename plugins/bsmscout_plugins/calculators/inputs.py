"""A value that a program gets: a number, a column, or an expression on columns."""

import cmath
from collections.abc import Mapping
from typing import Any

import numpy as np

from bsmscout.plugin import Expression, InputError, PointFailed, encode_text
from bsmscout_plugins.option_parts import reading_option


class InputValue:
    """One such value of the option `key`. A column alone arrives as it is, so it may be complex or an array."""

    def __init__(self, key: str, given: float | str) -> None:
        self.given = given.strip() if isinstance(given, str) else given
        self.expression: Expression | None = None
        if isinstance(given, str):
            with reading_option(key):
                self.expression = Expression(given)
        self.columns = self.expression.names if self.expression else ()

    def __call__(self, point: Mapping[str, Any]) -> Any:
        if not self.expression:
            return self.given
        if self.columns == (self.given,):
            return point[self.columns[0]]
        values = {name: point[name] for name in self.columns}
        for name, value in values.items():
            if isinstance(value, str):
                self._check_text(self.expression, name)
                values[name] = encode_text(value)
            elif np.iscomplexobj(value):
                raise PointFailed(f'{name} is complex in "{self.given}". Use {name} alone, or its _abs and _arg')
        return self.expression(values)

    def number(self, point: Mapping[str, Any]) -> complex:
        """A float, or a complex number if the column is complex."""
        value = self(point)
        if isinstance(value, str) or np.ndim(value) or not cmath.isfinite(value):
            raise PointFailed(f"{self.given} is not one finite number")
        return complex(value) if np.iscomplexobj(value) else float(value)

    def real_number(self, point: Mapping[str, Any]) -> float:
        if not isinstance(value := self.number(point), float):
            raise PointFailed(f"{self.given} is not a real number")
        return value

    def _check_text(self, expression: Expression, name: str) -> None:
        try:
            expression.check_texts({name: ()})
        except InputError as error:
            raise PointFailed(str(error)) from error
