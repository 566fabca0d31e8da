"""This module runs the real server in a thread of the tests' own process, which costs a few milliseconds."""

import asyncio
import io
import json
import os
import subprocess
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

from orca_daemon.cli import dispatch, parser, run
from orca_daemon.host.daemon import Daemon
from orca_daemon.server.left_buffers import LeftBuffers
from orca_daemon.server.lifecycle import EditorServer
from orca_daemon.server.sharing import Sharing
from orca_daemon.session.prompts.prompt import Prompt
from orca_daemon.wire.transport import Transport


class InProcessServer:
    """This server has the `stdin`, `stdout`, `poll` and `wait` of a process. It has no id, and cannot be killed. It has
    a daemon of its own, unless it is part of the `shared` one.
    """

    def __init__(self, launch, shared=None):
        server_input, self.stdin = _pipe()
        self.stdout, server_output = _pipe()

        async def serve():
            with server_output:
                transport = Transport(server_input, server_output)
                return await EditorServer(launch, transport, shared and shared.sharing).serve()

        self._exit_code = shared.start(serve()) if shared else _in_own_thread(serve())

    def poll(self):
        return self._exit_code.result() if self._exit_code.done() else None

    def wait(self, timeout=None):
        return self._exit_code.result(timeout)

    def close(self):
        with suppress(OSError):
            self.stdin.close()
        self.wait(30)


class InProcessDaemon:
    """This is a shared daemon without its socket."""

    def __init__(self, launch):
        started = Future()

        async def serve():
            self.sharing = Sharing(Daemon(), LeftBuffers(launch.folders.state / "unsaved", launch.environment.clock))
            self._loop, self._ending = asyncio.get_running_loop(), asyncio.Event()
            started.set_result(None)
            await self._ending.wait()
            await self.sharing.daemon.close()
            self.sharing.left_buffers.store()

        self._ended = _in_own_thread(serve())
        started.result(30)

    def start(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self):
        self._loop.call_soon_threadsafe(self._ending.set)
        self._ended.result(30)


def run_prompt(options, launch):
    """Does what `orca-daemon run --json` does, and returns its exit code and its events."""
    events = []
    terminal = SimpleNamespace(
        is_attended=False, write=lambda text, is_output: is_output and events.append(json.loads(text))
    )
    work = run.carry_out(options, launch, Prompt(options.prompt), terminal, lambda stop: None)
    with ThreadPoolExecutor(1) as thread:  # the test may have an event loop of its own
        return thread.submit(asyncio.run, work).result(), events


def run_command(arguments, launch):
    """Does what a subcommand that reads no input does, and returns its output and its exit code."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True), io.StringIO()

    def carry_out():
        options = parser.parse(arguments)
        command = import_module(f"orca_daemon.cli.{options.command}")
        return dispatch.exit_code(lambda: command.main(options, replace(launch, flags=parser.flags(options))))

    with chdir(launch.environment.working_folder), redirect_stdout(out), redirect_stderr(err):
        try:
            with ThreadPoolExecutor(1) as thread:  # the test may have an event loop of its own
                code = thread.submit(carry_out).result()
        except SystemExit as refusal:
            code = refusal.code
    return subprocess.CompletedProcess(arguments, code, out.buffer.getvalue().decode(), err.getvalue())


def _in_own_thread(work):
    result = Future()

    async def with_threads():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
        return await work

    def run_loop():
        try:
            result.set_result(asyncio.run(with_threads()))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run_loop, daemon=True).start()
    return result


def _pipe():
    read_end, write_end = os.pipe()
    return open(read_end, "rb"), open(write_end, "wb")
