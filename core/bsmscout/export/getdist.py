"""A weighted sample in the plain text format of GetDist: ROOT.txt, with the names and ranges in files beside it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from bsmscout.errors import InputError
from bsmscout.figures.labels import axis_label
from bsmscout.figures.scale import choose, shape_of
from bsmscout.figures.survey import Survey
from bsmscout.plugin import CHI2_TOTAL, Axis
from bsmscout.reader import Scan
from bsmscout.store.folder import TRACE
from bsmscout.store.parquet import to_arrow

_SIDE_FILES = (".paramnames", ".ranges", ".properties.ini")


def _label(axis: Axis) -> str:
    """GetDist sets the whole label as mathematics. It reads ! as a backslash, and # as the start of a comment."""
    pieces = re.split(r"(?<!\\)\$", axis_label(axis, for_latex=True))
    plain = (re.sub(r"\\text\w+\{\}|\\dots\{\}", "", each).replace(" ", r"\,") for each in pieces)
    text = "".join(pieces[place] if place % 2 else each and rf"\mathrm{{{each}}}" for place, each in enumerate(plain))
    return re.sub(r"\\?[#!]", "", text)


def _range(axis: Axis) -> str:
    assert axis.range is not None
    low, high = -axis.range[1] if shape_of(axis)[0] else axis.range[0], axis.range[1]
    return f"{axis.name} {low!r} {high!r}{' periodic' * axis.periodic}\n"


def chain_files(scan: Scan, columns: Sequence[str], out: Path) -> tuple[dict[Path, Iterator[bytes]], int]:
    """The content of each file, and the number of rows. A choice of texts is written as its place, from 0.

    By default it has every column that varies, and that is a finite number at each point of the sample.
    """
    if not (scan.has_sample or scan.summary["unbiased"]):
        cause = scan.weighting.dropped if scan.weighting and scan.weighting.dropped else f"{scan.name} has none"
        raise InputError(f"GetDist needs a fair sample, but {cause}. The samplers 'posterior' and 'uniform' make one")
    weight = scan.weight_column if scan.has_sample else None
    scan = scan.select(weight and f"{weight} > 0")
    survey = Survey(scan, columns or [name for name in scan.axes if name not in TRACE], rows=1)
    missing = {
        name
        for block in scan.valid_floats(survey.axes)
        for name, values in block.items()
        if not np.isfinite(values).all()
    }
    unfit = [
        name for name, axis in survey.axes.items() if name in missing or (axis.kind == "text" and not axis.choices)
    ]
    for name in [*unfit, *(name for name in columns if name not in scan.columns)] if columns else ():
        raise InputError(f"GetDist takes columns that are a finite number at every point, and '{name}' is none")
    axes = [axis for name, axis in survey.axes.items() if name not in unfit and (columns or survey.varies(name))]
    scales = {axis.name: choose([axis], (0, 1), np.empty(0)) for axis in axes if axis.kind == "text"}
    chi2 = CHI2_TOTAL if survey.is_posterior else None

    def rows() -> Iterator[bytes]:
        for block in scan.valid_floats([*survey.axes, *filter(None, [weight, chi2])]):
            ones = np.ones(len(next(iter(block.values()))))
            values = [scales[a.name].place(block[a.name]) if a.name in scales else block[a.name] for a in axes]
            arrays = list(
                map(to_arrow, [block[weight] if weight else ones, block[chi2] / 2 if chi2 else 0 * ones, *values])
            )
            text = pa.BufferOutputStream()
            table = pa.Table.from_arrays(arrays, list(map(str, range(len(arrays)))))
            csv.write_csv(table, text, csv.WriteOptions(include_header=False, delimiter=" "))
            yield text.getvalue().to_pybytes()

    boxes = scan.saved.space.axes()
    names = "".join(f"{axis.name}{'*' * (axis.name not in boxes)}\t{_label(axis)}\n" for axis in axes)
    limited = [boxes[a.name] for a in axes if a.name in boxes and boxes[a.name].range and not a.choices]
    texts = [names, "".join(map(_range, limited)), "burn_removed = T\n"]
    files = {out.with_suffix(suffix): iter([text.encode()]) for suffix, text in zip(_SIDE_FILES, texts, strict=True)}
    return {**files, out: rows()}, survey.valid
