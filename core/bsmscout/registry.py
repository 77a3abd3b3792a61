"""Finding the installed plugins and manifests, through entry points and pluggy."""

import logging
import pkgutil
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import pluggy

from bsmscout.errors import InputError, suggest
from bsmscout.plugin import (
    BoxMap,
    Calculator,
    Constraint,
    Detector,
    Likelihood,
    RunSampler,
    Sampler,
    StreamSampler,
    hooks,
)

log = logging.getLogger("bsmscout")

KINDS: dict[str, tuple[type, ...]] = {
    "calculator": (Calculator,),
    "constraint": (Constraint,),
    "likelihood": (Likelihood,),
    "map": (BoxMap,),
    "sampler": (Sampler, RunSampler, StreamSampler),
    "detector": (Detector,),
}


class Registry:
    """What the installed packages offer. A broken package is set aside, with the reason in `broken`."""

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        """`plugins` are further modules or objects with hooks, which need not be installed."""
        self.plugins = list(plugins)
        self.broken: dict[str, str] = {}
        self.versions: dict[str, str] = {}
        """Of the packages whose plugins have been loaded."""
        self._offers: dict[str, dict[str, list[tuple[str, Any]]]] = {kind: {} for kind in (*KINDS, "manifest")}
        self._installed: dict[str, str] = {}
        for entry in entry_points(group="bsmscout"):
            package = entry.dist.name if entry.dist else entry.name
            self._installed[package] = entry.dist.version if entry.dist else ""
            try:
                self._add(package, entry.load())
            except (Exception, SystemExit) as error:
                self.broken[package] = f"{type(error).__name__}: {error}"
                log.warning("The plugin package '%s' is broken and is left out: %s", package, self.broken[package])
        for plugin in self.plugins:
            self._add(getattr(plugin, "__name__", type(plugin).__name__), plugin)

    def _add(self, package: str, module: object) -> None:
        manager = pluggy.PluginManager("bsmscout")  # one each, so that a failing hook spoils no other package's answer
        manager.add_hookspecs(hooks)
        manager.register(module)
        manager.check_pending()
        answers = {kind: getattr(manager.hook, f"bsmscout_{kind}s")() for kind in self._offers}
        offers = [(kind, *item) for kind, found in answers.items() for answer in found for item in answer.items()]
        for kind, name, target in offers:
            self._offers[kind].setdefault(name, []).append((package, target))

    def names(self, kind: str) -> list[str]:
        return list(self._offers[kind])

    def packages(self, kind: str, name: str) -> list[str]:
        """The packages that offer this name. More than one is a clash."""
        return [package for package, _ in self._offers[kind][name]]

    def _only(self, kind: str, name: str) -> tuple[str, Any]:
        if name not in self._offers[kind]:
            broken = "".join(f" The package '{p}' failed to load ({why})." for p, why in self.broken.items())
            raise InputError(f"there is no {kind} '{name}'. {suggest(name, self.names(kind))}{broken}")
        if len(packages := self.packages(kind, name)) > 1:
            raise InputError(f"the {kind} '{name}' is offered by {' and by '.join(packages)}. Uninstall one of them")
        return self._offers[kind][name][0]

    def load(self, kind: str, name: str) -> Any:
        """The plugin's class, imported now."""
        package, target = self._only(kind, name)
        try:
            plugin = pkgutil.resolve_name(target) if isinstance(target, str) else target
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"the {kind} '{name}' of the package '{package}' is broken ({cause})") from error
        if not (isinstance(plugin, type) and issubclass(plugin, KINDS[kind])):
            raise InputError(f"the {kind} '{name}' of the package '{package}' is no {KINDS[kind][0].__name__} class")
        self.versions[package] = self._installed.get(package, "not installed")
        return plugin

    def manifests(self) -> dict[str, Path]:
        """Every shipped manifest by name, such as `3hdm/quickstart`."""
        offers = self._offers["manifest"].items()
        files = [
            (prefix, file) for prefix, each in offers for _, folder in each for file in Path(folder).glob("*.toml")
        ]
        return {f"{prefix}/{file.stem}": file for prefix, file in sorted(files)}

    def manifest(self, name: str) -> Path | None:
        if (path := self.manifests().get(name)) is not None:
            self._only("manifest", name.partition("/")[0])
        return path
