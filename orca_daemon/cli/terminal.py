"""This module is all that `run` does with its terminal. A daemon in another process reaches it by the same methods."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from orca_client import terminal
from orca_client.printer import Printer
from orca_daemon.joining.hello import has_piped_input


class Terminal(Protocol):
    is_attended: bool

    def show(self, event: Mapping[str, Any]) -> None:
        """Prints an event for a person."""

    def write(self, text: str, is_output: bool) -> None:
        """Writes `text` as it is, to standard output if it `is_output` and otherwise to standard error."""

    async def ask(self, params: Mapping[str, Any]) -> Mapping[str, str]:
        """Asks what `orca/approval` asks, and returns the answer."""

    async def read_line(self, prompt: str) -> str: ...

    async def read_input(self, max_bytes: int) -> bytes:
        """Returns up to `max_bytes` of standard input if that is a pipe or a file, and otherwise nothing, since a
        socket or a terminal may never end.
        """


class OwnTerminal:
    """This is the terminal of this process. `on_closed` is called when nobody reads the output any more."""

    def __init__(self, on_closed: Callable[[], object]) -> None:
        self.is_attended = terminal.is_attended()
        self._printer = Printer()
        self._on_closed = on_closed

    def show(self, event: Mapping[str, Any]) -> None:
        try:
            self._printer.show(event)
        except OSError:
            self._give_up_output()

    def write(self, text: str, is_output: bool) -> None:
        try:
            (stream := sys.stdout if is_output else sys.stderr).buffer.write(text.encode("utf-8", "replace"))
            stream.flush()
        except OSError:
            self._give_up_output()

    async def ask(self, params: Mapping[str, Any]) -> Mapping[str, str]:
        return await terminal.ask(params)

    async def read_line(self, prompt: str) -> str:
        return await terminal.read_line(prompt)

    async def read_input(self, max_bytes: int) -> bytes:
        if not has_piped_input():
            return b""
        hint = threading.Timer(3, print, ["Waiting for the input to end. --no-input skips it."], {"file": sys.stderr})
        hint.start()
        usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's own would not end the reading
        try:
            return sys.stdin.buffer.read(max_bytes)
        finally:
            signal.signal(signal.SIGINT, usual)
            hint.cancel()

    def _give_up_output(self) -> None:
        """Deals with a reader that has gone, as with `| head`."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        self._on_closed()
