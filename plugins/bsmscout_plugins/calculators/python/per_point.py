"""Reading what a function returns for one point."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bsmscout.plugin import Unphysical
from bsmscout_plugins.calculators.python.outputs import UNPHYSICAL, Outputs, Readers, as_mapping

_PLAIN = frozenset((float, int, bool, np.float64, np.int64, np.bool_))
"""Numbers that cannot change once they are returned, as an array of one number can."""


def point_reader(outputs: Outputs, readers: Readers) -> Callable[[Any], Sequence[float]]:
    """From a result to its columns. Plain numbers under the same keys as before are taken as they are."""
    keys = [key for key, _ in readers]
    pick = operator.itemgetter(*keys) if len(keys) > 1 else lambda result: [result[key] for key in keys]
    stored, plain, real = set(keys), _PLAIN.issuperset, all(reader.variable.plain for _, reader in readers)
    reads, usual = [(key, reader.at_point) for key, reader in readers], stored

    def read(result: Any) -> Sequence[float]:
        nonlocal usual
        if type(result) is not dict or result.keys() != usual or result.get(UNPHYSICAL):
            if flag := as_mapping(result).get(UNPHYSICAL):
                raise Unphysical(flag if isinstance(flag, str) else "")
            result = outputs.checked(result, stored)
            usual = set(result) if result.keys() >= stored else usual
        elif real and plain(map(type, values := pick(result))):
            return values
        return [number for key, read_output in reads for number in read_output(result.get(key))]

    return read
