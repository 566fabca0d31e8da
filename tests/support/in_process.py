"""This module runs the real server in a thread of the tests' own process, which costs a few milliseconds."""

import asyncio
import json
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

from orca_daemon.cli import run
from orca_daemon.server.lifecycle import EditorServer
from orca_daemon.session.prompts.prompt import Prompt
from orca_daemon.wire.transport import Transport


class InProcessServer:
    """This server has the `stdin`, `stdout`, `poll` and `wait` of a process. It has no id, and cannot be killed."""

    def __init__(self, launch):
        server_input, self.stdin = _pipe()
        self.stdout, server_output = _pipe()
        self._exit_code = Future()
        threading.Thread(target=self._serve, args=(launch, server_input, server_output), daemon=True).start()

    def poll(self):
        return self._exit_code.result() if self._exit_code.done() else None

    def wait(self, timeout=None):
        return self._exit_code.result(timeout)

    def close(self):
        with suppress(OSError):
            self.stdin.close()
        self.wait(30)

    def _serve(self, launch, incoming, outgoing):
        async def serve():
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
            return await EditorServer(launch, Transport(incoming, outgoing)).serve()

        try:
            with outgoing:
                self._exit_code.set_result(asyncio.run(serve()))
        except BaseException as error:
            self._exit_code.set_exception(error)


def run_prompt(options, launch):
    """Does what `orca-daemon run --json` does, and returns its exit code and its events."""
    events = []
    terminal = SimpleNamespace(
        is_attended=False, write=lambda text, is_output: is_output and events.append(json.loads(text))
    )
    work = run.carry_out(options, launch, Prompt(options.prompt), terminal, lambda stop: None)
    with ThreadPoolExecutor(1) as thread:  # the test may have an event loop of its own
        return thread.submit(asyncio.run, work).result(), events


def _pipe():
    read_end, write_end = os.pipe()
    return open(read_end, "rb"), open(write_end, "wb")
