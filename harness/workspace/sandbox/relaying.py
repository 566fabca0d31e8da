"""This module takes connections, and passes bytes from one connection to another."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import NamedTuple

CHUNK_BYTES = 1 << 18
MAX_CONNECTIONS = 256


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


class Connections:
    """This class has `serve` deal with each connection to `listener`, and closes that connection afterwards. Past
    `MAX_CONNECTIONS`, new ones wait.
    """

    def __init__(self, listener: socket.socket, serve: Callable[[Stream], Awaitable[None]]) -> None:
        listener.setblocking(False)
        self._listener = listener
        self._serve = serve
        self._room = asyncio.Semaphore(MAX_CONNECTIONS)
        self._tasks = {asyncio.create_task(self._accept_all())}

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._listener.close()

    async def _accept_all(self) -> None:
        while await self._room.acquire():
            try:
                connected, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:  # there are no descriptors left, for now
                self._room.release()
                await asyncio.sleep(0.1)
            else:
                self._tasks.add(task := asyncio.create_task(self._take(connected)))
                task.add_done_callback(self._tasks.discard)

    async def _take(self, connected: socket.socket) -> None:
        try:
            with suppress(OSError):
                client = Stream(*await asyncio.open_connection(sock=connected, limit=CHUNK_BYTES))
                with closing(client.writer):
                    await self._serve(client)
        finally:
            self._room.release()


async def pass_on(source: Stream, target: Stream) -> None:
    """Passes all that `source` sends on to `target`, and then its end. If either fails, `target` is closed."""
    try:
        while data := await source.reader.read(CHUNK_BYTES):
            target.writer.write(data)
            await target.writer.drain()
        if target.writer.can_write_eof():
            target.writer.write_eof()
            return
    except OSError:
        pass
    target.writer.close()


async def pass_both_ways(one: Stream, other: Stream) -> None:
    await asyncio.gather(pass_on(one, other), pass_on(other, one))
