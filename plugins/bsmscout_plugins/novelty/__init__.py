"""The built-in novelty detectors."""
