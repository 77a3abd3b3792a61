"""Comparing two versions of a Python file by their code, without comments, docstrings and layout."""

import ast
import hashlib


def _parsed(source: bytes) -> ast.Module | None:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    for node in () if b"__doc__" in source else ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree


def code_digest(source: bytes) -> str:
    """A checksum of the code. It may differ between versions of Python."""
    return hashlib.sha256(ast.dump(tree).encode() if (tree := _parsed(source)) else source).hexdigest()


def _bound_names(statement: ast.stmt) -> list[str] | None:
    """The names that it defines, or None if it may do more than that."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Import(names=names) | ast.ImportFrom(names=names) if names[0].name != "*":
            return [each.asname or each.name.partition(".")[0] for each in names]
        case ast.Assign([ast.Name(name)], value) if not any(isinstance(node, ast.Call) for node in ast.walk(value)):
            return [name]
    return None


def only_adds(old: bytes, new: bytes) -> bool:
    """Whether the new code differs only by definitions that the old code can neither use nor hear of."""
    if not ((before := _parsed(old)) and (after := _parsed(new))):
        return False
    imports = ast.Import | ast.ImportFrom
    own = {name for each in before.body if not isinstance(each, imports) for name in _bound_names(each) or ()}
    own.update(node.id for node in ast.walk(before) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    used = _names_in(before).union(*(_bound_names(statement) or () for statement in before.body))
    waiting = [ast.dump(statement) for statement in reversed(before.body)]
    for statement in after.body:
        if waiting and ast.dump(statement) == waiting[-1]:
            waiting.pop()
        elif (names := _bound_names(statement)) is None or used.intersection(names):
            return False
        elif own & _names_in(*getattr(statement, "decorator_list", ()), *getattr(statement, "bases", ())):
            return False  # a decorator or a base class may enter it in a list that the old code reads
    return not waiting


def _names_in(*trees: ast.AST) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
