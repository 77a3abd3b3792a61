"""The user's own Python function as a calculator."""

from bsmscout_plugins.calculators.python.calculator import PythonCalculator

__all__ = ["PythonCalculator"]
