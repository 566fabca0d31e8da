"""This module lets one part of the program announce something without knowing who listens."""

from collections.abc import Callable
from typing import Generic, ParamSpec

P = ParamSpec("P")


class Signal(Generic[P]):
    """A signal calls its listeners as soon as it is sent, in the order in which they connected."""

    def __init__(self) -> None:
        self._listeners: tuple[Callable[P, object], ...] = ()

    def connect(self, listener: Callable[P, object]) -> Callable[[], None]:
        """Adds a listener, and returns a function that disconnects it."""

        def disconnect() -> None:
            self._listeners = tuple(each for each in self._listeners if each is not listener)

        self._listeners += (listener,)
        return disconnect

    def send(self, *arguments: P.args, **named: P.kwargs) -> None:
        for listener in self._listeners:
            listener(*arguments, **named)
