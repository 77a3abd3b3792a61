"""Loading HiggsTools and its datasets, and making sure that nothing was skipped."""

import hashlib
import importlib
import os
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from bsmscout.plugin import InputError, OptionError

from ..programs import installation

_UPSTREAM = "https://gitlab.com/higgsbounds"


def module(name: str) -> ModuleType:
    """One of `predictions`, `bounds` and `signals`."""
    os.environ.setdefault("SPDLOG_LEVEL", "off")  # it would log to standard output
    try:
        return importlib.import_module(f"Higgs.{name}")
    except ImportError as error:
        raise InputError(
            f"this needs the Python module of HiggsTools ({error}). Install it from {_UPSTREAM}/higgstools "
            f"(the PyPI package 'higgs' is unrelated), download {_UPSTREAM}/hbdataset and {_UPSTREAM}/hsdataset, "
            "and name their folders in BSMSCOUT_HBDATASET and BSMSCOUT_HSDATASET"
        ) from error


def has_self_coupling() -> bool:
    """True from version 1.2 on. The module does not state its version."""
    return hasattr(module("predictions").NeutralEffectiveCouplings, "lam")


def _dataset(option: str, path: Path | None) -> tuple[Path, set[Path]]:
    """The folder and its files."""
    name = option.replace("_", "")
    advice = f"Download {_UPSTREAM}/{name} and name its folder"
    folder = installation(path, f"BSMSCOUT_{name.upper()}", advice, option).resolve()
    if files := {file for file in folder.rglob("*.json") if file.is_file()}:
        return folder, files
    raise OptionError(option, f"there are no .json files in {folder}", advice)


def _check_complete(option: str, files: set[Path], loaded: Iterable[Any]) -> None:
    if skipped := sorted(files - {Path(item.loadedFrom()) for item in loaded}):
        raise OptionError(
            option,
            f"HiggsTools skipped {len(skipped)} of the {len(files)} .json files, such as {skipped[0]}",
            "They may be damaged, duplicates, of the other dataset, or newer than the module. Mend or remove them",
        )


def _checksum(files: set[Path]) -> str:
    """Of their contents, wherever they are."""
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:12]


def load_bounds(path: Path | None) -> tuple[Any, str]:
    """The limits, and the dataset's checksum."""
    folder, files = _dataset("hb_dataset", path)
    kind = module("bounds").Bounds
    try:
        bounds = kind(str(folder))
    except ValueError as error:
        raise OptionError("hb_dataset", str(error), "Name the folder of the HiggsBounds dataset") from None
    _check_complete("hb_dataset", files, bounds.limits())
    return bounds, _checksum(files)


def load_signals(path: Path | None) -> tuple[Any, str]:
    folder, files = _dataset("hs_dataset", path)
    signals = module("signals").Signals(str(folder))
    _check_complete("hs_dataset", files, signals.measurements())
    return signals, _checksum(files)
