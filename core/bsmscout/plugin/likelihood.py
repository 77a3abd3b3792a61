"""The likelihood contract: from columns to a term of chi2 = -2 ln L."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bsmscout.expression import Expression
from bsmscout.plugin.arrays import Columns, Floats
from bsmscout.plugin.options import Options

CHI2_TOTAL = "chi2_total"
"""The column with the sum of all terms."""


class Likelihood:
    """One term of chi2. Define `residuals`, or `chi2`, or both.

    Each method gets one array for each entry of `on`, and then one for each of `needs`. The values are finite.
    """

    options_model: ClassVar[type[Options]] = Options
    citations: ClassVar[tuple[str, ...]] = ()
    takes_infinity: ClassVar[bool] = False
    """If true, the methods also get infinite values. Otherwise such a point fails."""
    undefined: str = "the term is not defined here"
    """Why `chi2` can be NaN. Such a point fails."""
    size: int = 0
    """The number of residuals."""
    needs: Sequence[str] = ()
    """Columns or expressions that it reads besides those of `on`."""

    @classmethod
    def predictions(cls, name: str, on: Sequence[str], options: Any, calculators: Mapping[str, Any]) -> Sequence[str]:
        """What the term `name` is on. A term that belongs to a calculator can find that in the manifest's tables."""
        return on or [name]

    def __init__(self, options: Any, on: tuple[str, ...]) -> None:
        """Raise `OptionError` if the options are wrong, or do not suit the columns that `on` names."""
        self.options, self.on = options, on

    def residuals(self, *columns: Floats) -> Floats:
        """Shape (size, n). They are smooth and signed, and their squares add up to most of `chi2`, or all of it.

        A fit needs far fewer evaluations if a term has residuals.
        """
        return np.empty((0, len(columns[0])))

    def chi2(self, *columns: Floats) -> Floats:
        """Shape (n,). A point with +inf has zero likelihood, and counts as unphysical."""
        # `sum` would round a lone point differently from one in a batch.
        return np.cumsum(self.residuals(*columns) ** 2, axis=0)[-1]

    def pulls(self, *columns: Floats) -> Floats:
        """Prediction minus measurement, in standard deviations: one row, one for each entry of `on`, or none."""
        return self.residuals(*columns)[: int(self.size == 1)]


@dataclass(frozen=True)
class Term:
    """A term of the likelihood as one scan uses it. Its methods read stored columns, and give NaN where those lack."""

    name: str
    """Its name in the manifest."""
    likelihood: Likelihood
    """The plugin that computes it."""
    inputs: tuple[Expression, ...]
    """The entries of `on`, and then those of `needs`."""
    log_norm: float = 0.0
    """For a nuisance parameter, the logarithm of the factor that makes exp(-chi2 / 2) a normalised prior in its box."""

    @property
    def column(self) -> str:
        return f"chi2_{self.name}"

    def values(self, columns: Columns) -> Floats:
        """The inputs, with shape (len(inputs), n)."""
        found = [each(columns) for each in self.inputs]
        values = np.empty((len(found), max(np.size(each) for each in found if np.ndim(each))))
        for row, each in zip(values, found, strict=True):
            row[:] = each
        return values

    def chi2(self, columns: Columns) -> Floats:
        return self._apply(self.likelihood.chi2, columns)

    def residuals(self, columns: Columns) -> Floats:
        return self._apply(self.likelihood.residuals, columns)

    def pulls(self, columns: Columns) -> Floats:
        """As `Likelihood.pulls`."""
        return self._apply(self.likelihood.pulls, columns)

    def _apply(self, method: Any, columns: Columns) -> Floats:
        values = self.values(columns)
        known = (~np.isnan(values) if self.likelihood.takes_infinity else np.isfinite(values)).all(axis=0)
        with np.errstate(all="ignore"):
            if known.all():
                return np.asarray(method(*values), dtype=float)
            found = np.asarray(method(*values[:, known]), dtype=float)
        result = np.full((*found.shape[:-1], values.shape[1]), np.nan)
        result[..., known] = found
        return result


def residuals_of(terms: Sequence[Term], columns: Columns) -> Floats:
    """The residuals of all these terms, with shape (m, n). `CHI2_TOTAL` is the sum of their squares, plus a rest."""
    rows = [term.residuals(columns) for term in terms if term.likelihood.size]
    return np.concatenate(rows) if rows else np.empty((0, len(columns[CHI2_TOTAL])))
