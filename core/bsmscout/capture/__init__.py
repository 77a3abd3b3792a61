"""Turning a function of a notebook or a script into a source file, which workers import and a scan folder keeps."""

from bsmscout.capture.files import keep_as_source

__all__ = ["keep_as_source"]
