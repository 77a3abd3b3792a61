"""Reading the names of a function's outputs from its source."""

import ast
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from bsmscout_plugins.calculators.python.outputs import UNPHYSICAL


def _inside(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield child
            yield from _inside(child)


def body_of(function: Callable[..., Any]) -> list[ast.AST]:
    """The nodes of an undecorated function at the top of a frozen file. Of any other, none."""
    source = getattr(function.__globals__.get("__loader__"), "source", None) if inspect.isfunction(function) else None
    for node in ast.parse(source).body if source else ():
        if isinstance(node, ast.FunctionDef) and node.lineno == function.__code__.co_firstlineno:
            return list(_inside(node))
    return []


def _keys(value: ast.expr | None) -> list[Any]:
    """None stands for keys that are not plain to see."""
    match value:
        case ast.Dict(keys=keys):
            return [key.value if isinstance(key, ast.Constant) else None for key in keys]
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            return [keyword.arg for keyword in keywords]
    return [None]


def _outputs(keys: list[Any]) -> list[str]:
    return [key for key in dict.fromkeys(keys) if isinstance(key, str) and key != UNPHYSICAL]


def written_names(function: Callable[..., Any]) -> list[str] | None:
    """All its outputs, if every `return` spells out its dict. It saves a trial."""
    keys = [key for node in body_of(function) if isinstance(node, ast.Return) for key in _keys(node.value)]
    return _outputs(keys) if keys and all(isinstance(key, str) for key in keys) else None


def possible_names(function: Callable[..., Any]) -> list[str]:
    """The keys that it visibly puts into what it returns, also on branches that a trial does not reach."""
    body = body_of(function)
    returned = {node.value.id for node in body if isinstance(node, ast.Return) and isinstance(node.value, ast.Name)}
    keys: list[Any] = []
    for node in body:
        match node:
            case ast.Return(value=value):
                keys += _keys(value)
            case ast.Assign([ast.Name(name)], value) | ast.AugAssign(ast.Name(name), _, value) if name in returned:
                keys += _keys(value)
            case ast.Subscript(ast.Name(name), ast.Constant(key), ast.Store()) if name in returned:
                keys.append(key)
            case ast.Call(ast.Attribute(ast.Name(name), "update"), arguments, keywords) if name in returned:
                keys += [*(key for each in arguments for key in _keys(each)), *(each.arg for each in keywords)]
            case ast.Attribute(ast.Name(name), "pop") | ast.Subscript(ast.Name(name), _, ast.Del()) if name in returned:
                return []
    return _outputs(keys)
