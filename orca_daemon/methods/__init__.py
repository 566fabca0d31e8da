"""The `orca/*` methods, as one table that knows no transport."""

from orca_daemon.methods import sessions, setup
from orca_daemon.methods.table import Method, invoke

METHODS: dict[str, Method] = {**setup.METHODS, **sessions.METHODS}

__all__ = ["METHODS", "Method", "invoke"]
