"""This module decides which calls of a batch may start. It does no I/O."""

from collections import deque
from collections.abc import Hashable, Mapping

from harness.kernel.frozen import frozen


@frozen
class Parallel:
    """A call of this class can run beside other calls.

    With `after_keyed`, the call first waits for the `Keyed` calls before it. With `before_keyed`, the `Keyed` calls
    after it wait for it.
    """

    after_keyed: bool = False
    before_keyed: bool = False


@frozen
class Keyed:
    """Calls of this class run in call order if they share a key."""

    keys: tuple[Hashable, ...]

    def __post_init__(self) -> None:
        frozenset(self.keys)  # keys come from the model: one that cannot be hashed must fail its call, not the batch


@frozen
class Serial:
    """A call of this class runs alone: after all the calls before it, and before all the calls after it."""


Concurrency = Parallel | Keyed | Serial


class Schedule:
    """This class tracks which calls of a batch, by index, may start as other calls finish.

    Its cost is linear in the size of the batch.
    """

    def __init__(self, count: int, classes: Mapping[int, Concurrency]) -> None:
        self._count = count
        self._classes = classes
        self._admitted = 0
        self._open = 0
        self._holds_keyed_back = False
        self._holders: dict[Hashable, deque[int]] = {}
        self._blockers: dict[int, int] = {}
        self._keyed: deque[int] = deque()
        self._finished: set[int] = set()
        self._after_keyed: deque[int] = deque()

    def start(self) -> list[int]:
        """Admits calls in order, until one has to wait for all the calls before it.

        Returns the indexes of the admitted calls that can start at once.
        """
        ready = []
        while self._admitted < self._count:
            index = self._admitted
            kind = self._classes.get(index)
            if self._open and (isinstance(kind, Serial) or (isinstance(kind, Keyed) and self._holds_keyed_back)):
                break
            self._holds_keyed_back |= isinstance(kind, Parallel) and kind.before_keyed
            self._admitted += 1
            self._open += 1
            if self._admit(index, kind):
                ready.append(index)
            if isinstance(kind, Serial):
                break
        return ready

    def finish(self, index: int) -> list[int]:
        """Marks the call at `index` as finished, and returns the indexes of the calls that can start now, in order."""
        self._open -= 1
        if not self._open:
            self._holds_keyed_back = False
            self._keyed.clear()
            self._holders.clear()
            return self.start()
        kind = self._classes.get(index)
        if not isinstance(kind, Keyed):
            return []
        return sorted(self._release_keys(kind) + self._release_waiters(index))

    def _admit(self, index: int, kind: Concurrency | None) -> bool:
        if isinstance(kind, Keyed):
            self._keyed.append(index)
            queues = [self._holders.setdefault(key, deque()) for key in set(kind.keys)]
            self._blockers[index] = sum(map(bool, queues))
            for queue in queues:
                queue.append(index)
            return not self._blockers[index]
        if isinstance(kind, Parallel) and kind.after_keyed and self._keyed:
            self._after_keyed.append(index)
            return False
        return True

    def _release_keys(self, kind: Keyed) -> list[int]:
        ready = []
        for key in set(kind.keys):
            queue = self._holders[key]
            queue.popleft()
            if queue:
                self._blockers[queue[0]] -= 1
                if not self._blockers[queue[0]]:
                    ready.append(queue[0])
        return ready

    def _release_waiters(self, index: int) -> list[int]:
        self._finished.add(index)
        while self._keyed and self._keyed[0] in self._finished:
            self._keyed.popleft()
        first_open = self._keyed[0] if self._keyed else self._count
        ready = []
        while self._after_keyed and self._after_keyed[0] < first_open:
            ready.append(self._after_keyed.popleft())
        return ready
