"""The file that holds a captured function until a scan has copied it."""

import ast
import importlib.util
import inspect
import shutil
import sys
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from bsmscout.capture.module import ModuleWriter
from bsmscout.capture.settings import is_installed
from bsmscout.capture.versions import code_digest
from bsmscout.errors import InputError
from bsmscout.plugin.options import Located

_users: Counter[Path] = Counter()


def _namespace(function: Any) -> dict[str, Any]:
    """The globals of the user's code that made the function."""
    inner = inspect.unwrap(getattr(function, "func", function))  # of a partial
    if not isinstance(inner, FunctionType):
        inner = getattr(inner, "__func__", type(inner).__call__)  # of a method, or of an object that can be called
    if isinstance(inner, FunctionType) and "__name__" in (namespace := inner.__globals__):
        return vars(sys.modules["__main__"]) if is_installed(namespace.get("__file__") or "/") else namespace
    return vars(sys.modules["__main__"])


def _local_folders(source: str) -> Iterator[Path]:
    """Where the user's own modules lie, of those that the source imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.level:
            raise InputError("it has a relative import. Import by the package's full name")
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name in [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]:
                top = str(name).partition(".")[0]
                spec = None if top in ("bsmscout", "__main__") else importlib.util.find_spec(top)
                if spec and (spec.has_location or spec.submodule_search_locations):
                    place = next(iter(spec.submodule_search_locations or [str(spec.origin)]))
                    if not is_installed(place):
                        yield Path(place).parent.resolve()


def _release(path: Path, temporary: bool) -> None:
    _users[path] -= 1
    if temporary:
        shutil.rmtree(path.parent, ignore_errors=True)
    elif not _users[path]:
        path.unlink(missing_ok=True)


def keep_as_source(function: Callable[..., Any]) -> Located:
    """The text "file.py:name" for a live function. The file exists as long as that text does."""
    namespace = _namespace(function)
    writer, own = ModuleWriter(namespace), getattr(function, "__name__", "")
    if (place := writer.importable(function)) and is_installed(getattr(sys.modules[place[0]], "__file__", "/")):
        return _located(":".join(place))
    try:
        if namespace.get(own) is function:
            writer.bind(name := own)
        else:
            name = "_function"
            writer.add(f"{name} = {writer.expression(function)}")
    except RecursionError:
        raise InputError("it uses a value that contains itself, which cannot be written as source") from None
    home = Path(namespace.get("__file__") or "notebook").resolve().parent
    folders = list(dict.fromkeys(_local_folders(writer.source([]))))
    source = writer.source([str(folder) for folder in folders if folder != home]).encode()

    # The user's modules beside it are copied into the scan with it, so it must lie among them.
    temporary = home not in folders
    folder = Path(tempfile.mkdtemp(prefix="bsmscout-")) if temporary else home
    path = folder / f"{own if own.isidentifier() else 'function'}_{code_digest(source)[:8]}.py"
    text = _located(f"{path}:{name}")
    _users[path] += 1
    weakref.finalize(text, _release, path, temporary)
    try:
        path.write_bytes(source)
    except OSError as error:
        raise InputError(f"its source cannot be written to {path} ({error.strerror})") from None
    return text


def _located(text: str) -> Located:
    located = Located(text)
    located.folder = Path.cwd()
    return located
