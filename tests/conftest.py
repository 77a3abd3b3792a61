"""Settings for every test."""

import contextlib
import itertools
import os
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _warm_servers():
    """A new interpreter would be most of the cost of a small scan. Only Linux sends a whole environment at once."""
    from warm_servers import Template

    with contextlib.closing(Template()) as template, pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            patch.setattr("bsmscout.workers.fork_server._start_interpreter", template.start_server)
        yield


@pytest.fixture(autouse=True)
def _repeatable_seeds(monkeypatch):
    """Scans without a seed get 1, 2, 3 and so on, so that no test passes or fails by chance."""
    seeds = itertools.count(1)
    monkeypatch.setattr("bsmscout.manifest.planning.secrets", SimpleNamespace(randbits=lambda _: next(seeds)))


@pytest.fixture
def compiled_solver(monkeypatch):
    """Small scans run the solver as Python. Once other tests have compiled it, that only costs time."""
    monkeypatch.setattr("bsmscout_plugins.samplers.solver.solver.INTERPRETED", 0)
