"""The built-in calculators."""
