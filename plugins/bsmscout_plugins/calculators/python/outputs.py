"""What a user's function returns: its names, read from the source where they are plain to see, and its values."""

import ast
import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, PointFailed

UNPHYSICAL = "unphysical"
"""The key under which a function may return a true value, or a mask, in place of raising `Unphysical`."""


def _returns(node: ast.AST) -> Iterator[ast.expr | None]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child.value
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _returns(child)


def _keys(value: ast.expr | None) -> list[Any]:
    match value:
        case ast.Dict(keys=keys):
            return [key.value if isinstance(key, ast.Constant) else None for key in keys]
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            return [keyword.arg for keyword in keywords]
    return [None]


def written_names(function: Callable[..., Any]) -> list[str] | None:
    """The output names, if every `return` of a function in a frozen file spells out its dict. It saves a trial."""
    source = getattr(function.__globals__.get("__loader__"), "source", None) if inspect.isfunction(function) else None
    for node in ast.parse(source).body if source else ():
        if isinstance(node, ast.FunctionDef) and node.lineno == function.__code__.co_firstlineno:
            names = [name for value in _returns(node) for name in _keys(value)]
            if names and all(isinstance(name, str) for name in names):
                return [name for name in dict.fromkeys(names) if name != UNPHYSICAL]
    return None


def as_mapping(result: Any) -> Mapping[str, Any]:
    if not hasattr(result, "keys"):
        raise PointFailed(f"it returned {type(result).__name__}, not a dict of outputs")
    return result if isinstance(result, Mapping) else dict(result)


def as_number(name: str, value: Any) -> float:
    if value is None or value is np.ma.masked:
        return np.nan
    if isinstance(value, numbers.Real | np.bool_):
        return float(value)
    return float(as_array(name, value, ())[()])


def as_array(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    array = np.asanyarray(value)
    if array.shape != shape:
        raise PointFailed(f"its output {name} has the wrong shape: one number for each point is expected")
    if array.dtype.kind == "O" and shape:
        return np.array([as_number(name, item) for item in array])
    if array.dtype.kind not in "biuf":
        raise PointFailed(f"its output {name} is {'complex' if array.dtype.kind == 'c' else 'not a number'}")
    return array.astype(float).filled(np.nan) if hasattr(array, "filled") else array
