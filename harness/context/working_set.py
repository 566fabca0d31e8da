"""This module decides when a trim of the context pays, and how much a trim keeps. It does no I/O.

What could be dropped is paid for again in each request, at the cache's price. Dropping it costs once: what follows the
cut is no longer in the cache, and the model may have to fetch something again. Nobody knows how many requests are still
to come, so a trim is made when carrying has cost as much as trimming will. That never costs more than twice the best
choice, and it is the best choice for a context that grows evenly.
"""

from collections.abc import Sequence

from harness.kernel.frozen import frozen
from harness.pricing import Pricing

DEFAULT_TOKENS = 24_000

_REFETCHED_TOKENS = 3000


@frozen
class WorkingSet:
    """A working set divides `tokens` among the things that a trim keeps. A smaller context is never trimmed for
    cost.
    """

    tokens: int

    @property
    def newest_turns(self) -> int:
        return self.tokens // 6

    @property
    def files(self) -> int:
        return self.tokens // 2

    @property
    def fresh_files(self) -> int:
        """This is the room for files that the model has only just read, which it may not have put to use yet."""
        return self.tokens * 3

    @property
    def recap(self) -> int:
        """When the recap has grown to this size, a summary replaces it."""
        return self.tokens // 3

    @property
    def least_gain(self) -> int:
        return self.tokens // 5


@frozen
class Trim:
    """These are the sizes, in tokens, of the request before and after a trim that could be made."""

    before: float
    after: float
    unchanged: float
    """This is the size of the start that the two requests share."""
    extra_cost: float = 0
    """This is what the trim costs besides, such as a summary, in plain input tokens."""

    def pays(self, earlier: Sequence[float], pricing: Pricing, *, is_cached: bool) -> bool:
        """Returns whether to trim now. `earlier` has the size of each request since the last trim."""
        if pricing.dearer_past and self.after <= pricing.dearer_past < self.before:
            return True
        cost = self.extra_cost + pricing.cached * self.after + pricing.uncached * _REFETCHED_TOKENS
        carried = pricing.cached * sum(max(size - self.after, 0) for size in earlier)
        if not is_cached:
            return carried + pricing.uncached * (self.before - self.after) >= cost
        return carried >= cost + (pricing.uncached - pricing.cached) * (self.after - self.unchanged)
