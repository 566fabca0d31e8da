"""The failure that is the caller's own."""


class UsageError(Exception):
    """The caller asked for something that cannot be done as asked."""
