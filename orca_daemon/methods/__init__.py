"""The `orca/*` methods, as one table that knows no transport."""

from orca_daemon.methods import models, review, sessions, setup
from orca_daemon.methods.table import Method

METHODS: dict[str, Method] = {**setup.METHODS, **models.METHODS, **sessions.METHODS, **review.METHODS}

__all__ = ["METHODS", "Method"]
