"""This package holds the `orca/*` methods, in one table that is independent of the transport."""

from orca_daemon.methods import (
    comments,
    copies,
    mcp_servers,
    models,
    processes,
    prompts,
    remembered,
    review,
    sessions,
    setup,
)
from orca_daemon.methods.table import Method

METHODS: dict[str, Method] = {
    name: method
    for part in (setup, models, sessions, copies, mcp_servers, prompts, review, comments, processes, remembered)
    for name, method in part.METHODS.items()
}

__all__ = ["METHODS", "Method"]
