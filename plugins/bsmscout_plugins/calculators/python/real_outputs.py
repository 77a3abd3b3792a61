"""Seeing from a function's source that its outputs are real numbers, which saves a trial call."""

import ast
import builtins
import inspect
import math
import numbers
import operator
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from bsmscout_plugins.calculators.python.written import body_of

_ALWAYS = (float, int, bool, len, *(each for each in vars(math).values() if callable(each)))
"""These give a real number, whatever they are given."""
_KEEPING = (abs, min, max, round, np.where, np.clip)
"""These do so if they are given real numbers, as NumPy's ufuncs do."""


class _Reading:
    """Anything that it does not understand counts as not surely real."""

    def __init__(self, function: Callable[..., Any], others: Collection[str]) -> None:
        self.body, self.namespace = body_of(function), vars(builtins) | function.__globals__
        self.values: dict[str, list[ast.expr | None]] = defaultdict(list)
        """All that is assigned to each local name. None stands for what cannot be seen."""
        for name, argument in inspect.signature(function).parameters.items():
            plain = argument.default is argument.empty or isinstance(argument.default, numbers.Real)
            variadic = argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
            self.values[name] += [] if plain and not variadic and name not in others else [None]
        assigned: dict[ast.AST, ast.expr] = {}
        for node in self.body:  # a statement comes before its parts
            match node:
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                    assigned.update(zip(targets, values, strict=False))
                case ast.Assign([target], value) | ast.AugAssign(target, _, value):
                    assigned[target] = value
                case ast.Name(name, ast.Store()):
                    self.values[name].append(assigned.get(node))
                case ast.alias(name, alias):
                    self.values[alias or name].append(None)
        self._visited: set[str] = set()

    def _global(self, node: ast.expr) -> Any:
        root, _, rest = ast.unparse(node).partition(".")
        value = None if root in self.values else self.namespace.get(root)
        try:
            return operator.attrgetter(rest)(value) if rest and inspect.ismodule(value) else None if rest else value
        except AttributeError:
            return None

    def is_real(self, node: ast.expr | None) -> bool:
        match node:
            case ast.Constant(value):
                return value is None or isinstance(value, numbers.Real)
            case ast.Name(name) if name in self.values:
                seen, self._visited = name in self._visited, self._visited | {name}
                return seen or all(map(self.is_real, self.values[name]))
            case ast.Name() | ast.Attribute():
                return isinstance(self._global(node), numbers.Real)
            case ast.BinOp() | ast.UnaryOp() | ast.BoolOp() | ast.Compare() | ast.IfExp():
                parts = [node.body, node.orelse] if isinstance(node, ast.IfExp) else ast.iter_child_nodes(node)
                return all(self.is_real(part) for part in parts if isinstance(part, ast.expr))
            case ast.Call(name, arguments, []):
                called = self._global(name)
                keeps = isinstance(called, np.ufunc) or any(called is each for each in _KEEPING)
                return any(called is each for each in _ALWAYS) or (keeps and all(map(self.is_real, arguments)))
        return False


def surely_real(function: Callable[..., Any], keys: Collection[str], files: Collection[str]) -> bool:
    """Whether these keys of its result are real numbers, if its arguments other than `files` are."""
    if not body_of(function):
        return False
    reading = _Reading(function, files)
    values: list[ast.expr | None] = []
    for node in reading.body:
        match node:
            case ast.Return(ast.Dict(names, given)) if all(isinstance(name, ast.Constant) for name in names):
                values += [value for name, value in zip(names, given, strict=True) if getattr(name, "value") in keys]  # noqa: B009
            case ast.Return(ast.Call(ast.Name("dict"), [], keywords)):
                values += [each.value for each in keywords if each.arg is None or each.arg in keys]
            case ast.Return():
                return False
    try:
        return all(map(reading.is_real, values))
    except RecursionError:  # a formula of a thousand terms
        return False
