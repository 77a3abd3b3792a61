"""Checkpoint encoding: nested arrays, bytes and JSON values, in an .npz file with no pickle in it."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.errors import ScanError
from bsmscout.plugin import State


def pack(state: State) -> bytes:
    """A copy of the state as it is now. The array `tree` is JSON, whose leaves point into the array `data`."""
    data = bytearray()

    def leaf(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        start = len(data)
        if isinstance(value, bytes):
            data.extend(value)
            return {"$bytes": [start, len(data)]}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            data.extend(value.tobytes())
            return {"$array": [start, len(data), value.dtype.str, value.shape]}
        raise TypeError(f"a state holds numeric arrays and JSON values, not {type(value).__name__}")

    tree = json.dumps(state, default=leaf).encode()
    file = io.BytesIO()
    np.savez(file, tree=np.frombuffer(tree, np.uint8), data=np.frombuffer(data, np.uint8))
    return file.getvalue()


def unpack(content: bytes) -> State:
    with np.load(io.BytesIO(content)) as file:
        tree, data = file["tree"].tobytes(), memoryview(file["data"])

    def leaf(node: dict[str, Any]) -> Any:
        if "$bytes" in node:
            return bytes(data[slice(*node["$bytes"])])
        if "$array" in node:
            start, stop, dtype, shape = node["$array"]
            return np.frombuffer(data[start:stop], dtype).reshape(shape).copy()
        return node

    return json.loads(tree, object_hook=leaf)


def read_state(path: Path) -> State:
    try:
        return unpack(path.read_bytes())
    except (FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise ScanError(f"{path} is missing or damaged ({error}). The stored points can still be read") from error
