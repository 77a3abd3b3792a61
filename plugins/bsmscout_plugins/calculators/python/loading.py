"""Finding a user's source files, and importing them as they were when the scan began."""

import ast
import filecmp
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any


def _imported_names(path: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # the import itself will say where
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def neighbours(path: Path) -> list[Path]:
    """The modules and packages beside a file that it imports, directly or through each other."""
    found, seen = [path], set()
    for file in found:
        for name in _imported_names(file) if file.suffix == ".py" else ():
            if name not in seen:
                seen.add(name)
                suffixes = (".py", *EXTENSION_SUFFIXES)
                modules = [path.with_name(name + suffix) for suffix in suffixes]
                package = sorted(each for each in path.with_name(name).rglob("*") if each.name.endswith(suffixes))
                found.extend(each for each in (*modules, *package) if each.is_file() and each not in found)
    return found[1:]


class _Frozen(SourceFileLoader):
    """Runs source that was read earlier, under the name of the user's own file."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self.source = source

    def get_source(self, fullname: str) -> str:
        return importlib.util.decode_source(self.source)

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)


class _Finder:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None or spec.origin not in self.sources:
            return None
        spec.loader = _Frozen(name, spec.origin, self.sources[spec.origin])
        return spec


def freeze(path: Path, origin: Path) -> tuple[str, dict[str, bytes]]:
    """Read `path`, which may be the scan's copy of `origin`, and its neighbours. Gives the sources by their names.

    Editing the original during a scan changes nothing, yet `__file__` still leads to the data that lies beside it.
    """
    files = [file for file in (path, *neighbours(path)) if file.suffix == ".py"]
    # A function from a notebook has no file of its own any more, but the modules that it imports may have.
    there = any((origin.parent / file.relative_to(path.parent)).is_file() for file in files)
    home = origin.parent if there else path.parent
    sys.path[:0] = dict.fromkeys([str(home), str(path.parent)])
    return str(home / path.name), {str(home / file.relative_to(path.parent)): file.read_bytes() for file in files}


def keep_caches_apart(sources: Mapping[str, bytes], scratch: Path) -> None:
    """numba names its cache after the file on disk, which is other code once the user has edited it."""
    if not all(Path(name).is_file() and Path(name).read_bytes() == source for name, source in sources.items()):
        os.environ["NUMBA_CACHE_DIR"] = str(scratch)


def avoid_namesakes(path: Path, files: Iterable[Path]) -> None:
    """Work in the function's own folder if here the name of one of its data files leads to other data."""
    for file in files:
        if (here := Path(os.path.relpath(file, path.parent))).is_file() and not filecmp.cmp(here, file, shallow=False):
            return os.chdir(path.parent)


def import_frozen(place: str, sources: dict[str, bytes]) -> ModuleType:
    """A file that another calculator of this process has imported is not run again, so the two share its globals."""
    sys.meta_path.insert(0, _Finder(sources))
    for name in (Path(place).stem, f"{Path(place).stem}_"):
        if getattr(sys.modules.get(name), "__file__", None) == place:
            return sys.modules[name]
    name = stem if (stem := Path(place).stem) not in sys.modules else f"{stem}_"
    loader = _Frozen(name, place, sources[place])
    spec = importlib.util.spec_from_file_location(name, place, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def installed_places(package: str) -> list[str]:
    """The folders of an installed package, or the file of a module."""
    spec = importlib.util.find_spec(package) if package.isidentifier() and package not in sys.modules else None
    if spec is None:
        return []
    folders = [f"{os.path.realpath(folder)}/" for folder in spec.submodule_search_locations or ()]
    return folders or [os.path.realpath(str(spec.origin))]
