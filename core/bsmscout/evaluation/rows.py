"""The output of `eval`: the given rows, with their new columns. `found` has the input's own name for each of ours."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from bsmscout.engine.batch import Batch
from bsmscout.manifest.box import Formula
from bsmscout.manifest.plan import Model
from bsmscout.plugin import Ints
from bsmscout.status import STATUS_NAMES

VERDICT = ("status", "reason", "loss")


def _texts(codes: Ints, words: Sequence[str]) -> pd.Series:
    return pd.Series(pd.Series(words, dtype=str).array.take(codes))


def output_rows(
    model: Model, batch: Batch, given: pd.DataFrame, found: Mapping[str, str], position: Ints
) -> pd.DataFrame:
    replaced = [own for name, own in found.items() if own == name or name in model.box.names]
    carried = given.drop(columns=replaced).reset_index(drop=True)
    if "point" not in carried:
        carried.insert(0, "point", position)
    verdict = {
        "status": _texts(batch.status.astype(np.int64), STATUS_NAMES),
        "reason": _texts(*batch.reason_column(model)),
        "loss": batch.loss,
    }
    values = pd.DataFrame(batch.matrix[: len(model.columns)].T, columns=model.columns, copy=False)
    values = values.astype(dict.fromkeys(model.flags, bool)) if model.flags else values
    first = [name for name in ("point", "run", "generation") if name in carried]
    return pd.concat([carried[first], pd.DataFrame(verdict), values, carried.drop(columns=first)], axis=1)


def overridden(model: Model, batch: Batch, given: pd.DataFrame, found: Mapping[str, str]) -> Iterator[str]:
    """The columns that the box fixes or derives, and for which the input has other numbers."""
    for name in (step.name for step in model.box.steps if isinstance(step, Formula) and step.name in found):
        theirs = given[found[name]]
        if theirs.dtype.kind in "iuf" and not np.allclose(theirs, batch[name], rtol=1e-5, atol=0, equal_nan=True):
            yield name
