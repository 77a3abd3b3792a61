"""The array types that plugins and the core pass to each other."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

Columns: TypeAlias = Mapping[str, NDArray[Any]]
"""A batch of points: one array per column name, all of one length. A missing value is NaN."""

State: TypeAlias = dict[str, Any]
"""What a checkpoint keeps of a plugin: dicts and lists, nested at will, of numeric arrays and JSON values.

The core copies it at once, so it may hold live arrays. `Generator.bit_generator.state` fits as it is.
"""
