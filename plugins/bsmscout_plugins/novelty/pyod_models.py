"""Finding a model of the `pyod` package by name, and running it so that it leaves no trace."""

import functools
import importlib
import inspect
import pkgutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.random import mtrand
from threadpoolctl import ThreadpoolController

from bsmscout.plugin import Floats, OptionError, suggest


@functools.cache
def _find(name: str) -> tuple[type, Any]:
    """The model's class, and the OpenMP libraries that came with it."""

    def plain(word: str) -> str:
        return word.lower().replace("_", "")

    folders = importlib.import_module("pyod.models").__path__
    modules = {plain(found.name): found.name for found in pkgutil.iter_modules(folders)}
    if plain(name) in modules:
        try:
            module = importlib.import_module(f"pyod.models.{modules[plain(name)]}")
        except ImportError as error:
            raise OptionError("model", f"{name} needs a package that is not installed: {error}") from error
        for found, kind in inspect.getmembers(module, inspect.isclass):
            if plain(found) == plain(name) and hasattr(kind, "decision_function"):
                return kind, ThreadpoolController().select(user_api="openmp")
    others = [module for key, module in modules.items() if key != plain(name) and not key.startswith(("base", "pyg"))]
    raise OptionError("model", f"pyod has no detector '{name}'", suggest(name, others))


class LibraryModel:
    """A model of pyod whose scores depend on its seed and its points alone."""

    def __init__(self, name: str, arguments: dict[str, Any], seed: int) -> None:
        (self._kind, self._threads), self._seed = _find(name), seed
        known = inspect.signature(self._kind).parameters
        for argument in arguments:
            if argument not in known:
                raise OptionError("arguments", f"{name} has no argument '{argument}'", suggest(argument, known))
        self._arguments = {"random_state": seed, **arguments} if "random_state" in known else arguments

    def fit(self, points: Floats) -> Self:
        with self._contained():
            self._model = self._kind(**self._arguments)
            self._model.fit(points)
        self.decision_scores_ = self._model.decision_scores_
        return self

    def decision_function(self, points: Floats) -> Floats:
        with self._contained():
            return self._model.decision_function(points)

    @contextmanager
    def _contained(self) -> Iterator[None]:
        """One thread and no warnings. Some draw from NumPy's global generator: lend them one of ours."""
        users, state = mtrand.get_bit_generator(), np.random.get_state(legacy=False)  # noqa: NPY002
        mtrand.set_bit_generator(np.random.PCG64(self._seed))
        try:
            with warnings.catch_warnings(action="ignore"), self._threads.limit(limits=1):
                yield
        finally:
            mtrand.set_bit_generator(users)
            np.random.set_state(state)  # noqa: NPY002
