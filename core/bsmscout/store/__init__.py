"""The scan folder. docs/scan-folder.md describes its format."""
