"""This package defines the settings, reads them from files and flags, and knows which workspaces may set them."""

from orca_daemon.config.loading import (
    FORMAT,
    MAX_BYTES,
    Config,
    ConfigError,
    address_from_variable,
    checked,
    describe,
    load,
    needing_trust,
    plain_key,
    read_table,
    workspace_file,
)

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
