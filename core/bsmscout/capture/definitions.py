"""Finding the source of a live function or class, in a file or in a notebook's cell."""

import ast
import dis
import linecache
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from bsmscout.errors import InputError

_TELLING = (
    "LOAD_CONST",
    "RETURN_CONST",
    "LOAD_SMALL_INT",
    "LOAD_FAST",
    "LOAD_GLOBAL",
    "STORE_",
    "BINARY_",
    "COMPARE_",
    "UNARY_",
)
"""Instructions that do not depend on which other statements were compiled along with a function."""
_NO_SOURCE = "Python has not kept the source of {}. Define it in a file, or in a notebook cell without %% magic"


@dataclass
class Definition:
    """The statement or the lambda that made a function or a class."""

    node: ast.FunctionDef | ast.Lambda | ast.ClassDef
    lines: list[str]
    """Of the whole file or cell."""

    @property
    def text(self) -> str:
        """As the user wrote it. Only for a statement that is not indented."""
        return "".join(self.lines[_first_line(self.node) - 1 : self.node.end_lineno]).rstrip()


def _first_line(node: ast.FunctionDef | ast.Lambda | ast.ClassDef) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _nodes(lines: list[str]) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse("".join(lines)))
    except (SyntaxError, ValueError):
        return ()


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """This one and all that are nested in it, the outer ones first."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def _fingerprint(code: CodeType) -> list[Any]:
    """A list that changes with any edit of a number, a name or an operator."""
    return [
        (each.co_names, [(step.opname, step.argrepr) for step in dis.get_instructions(each) if _tells(step)])
        for each in code_objects(code)
    ]


def _tells(step: dis.Instruction) -> bool:
    if step.opname == "LOAD_GLOBAL" or isinstance(step.argval, CodeType | frozenset | str):
        return False
    return step.opname.startswith(_TELLING)


def _compiles_to(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    outer = ast.parse(f"def outer({', '.join(code.co_freevars)}): pass")
    statement = ast.Expr(node) if isinstance(node, ast.Lambda) else node
    outer.body[0].body = [statement]  # type: ignore[attr-defined]
    compiled = compile(ast.fix_missing_locations(outer), "", "exec", dont_inherit=True)
    wanted = _fingerprint(code)
    return any(each.co_name == code.co_name and _fingerprint(each) == wanted for each in code_objects(compiled))


def _encloses(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    """Whether the code starts on the node's line. The columns tell lambdas on one line apart."""
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    places = ((line, column) for line, _, column, end_column in code.co_positions() if end_column)
    inside = isinstance(node, ast.FunctionDef) or all(start <= place < end for place in places)
    return _first_line(node) == code.co_firstlineno and inside


def function_definition(function: FunctionType) -> Definition:
    """Raises `InputError` if the source is lost, or is no longer that of the function."""
    code = function.__code__
    for _ in range(2):  # the second time with the file read anew, as its module may have been reloaded
        lines = linecache.getlines(code.co_filename, function.__globals__)
        for node in reversed(list(_nodes(lines))):  # an inner lambda before the one around it
            if isinstance(node, ast.FunctionDef | ast.Lambda) and _encloses(node, code) and _compiles_to(node, code):
                return Definition(node, lines)
        linecache.checkcache(code.co_filename)
    if lines:
        raise InputError(f"{code.co_filename} has changed since it defined {code.co_name}. Import or run it again")
    raise InputError(_NO_SOURCE.format(code.co_name))


def methods(kind: type) -> list[FunctionType]:
    each = (getattr(value, "__func__", getattr(value, "fget", value)) for value in vars(kind).values())
    return [value for value in each if isinstance(value, FunctionType) and value.__module__ == kind.__module__]


def class_definition(kind: type) -> Definition:
    """Find its source through its methods. If it has none, take the latest cell that defines its name."""
    places = [(method.__code__.co_filename, method.__code__.co_firstlineno) for method in methods(kind)]
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    cells = [name for name, entry in linecache.cache.items() if len(entry) == 4 and entry[1] is None]
    for name, line in [*places, *((name, 0) for name in filter(None, [file, *reversed(cells)]))]:
        lines = linecache.getlines(name)
        found = [node for node in _nodes(lines) if isinstance(node, ast.ClassDef) and node.name == kind.__name__]
        if found := [node for node in found if not line or node.lineno <= line <= (node.end_lineno or 0)]:
            return Definition(max(found, key=_first_line), lines)
    raise InputError(_NO_SOURCE.format(f"the class {kind.__name__}"))
