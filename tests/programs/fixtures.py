"""What the tests of external programs share."""

import os
import tomllib
from pathlib import Path

import pytest

from bsmscout.plugin import CalculatorContext
from bsmscout_plugins.calculators.spheno import SPheno

ROOT = Path(__file__).parents[2]
TOOLS = ROOT.parent / "shared/tools"
RECORDED = TOOLS / "recorded_susy"

needs_records = pytest.mark.skipif(not RECORDED.is_dir(), reason="no recorded runs")
needs_spheno = pytest.mark.skipif(not os.environ.get("BSMSCOUT_SPHENO"), reason="BSMSCOUT_SPHENO is not set")
needs_sarah = pytest.mark.skipif(
    not Path(os.environ.get("BSMSCOUT_SPHENO", ""), "bin/SPhenoScotogenic").exists(), reason="no SARAH model Scotogenic"
)
needs_micromegas = pytest.mark.skipif(
    not os.environ.get("BSMSCOUT_MICROMEGAS"), reason="BSMSCOUT_MICROMEGAS is not set"
)


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def started(plugin, scratch, **options):
    calculator = plugin(plugin.options_model(**options), CalculatorContext(scratch=scratch))
    calculator.versions = calculator.setup()
    return calculator


def spheno(scratch, model="cmssm", more_blocks=(), **changes):
    """The calculator of a shipped manifest."""
    table = tomllib.loads((ROOT / f"manifests/{model}/higgs.toml").read_text())["calculators"]["spheno"]
    for block, entries in dict(more_blocks).items():
        table["blocks"].setdefault(block, {}).update(entries)
    options = {key: value for key, value in table.items() if key not in ("use", "timeout")}
    return started(SPheno, scratch, **{**options, **changes})
