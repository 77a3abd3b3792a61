"""Manifests and plugin packages to start from."""

from bsmscout.kit.writing import new_manifest, new_plugin

__all__ = ["new_manifest", "new_plugin"]
