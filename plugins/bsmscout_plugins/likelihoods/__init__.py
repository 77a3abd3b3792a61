"""The built-in terms of a likelihood. See docs/likelihood.md."""
