"""Every hook. A package names a module under the entry point group `bsmscout` and implements some of these in it.

A hook maps each name, as manifests write it, to a class or to "module:Class". The string form is imported only when a
manifest names it, which keeps every command quick to start.
"""

from collections.abc import Mapping
from pathlib import Path

import pluggy

hookspec = pluggy.HookspecMarker("bsmscout")
hookimpl = pluggy.HookimplMarker("bsmscout")


@hookspec
def bsmscout_calculators() -> Mapping[str, type | str]:
    """Subclasses of `Calculator` or `PointCalculator`, for `use` under `[calculators]`."""
    return {}


@hookspec
def bsmscout_constraints() -> Mapping[str, type | str]:
    """Subclasses of `Constraint`, for `use` under `[constraints]`."""
    return {}


@hookspec
def bsmscout_likelihoods() -> Mapping[str, type | str]:
    """Subclasses of `Likelihood`, for `use` under `[likelihood]`."""
    return {}


@hookspec
def bsmscout_maps() -> Mapping[str, type | str]:
    """Subclasses of `BoxMap`, for `map` under `[parameters]` and `[axes]`."""
    return {}


@hookspec
def bsmscout_samplers() -> Mapping[str, type | str]:
    """Subclasses of `Sampler`, `RunSampler` or `StreamSampler`, for `use` under `[sampler]`."""
    return {}


@hookspec
def bsmscout_detectors() -> Mapping[str, type | str]:
    """Subclasses of `Detector`, for `use` under `[novelty]`."""
    return {}


@hookspec
def bsmscout_manifests() -> Mapping[str, Path]:
    """Folders of manifests by prefix: `{"2hdm": folder}` makes `folder/scan.toml` available as `2hdm/scan`."""
    return {}
