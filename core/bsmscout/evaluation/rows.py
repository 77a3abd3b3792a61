"""The output of `eval`: the given rows, with their new columns. `found` has the input's own name for each of ours."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bsmscout.engine.batch import Batch
from bsmscout.manifest.box import Formula
from bsmscout.manifest.plan import Model
from bsmscout.plugin import Floats, Ints
from bsmscout.status import STATUS_NAMES
from bsmscout.text_codes import decode_text, number_texts

VERDICT = ("status", "reason", "loss")


def _texts(codes: Ints, words: Sequence[str]) -> pd.Series:
    return pd.Series(pd.Series(words, dtype=str).array.take(codes, allow_fill=True))


def _typed(values: Floats, kind: type) -> Any:
    """A column as a scan stores it. A whole number is missing only where the input lacked it."""
    if kind is str:
        return _texts(*number_texts(values))
    if kind is np.int64 and not np.isfinite(values).all():
        return pd.array(np.where(np.isfinite(values), values, np.nan), dtype="Int64")
    return values.astype(kind, copy=False)


def output_rows(
    model: Model, batch: Batch, given: pd.DataFrame, found: Mapping[str, str], position: Ints
) -> pd.DataFrame:
    replaced = [own for name, own in found.items() if own == name or name in model.box.names]
    carried = dict(given.drop(columns=replaced).reset_index(drop=True).items())
    first = {"point": position} | {name: carried[name] for name in ("point", "run", "generation") if name in carried}
    verdict = {
        "status": _texts(batch.status.astype(np.int64), STATUS_NAMES),
        "reason": _texts(*batch.reason_column(model)),
        "loss": batch.loss,
    }
    values = {name: _typed(batch[name], kind) for name, kind in model.stored.items()}
    # One constructor gathers the columns of each type into a block. pandas warns of a table that has many blocks.
    return pd.DataFrame(first | verdict | values | carried)


def overridden(model: Model, batch: Batch, given: pd.DataFrame, found: Mapping[str, str]) -> Iterator[str]:
    """The columns that the box fixes or derives, and for which the input has other numbers."""
    for name in (step.name for step in model.box.steps if isinstance(step, Formula) and step.name in found):
        theirs = given[found[name]]
        if model.stored[name] is str:
            if len(theirs) and (theirs.dropna().astype(str) != decode_text(batch[name][0])).any():
                yield name
        elif theirs.dtype.kind in "iuf" and not np.allclose(theirs, batch[name], rtol=1e-5, atol=0, equal_nan=True):
            yield name
