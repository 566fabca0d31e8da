"""This module describes what a model's tokens cost, which decides when it pays to trim the context."""

from harness.kernel.frozen import frozen


@frozen
class Pricing:
    """These are a model's prices as multiples of its plain input price. The defaults are usual for hosted models."""

    cached: float = 0.1
    """This is the price of a token that repeats the start of a recent request."""
    uncached: float = 1.25
    """This is the price of any other input token, with any charge for putting it in the cache."""
    cache_seconds: float = 300
    """After a pause of this length, the cache is taken to have expired."""
    dearer_past: int | None = None
    """If this is set, every token of a request with more tokens than this costs more."""
