"""This package defines the settings, reads them from files and flags, and knows which workspaces may set them."""

from orca_daemon.config.loading import Config, address_from_variable, describe, load, needing_trust, workspace_file
from orca_daemon.config.tables import FORMAT, MAX_BYTES, ConfigError, checked, plain_key, read_table

__all__ = [
    "FORMAT",
    "MAX_BYTES",
    "Config",
    "ConfigError",
    "address_from_variable",
    "checked",
    "describe",
    "load",
    "needing_trust",
    "plain_key",
    "read_table",
    "workspace_file",
]
