"""Text as floats, so that a column of text is a row of a batch like any other.

The code of a text is a hash of it. Every process therefore gives the same code, and no table has to be shared. To
decode, a process must have met the text: whoever sends codes to another process sends their texts along.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SMALLEST = 2**52
"""Floats hold every whole number from here up to twice this exactly."""
_codes: dict[str, float] = {}
_texts: dict[float, str] = {}


def encode_text(text: str) -> float:
    """The code of a text. From now on, this process can decode it."""
    if (code := _codes.get(text)) is None:
        digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
        code = float(_SMALLEST + int.from_bytes(digest) % _SMALLEST)
        _texts[code] = plain = str.__str__(text)
        _codes[plain] = code
    return code


def decode_text(code: float) -> str | None:
    """The text of a code, or None for a missing value."""
    return None if code != code else _texts[code]


def number_texts(codes: NDArray[np.float64]) -> tuple[NDArray[np.int64], list[str]]:
    """The place of each value in a list of the texts that occur, or -1 if it is missing; and that list."""
    distinct, places = np.unique(codes, return_inverse=True)
    texts = [_texts[code] for code in distinct.tolist() if code == code]
    return np.where(places < len(texts), places, -1), texts


def as_texts(codes: NDArray[np.float64]) -> NDArray[Any]:
    """An array of `str`, with None where a value is missing."""
    places, texts = number_texts(codes)
    return np.array([*texts, None], dtype=object)[places]


def as_floats(column: Any) -> NDArray[np.float64]:
    """A stored column as a batch holds it: numbers as floats, text as codes, and NaN for what is missing."""
    array = np.asarray(column)
    if array.dtype.kind not in "OUT":
        return array.astype(np.float64, copy=False)
    cells = array.ravel().tolist()
    codes = {cell: encode_text(cell) if isinstance(cell, str) else cell for cell in set(cells)}
    return np.array([codes[cell] for cell in cells], dtype=np.float64).reshape(array.shape)
