"""Measurements with Gaussian errors, which may be asymmetric and correlated."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Discriminator, Tag

from bsmscout.plugin import Expression, Floats, Likelihood, OptionError, Options
from bsmscout_plugins.likelihoods.matrices import Matrix, check_correlation, read_matrix
from bsmscout_plugins.option_parts import Finite, reading_option

MOST_NUMBERS = 2**20
"""Where errors are columns, each point has a matrix of its own. Those of one pass hold at most so many numbers."""


def _size(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(f"expected a number, or a column or expression in quotes, found {value!r}")
    return value


Size = Annotated[float | str, BeforeValidator(_size)]


class AsymmetricError(Options):
    """An uncertainty with two sides."""

    plus: Size
    """For a prediction above the value."""
    minus: Size
    """For a prediction below the value, with or without its sign."""


def _form(value: Any) -> str:
    return "table" if isinstance(value, dict | AsymmetricError) else "list" if isinstance(value, list) else "one"


_One = Annotated[Size, Tag("one")]
_Two = Annotated[AsymmetricError, Tag("table")]
_Error = Annotated[_One | _Two, Discriminator(lambda value: "table" if _form(value) == "table" else "one")]
Uncertainties = Annotated[_One | _Two | Annotated[list[_Error], Tag("list")], Discriminator(_form)]
Values = Annotated[
    Annotated[Finite, Tag("one")] | Annotated[list[Finite], Tag("list")],
    Discriminator(lambda value: "list" if isinstance(value, list) else "one"),
]


class GaussianOptions(Options):
    """Where `on` is a list, `value` and the errors are lists of the same length."""

    value: Values
    """The measured value."""
    error: Uncertainties | None = None
    """One standard deviation: a number, a column or expression, or `{ plus = ..., minus = ... }`."""
    theory_error: Uncertainties | None = None
    """The uncertainty of the prediction, in the same forms. It is uncorrelated, and is added in quadrature.
    The sign of an expression does not matter, so "0.1 * x" also works for a negative x."""
    correlation: Matrix | None = None
    """The correlation matrix of `error`: a list of rows, or a file."""
    covariance: Matrix | None = None
    """In place of `error` and `correlation`: a list of rows, or a file."""


class Gaussian(Likelihood):
    """Measured values with errors: chi2 = d^T V^-1 d, with d = prediction - value and the covariance V."""

    options_model = GaussianOptions
    undefined = "an error is zero or negative"

    def __init__(self, options: GaussianOptions, on: tuple[str, ...]) -> None:
        super().__init__(options, on)
        self.size = len(on)
        self._value = np.array(self._each("value"))[:, None]
        errors, self._correlation = self._experiment()
        theory = [0.0] * len(on) if options.theory_error is None else self._each("theory_error")
        self._errors = np.zeros((2, 2, len(on), 1))
        """By source (experiment, theory), side (plus, minus) and measurement."""
        self._varying: dict[tuple[int, int, int], str] = {}
        """The entries of `_errors` that are columns."""
        for source, each in enumerate((errors, theory)):
            for row, error in enumerate(each):
                self._read_error(source, row, error)
        self.needs = list(dict.fromkeys(self._varying.values()))
        self._fixed = None if self._varying else self._combine(self._errors)

    def _each(self, option: str) -> list[Any]:
        given = getattr(self.options, option)
        entries = given if isinstance(given, list) else [given]
        if len(entries) != self.size:
            cause = f"it has {len(entries)} value(s), and `on` has {self.size} column(s)"
            raise OptionError(option, cause, "Give one for each.")
        return entries

    def _experiment(self) -> tuple[list[Any], Floats | None]:
        """The errors and their correlation."""
        options, on = self.options, self.on
        if options.covariance is None:
            if options.error is None:
                raise OptionError("error", "this key is required", "Add it, or `covariance`.")
            if options.correlation is None:
                return self._each("error"), None
            check_correlation("correlation", matrix := read_matrix("correlation", options.correlation, on), on)
            return self._each("error"), matrix
        if options.error is not None or options.correlation is not None:
            raise OptionError("covariance", "it stands in place of `error` and `correlation`", "Remove it or them.")
        matrix = read_matrix("covariance", options.covariance, on)
        for row in np.flatnonzero(matrix.diagonal() <= 0)[:1]:
            raise OptionError("covariance", f"the variance of {on[row]} must be positive, found {matrix[row, row]:g}")
        errors = np.sqrt(matrix.diagonal())
        check_correlation("covariance", matrix := matrix / errors / errors[:, None], on)
        return errors.tolist(), matrix

    def _read_error(self, source: int, row: int, error: Any) -> None:
        option, asymmetric = ("error", "theory_error")[source], isinstance(error, AsymmetricError)
        for side, size in enumerate((error.plus, error.minus) if asymmetric else (error, error)):
            if isinstance(size, str):
                with reading_option(option):
                    expression = Expression(size)
                if expression.names:
                    self._varying[source, side, row] = f"abs({size})" if source or (asymmetric and side) else size
                    continue
                size = float(expression({}))
            size = abs(size) if asymmetric and side else size
            if not (0 < size < np.inf or (size == 0 and source == 1)):
                raise OptionError(option, f"the {option} of {self.on[row]} must be above 0 and finite, found {size:g}")
            self._errors[source, side, row] = size

    def _combine(self, errors: Floats) -> tuple[Floats, Floats | None]:
        """The total errors for each side, and the Cholesky factors of their correlation, with shape (m, m, n)."""
        sound = (errors[0] > 0).all(axis=0) & (errors[1] >= 0).all(axis=0)
        total = np.where(sound, np.hypot(*errors), np.nan)
        if self._correlation is None:
            return total, None
        # Theory errors dilute the correlation. Taking the mean of the two sides keeps chi2 continuous.
        share = np.nan_to_num(errors[0].sum(axis=0) / total.sum(axis=0)).T
        diluted = self._correlation * share[:, :, None] * share[:, None, :]
        diluted[:, range(self.size), range(self.size)] = 1
        return total, np.linalg.cholesky(diluted).transpose(1, 2, 0)

    def _standardise(self, columns: tuple[Floats, ...]) -> tuple[Floats, Floats | None]:
        if self._fixed is None:
            errors = self._errors.repeat(len(columns[0]), axis=-1)
            for place, text in self._varying.items():
                errors[place] = columns[self.size + self.needs.index(text)]
        total, factor = self._fixed or self._combine(errors)
        offsets = np.array(columns[: self.size]) - self._value
        return offsets / np.where(offsets > 0, total[0], total[1]), factor

    def pulls(self, *columns: Floats) -> Floats:
        return self._standardise(columns)[0]

    def residuals(self, *columns: Floats) -> Floats:
        most = max(MOST_NUMBERS // self.size**2, 1)
        if self._varying and self._correlation is not None and (n := len(columns[0])) > most:
            passes = ([column[start : start + most] for column in columns] for start in range(0, n, most))
            return np.hstack([self.residuals(*each) for each in passes])
        residuals, factor = self._standardise(columns)
        if factor is not None:  # forward substitution by rows, so that no digit depends on the rest of the batch
            for row in range(self.size):
                residuals[row] /= factor[row, row]
                residuals[row + 1 :] -= factor[row + 1 :, row] * residuals[row]
        return residuals
