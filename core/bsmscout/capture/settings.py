"""Settings that a notebook or a script has made on the user's own modules, as in `constants.mt = 172.5`."""

import ast
import numbers
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any


def is_installed(file: str | Path) -> bool:
    homes = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), *site.getsitepackages(), site.USER_SITE]
    inside = any(Path(file).resolve().is_relative_to(Path(home).resolve()) for home in homes if home)
    return inside or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def _source_of(module: ModuleType) -> ast.Module | None:
    """None for an installed module."""
    path = Path(vars(module).get("__file__") or "")
    if path.suffix == ".py" and not (is_installed(path) or module.__name__.startswith(("bsmscout", "__main__"))):
        with suppress(OSError, SyntaxError):
            return ast.parse(path.read_bytes())
    return None


def module_settings(module: ModuleType, seen: set[str]) -> Iterator[tuple[str, str, Any]]:
    """Module, name and value of each global that a fresh import may not give, also in the modules that it imports.

    Those are the globals that differ from the literal in the file, and all computed numbers.
    """
    if module.__name__ in seen or (tree := _source_of(module)) is None:
        return
    seen.add(module.__name__)
    literals = {}
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], node) | ast.AnnAssign(ast.Name(name), _, ast.expr() as node):
                with suppress(ValueError, TypeError):
                    literals[name] = ast.literal_eval(node)
    for name, value in list(vars(module).items()):
        if isinstance(value, ModuleType):
            yield from module_settings(value, seen)
        elif name in literals:
            yield from [(module.__name__, name, value)] * (repr(value) != repr(literals[name]))
        elif isinstance(value, numbers.Number):
            yield module.__name__, name, value
