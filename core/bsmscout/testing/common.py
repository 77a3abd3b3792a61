"""What the suites share."""

import random
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bsmscout.catalogue import options_of
from bsmscout.manifest.tables import PLUGIN_TABLES
from bsmscout.plugin import Options, hookimpl

UNDER_TEST = "under-test"
"""The name by which a suite's manifests use the plugin, which need not be installed."""


def offering(**classes: Mapping[str, type]) -> object:
    """An object with hooks, for `plugins=`: `offering(samplers={"mine": Mine})`."""

    def hook(offers: Mapping[str, type]) -> Any:
        return hookimpl(lambda: offers)

    return SimpleNamespace(**{f"bsmscout_{kind}": hook(offers) for kind, offers in classes.items()})


def _global_generators() -> tuple[Any, ...]:
    _, key, position, *_ = np.random.get_state()  # noqa: NPY002
    return np.asarray(key).tobytes(), position, random.getstate()


@contextmanager
def leaving_alone(*arrays: NDArray[Any]) -> Iterator[None]:
    """Fail if the block changes these arrays, or uses a global random generator."""
    copies, generators = [array.copy() for array in arrays], _global_generators()
    yield
    for array, copy in zip(arrays, copies, strict=True):
        np.testing.assert_array_equal(array, copy, err_msg="it changed an array that it was given")
    untouched = _global_generators() == generators
    assert untouched, "it used or seeded a global random generator, which no checkpoint saves"


class OptionsSuite:
    """The tests of options and documentation, for every kind of plugin that has a table in the manifest."""

    table: ClassVar[str]
    plugin: Any
    """The class under test."""
    options: Mapping[str, Any] = {}
    """As a manifest gives them."""

    def parsed_options(self) -> Options:
        return self.plugin.options_model.model_validate(dict(self.options))

    def test_is_documented(self) -> None:
        assert self.plugin.__doc__, "`bsmscout list` shows the class's docstring"
        bare = [key for key, field in options_of(self.plugin.options_model) if not field.description]
        assert not bare, "each option needs a string under its field"

    def test_options_can_be_set(self) -> None:
        model = self.plugin.options_model
        assert issubclass(model, Options)
        taken = {key for key, _ in options_of(model)} & PLUGIN_TABLES[self.table].model_fields.keys()
        assert not taken, "the core keeps these keys for itself"
        assert model.model_json_schema()["type"] == "object"

    def test_citations_are_bibtex(self) -> None:
        for entry in getattr(self.plugin, "citations", ()):
            assert re.fullmatch(r"\s*@\w+\{[^,\s]+,.*\}\s*", entry, re.DOTALL)
            assert entry.count("{") == entry.count("}")
