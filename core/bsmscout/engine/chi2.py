"""Filling in a term of the likelihood."""

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.errors import ScanError
from bsmscout.plugin import Status, Term


def add_term(term: Term, batch: Batch) -> None:
    """A live point without a finite chi2 is rejected. One that a gate has excluded keeps NaN, in the total too."""
    chi2 = term.chi2(batch)
    if chi2.shape != (batch.n,):
        raise ScanError(f"the likelihood term '{term.name}' gave shape {chi2.shape} for {batch.n} points")
    batch[term.column] = chi2
    if (lacking := ~np.isfinite(chi2) & batch.live).any():
        likelihood = term.likelihood
        batch.reject(chi2 == np.inf, Status.UNPHYSICAL, f"{term.column}: the likelihood is zero")
        for text, values in zip((*likelihood.on, *likelihood.needs), term.values(batch), strict=True):
            batch.reject(np.isnan(values), Status.FAILED, f"{term.column}: {text} is NaN")
            batch.reject(lacking & np.isinf(values), Status.FAILED, f"{term.column}: {text} is infinite")
        batch.reject(lacking, Status.FAILED, f"{term.column}: {likelihood.undefined}")
