"""From TOML to a checked plan of the scan."""
