"""Writing a function as a module, with the imports, globals and helpers that it uses, as they are now.

Values are written out, and the cells that computed them are not run again. So the module behaves as the function does
in the notebook, in whichever order the cells were run.
"""

import ast
import collections
import copy
import dis
import functools
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from bsmscout.capture.definitions import Definition, class_definition, code_objects, function_definition, methods
from bsmscout.capture.values import PLAIN, ValueWriter
from bsmscout.errors import InputError

_FUTURE = "from __future__ import annotations"
"""With it, the names in annotations are not needed."""


def _globals_of(source: str) -> list[str]:
    each = code_objects(compile(f"{_FUTURE}\n{source}", "", "exec", dont_inherit=True))
    steps = (step for code in each for step in dis.get_instructions(code))
    return list(dict.fromkeys(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")))


def _closure(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            if name != "__class__" and not (cell.cell_contents is function and name == function.__code__.co_name):
                yield name, cell.cell_contents


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(each, ast.Name) for each in ast.walk(node))


def _is_plain_namedtuple(value: Any) -> bool:
    return isinstance(value, type) and "_fields" in vars(value) and not value.__annotations__


class _Unwritable(InputError):
    """An error that already names the global variable which cannot be written."""


class ModuleWriter(ValueWriter):
    """A `ValueWriter` that can also write the functions and classes of one namespace, with the globals they use."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        super().__init__(namespace.get("__name__") or "__main__")
        self.namespace = namespace
        self._bound = {"__name__", "__annotations__"}

    def source(self, search_path: list[str]) -> str:
        path = [f"import sys as _sys\n_sys.path += {search_path!r}"] if search_path else []
        spaced = (f"\n\n{text}\n\n" if "\n" in text else text for text in self.statements)
        head = '"""Written by bsmscout from a function of a notebook or a script, with all that it uses."""'
        text = "\n".join([head, "", _FUTURE, "", *path, *self.imports, "", *spaced])
        return text.rstrip() + "\n"

    def bind(self, name: str) -> None:
        """Define a global as the namespace has it."""
        if name in self._bound or name not in self.namespace:
            return
        self._bound.add(name)
        try:
            if (expression := self.expression(self.namespace[name], name)) != name:
                self.add(f"{name} = {expression}")
        except _Unwritable:
            raise
        except InputError as error:
            raise _Unwritable(f"'{name}' cannot be kept with the scan: {error}") from None

    def other(self, value: Any, wanted: str) -> str:
        if isinstance(value, type) and not _is_plain_namedtuple(value):
            return self._class(value)
        inner = inspect.unwrap(value) if callable(value) else value
        if inner is not value and self._is_global(inner, value):
            definition = function_definition(inner)
            if getattr(definition.node, "decorator_list", None):
                return self._function(inner, definition, value)
        if isinstance(value, FunctionType):
            return self._function(value, function_definition(value), value)
        if call := self._made_by_call(value):
            self.add(f"{(name := self.name(value, wanted))} = {call}")
            return name
        return super().other(value, wanted)

    def _made_by_call(self, value: Any) -> str:
        """The call that makes a wrapper such as `numba.njit(slow)`, which cannot be copied. Empty for other values."""
        if _is_plain_namedtuple(value):
            defaults = list(value._field_defaults.values())
            return self.call(collections.namedtuple, value.__name__, value._fields, defaults=defaults)
        if isinstance(value, np.vectorize):
            return self.call(np.vectorize, value.pyfunc, value.otypes, None, value.excluded, False, value.signature)
        if hasattr(value, "cache_parameters"):
            wrapper = self.call(functools.lru_cache, **value.cache_parameters())
        elif type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            wrapper = self.call(sys.modules["numba"].jit, **value.targetoptions)
        else:
            return ""
        return f"{wrapper}({self.expression(value.__wrapped__)})"

    def _is_global(self, function: Any, value: Any) -> bool:
        """Whether a plain `def` of the function at the top of the module gives the namespace's `value`."""
        return (
            isinstance(function, FunctionType)
            and function.__globals__ is self.namespace
            and not function.__closure__
            and self.namespace.get(function.__code__.co_name) is value
        )

    def _function(self, function: FunctionType, definition: Definition, value: Any) -> str:
        """`value` is the function itself, or what its decorators made of it."""
        node = copy.deepcopy(definition.node)
        assert not isinstance(node, ast.ClassDef)
        if value is function and isinstance(node, ast.FunctionDef):
            node.decorator_list = []
        # A default was computed when the function was defined. The names in it may have changed since.
        keywords = [(function.__kwdefaults__ or {}).get(argument.arg) for argument in node.args.kwonlyargs]
        for nodes, values in ((node.args.defaults, function.__defaults__ or ()), (node.args.kw_defaults, keywords)):
            for place, (default, given) in enumerate(zip(nodes, values, strict=False)):
                if default and not _is_literal(default):
                    nodes[place] = ast.parse(self.expression(given), mode="eval").body
        if self._is_global(function, value):
            name = self._at_top(definition, node, value)
        else:
            variables = dict(_closure(function))
            if function.__globals__ is not self.namespace:
                names = _globals_of(ast.unparse(self._enclosed(node, dict.fromkeys(variables, "0"), "_")))
                variables |= {name: function.__globals__[name] for name in names if name in function.__globals__}
            name = self._in_own_scope(node, variables, value)
        if value is function:
            for key, attribute in vars(function).items():
                self.add(f"{name}.{key} = {self.expression(attribute)}")
        return name

    def _class(self, kind: type) -> str:
        definition = class_definition(kind)
        written = [method for method in methods(kind) if method.__code__.co_qualname.startswith(kind.__qualname__)]
        closure = dict(pair for method in written for pair in _closure(method))
        if self.namespace.get(kind.__name__) is kind and not closure:
            name = self._at_top(definition, definition.node, kind)
        else:
            name = self._in_own_scope(definition.node, closure, kind)
        for key, attribute in vars(kind).items():  # they may have been set after the definition
            if not key.startswith("_") and type(attribute) in PLAIN:
                self.add(f"{name}.{key} = {self.expression(attribute)}")
        return name

    def _at_top(self, definition: Definition, node: Any, value: Any) -> str:
        untouched = node.col_offset == 0 and ast.dump(node) == ast.dump(definition.node)
        source = definition.text if untouched else ast.unparse(node)
        self._bound.add(self.name(value, node.name))
        self._define(node, source, source)
        return node.name

    def _in_own_scope(self, node: Any, variables: Mapping[str, Any], value: Any) -> str:
        """Define it inside a function, because it has variables of its own or its name now means something else."""
        expressions = {name: self.expression(each) for name, each in variables.items()}
        self._import_submodules(node, variables)
        name = self.name(value)
        source = ast.unparse(self._enclosed(node, expressions, name))
        self._define(node, source, f"{source}\n\n\n{name} = {name}()")
        return name

    @staticmethod
    def _enclosed(node: Any, variables: Mapping[str, str], name: str) -> ast.Module:
        outer = ast.parse(f"def {name}({', '.join(f'{key}={text}' for key, text in variables.items())}): pass")
        body = (
            [ast.Return(node)] if isinstance(node, ast.Lambda) else [node, ast.Return(ast.Name(node.name, ast.Load()))]
        )
        outer.body[0].body = body  # type: ignore[attr-defined]
        return ast.fix_missing_locations(outer)

    def _define(self, node: ast.AST, source: str, statement: str) -> None:
        """A plain function comes before its globals, which may refer to it. Anything else may use them at once."""
        at_once = isinstance(node, ast.ClassDef) or getattr(node, "decorator_list", None)
        if not at_once:
            self.add(statement)
        for name in _globals_of(source):
            self.bind(name)
        self._import_submodules(node, self.namespace)
        if at_once:
            self.add(statement)

    def _import_submodules(self, node: ast.AST, variables: Mapping[str, Any]) -> None:
        """`scipy.integrate.quad` needs more than the global `scipy`."""
        for each in ast.walk(node):
            if isinstance(each, ast.Attribute):
                root, _, rest = ast.unparse(each).partition(".")
                if isinstance(module := variables.get(root), ModuleType) and f"{module.__name__}.{rest}" in sys.modules:
                    self.module(f"{module.__name__}.{rest}")
