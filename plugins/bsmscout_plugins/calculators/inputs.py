"""A value that a program gets: a number, a column, or an expression on columns."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bsmscout.plugin import Expression, InputError, OptionError, PointFailed, encode_text


class InputValue:
    """One such value of the option `key`. A column alone arrives as it is, so it may be complex or an array."""

    def __init__(self, key: str, given: float | str) -> None:
        self.given = given.strip() if isinstance(given, str) else given
        self.expression: Expression | None = None
        if isinstance(given, str):
            try:
                self.expression = Expression(given)
            except InputError as error:
                raise OptionError(key, str(error)) from error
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

    def real_number(self, point: Mapping[str, Any]) -> float:
        value = self(point)
        if isinstance(value, str | complex) or np.ndim(value) or not math.isfinite(value):
            raise PointFailed(f"{self.given} is not one finite, real number")
        return float(value)

    def _check_text(self, expression: Expression, name: str) -> None:
        try:
            expression.check_texts({name: ()})
        except InputError as error:
            raise PointFailed(str(error)) from error
