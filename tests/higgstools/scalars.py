"""Scalars for the tests. Those that need HiggsTools run where its module and both datasets are installed."""

import importlib.util
import os

import numpy as np
import pytest

from bsmscout.plugin import CalculatorContext
from bsmscout_plugins.calculators.higgstools import HiggsTools
from bsmscout_plugins.calculators.higgstools.tables import Tables

INSTALLED = bool(
    importlib.util.find_spec("Higgs") and os.environ.get("BSMSCOUT_HBDATASET") and os.environ.get("BSMSCOUT_HSDATASET")
)
real = pytest.mark.skipif(not INSTALLED, reason="needs HiggsTools, BSMSCOUT_HBDATASET and BSMSCOUT_HSDATASET")


def singlet(mass, mixing, **more):
    """A SM Higgs boson with every coupling scaled."""
    return {"mass": mass, "cp": "even", "couplings": dict.fromkeys(("fermions", "VV", "Zgam"), mixing)} | more


def calculator(scalars, **options):
    scalars = {"h": singlet(125.09, 1)} | scalars
    return HiggsTools(HiggsTools.options_model(**{"scalars": scalars, "pairs": {}} | options), CalculatorContext())


def ready(scalars, **options):
    made = calculator(scalars, **options)
    made.setup()
    return made


def results(made, **columns):
    """For each point its outputs by name, or the reason why it failed."""
    n = max(map(len, columns.values()), default=1)
    outcome = made.evaluate({name: np.array(values, dtype=float) for name, values in columns.items()}, n)
    rows = [dict(zip(made.provides, values, strict=True)) for values in outcome.values.T]
    return [outcome.rejected[row][1] if row in outcome.rejected else rows[row] for row in range(n)]


def particle(made, name, **point):
    """The particle, and the predictions that own it."""
    predictions = made.model.predictions(made.inputs.at(point), Tables())
    return predictions.particle(name), predictions
