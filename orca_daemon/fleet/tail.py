"""This module keeps the end of a child process's output, which is where a process says what went wrong."""

TAIL_BYTES = 4000


class Tail:
    def __init__(self) -> None:
        self._data = b""

    def add(self, data: bytes) -> None:
        self._data = (self._data + data)[-TAIL_BYTES:]

    def text(self) -> str:
        return self._data.decode("utf-8", "replace")
