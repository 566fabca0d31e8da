"""This module carries numbered messages between a worker and its runner, so that a dropped socket loses none."""

import asyncio
import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from websockets.asyncio.connection import Connection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from orca_daemon.wire.events import json_line
from orca_daemon.wire.transport import MAX_MESSAGE_BYTES, MAX_UNREAD_BYTES

VERSION = 1
TOKEN_VARIABLE = "ORCA_WORKER_TOKEN"
PATIENCE_SECONDS = 60
SOCKET_OPTIONS: dict[str, Any] = {
    "max_size": MAX_MESSAGE_BYTES,
    "compression": None,
    "ping_interval": 5,
    "ping_timeout": 20,
    "close_timeout": 2,
}

_GREETING_SECONDS = 20
_ACK_BYTES = 64_000

Message = dict[str, Any]


class LinkError(Exception):
    """The other side of the link is gone for good, or has broken the link's protocol."""


class WorkerLink:
    """A link delivers each message to the other side's `on_message` once and in order, or else the link ends.

    The link also ends when it has had no socket for `patience` seconds, or when no first socket comes within
    `first_patience` seconds.
    """

    on_message: Callable[[Message], None]

    def __init__(self, patience: float, first_patience: float) -> None:
        self._loop = asyncio.get_running_loop()
        self.joined: asyncio.Future[None] = self._loop.create_future()
        self.ended: asyncio.Future[str] = self._loop.create_future()
        """This future is done when the link ends. Its result is the reason, which is empty for a normal end."""
        self._patience = patience
        self._id, self._other_id = os.urandom(16).hex(), ""
        self._socket: Connection | None = None
        self._outbox: dict[int, bytes] = {}
        self._numbered = self._confirmed = self._received = 0
        self._outbox_bytes = self._unconfirmed_bytes = 0
        self._news = asyncio.Event()
        self._timer = self._loop.call_later(first_patience, self.end, f"no connection in {first_patience:g} s")

    def send(self, message: Message) -> None:
        """Queues `message` for the other side, without waiting. Does nothing once the link has ended."""
        if self.ended.done():
            return
        self._numbered += 1
        self._outbox[self._numbered] = frame = json_line({**message, "seq": self._numbered})
        self._outbox_bytes += len(frame)
        self._news.set()
        if self._outbox_bytes > MAX_UNREAD_BYTES:
            self.end(f"{MAX_UNREAD_BYTES // 10**6} MB of messages went unread")

    def end(self, reason: str = "") -> None:
        if not self.ended.done():
            self.ended.set_result(reason)
            self._timer.cancel()
            self._outbox.clear()

    async def carry(self, socket: Connection) -> None:
        """Runs the link over `socket`, in place of any earlier socket, until the socket closes or the link ends.

        Raises `LinkError` if the other side's greeting is refused. That closes `socket` but does not end the link.
        """
        try:
            await self._greet(socket)
        except (ConnectionClosed, TimeoutError):
            return
        except LinkError as error:
            await _close(socket, str(error))
            raise
        if self._socket:
            self._socket.transport.abort()
        self._socket = socket
        self._timer.cancel()
        if not self.joined.done():
            self.joined.set_result(None)
        work = [asyncio.create_task(self._read(socket)), asyncio.create_task(self._write(socket))]
        try:
            await first_of(work[0], self.ended)
            if self.ended.done():
                await _close(socket, self.ended.result())
        finally:
            for task in work:
                task.cancel()
            if self._socket is socket:
                self._socket = None
                if not self.ended.done():
                    reason = f"the link was down for {self._patience:g} s"
                    self._timer = self._loop.call_later(self._patience, self.end, reason)

    async def _greet(self, socket: Connection) -> None:
        """Exchanges versions, ids and acks with the other side. Raises `LinkError` if they do not fit.

        Only the first id is ever accepted, which shuts out a restarted worker and anyone who steals the token later.
        """
        async with asyncio.timeout(_GREETING_SECONDS):
            await socket.send(json_line({"version": VERSION, "id": self._id, "ack": self._received}), text=True)
            greeting = _parsed(await socket.recv())
        if greeting.get("version") != VERSION:
            raise LinkError(f"link version {greeting.get('version')!r:.20} met version {VERSION}")
        if not (other := greeting.get("id")) or self._other_id not in ("", other):
            raise LinkError("the token is in use")
        self._confirm(greeting.get("ack"))
        self._other_id = other

    async def _read(self, socket: Connection) -> None:
        try:
            while not self.ended.done():
                self._take(await socket.recv())
        except LinkError as error:
            self.end(str(error))
        except ConnectionClosed as closed:
            if any(each and each.code == CloseCode.MESSAGE_TOO_BIG for each in (closed.rcvd, closed.sent)):
                self.end(f"a message had more than {MAX_MESSAGE_BYTES:,} bytes")
            elif closed.rcvd and closed.rcvd.code in (CloseCode.NORMAL_CLOSURE, CloseCode.POLICY_VIOLATION):
                self.end(closed.rcvd.reason)

    def _take(self, frame: str | bytes) -> None:
        message = _parsed(frame)
        if "seq" not in message:
            self._confirm(message.get("ack"))
        elif type(seq := message.pop("seq")) is not int or seq > self._received + 1:
            raise LinkError(f"message {self._received + 1} is missing")
        elif seq > self._received:
            self._received = seq
            self._unconfirmed_bytes += len(frame)
            if self._unconfirmed_bytes >= _ACK_BYTES:
                self._news.set()
            self.on_message(message)

    def _confirm(self, ack: object) -> None:
        if type(ack) is not int or not 0 <= ack <= self._numbered:
            raise LinkError("an ack names a message that was never sent")
        while self._confirmed < ack:
            self._confirmed += 1
            self._outbox_bytes -= len(self._outbox.pop(self._confirmed, b""))

    async def _write(self, socket: Connection) -> None:
        sent = 0
        with suppress(ConnectionClosed):
            while True:
                if self._unconfirmed_bytes >= _ACK_BYTES:
                    self._unconfirmed_bytes = 0
                    await socket.send(json_line({"ack": self._received}), text=True)
                elif frame := self._outbox.get(following := max(sent, self._confirmed) + 1):
                    await socket.send(frame, text=True)
                    sent = following
                else:
                    self._news.clear()
                    await self._news.wait()


async def first_of(*futures: asyncio.Future[Any], timeout: float | None = None) -> None:
    await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)


def _parsed(frame: str | bytes) -> Message:
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(frame), dict):
            return message
    raise LinkError("a frame is not a JSON object")


async def _close(socket: Connection, reason: str) -> None:
    code = CloseCode.POLICY_VIOLATION if reason else CloseCode.NORMAL_CLOSURE
    await socket.close(code, reason.encode("ascii", "replace").decode()[:120])
