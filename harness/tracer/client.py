"""This module starts the tracer and the commands that it traces. It is the daemon's side of `serving`, and blocks."""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.tracer.log import LogReader

MOUNT_FILTER = "<the descriptor of the mount filter>"
"""In a command line that is launched, this word is replaced by a descriptor for bubblewrap's option `--seccomp`."""

_STARTER = "import sys; sys.path.append(sys.argv[1]); from harness.tracer.serving import main; main(*sys.argv[2:])"


class TracerProcess:
    """This is one running tracer for the project at `root`, with its logs in `folder`. Its methods raise `OSError`."""

    def __init__(self, root: str, folder: str, variables: Mapping[str, str]) -> None:
        self.folder = folder
        os.makedirs(folder, 0o700, exist_ok=True)
        self._socket, theirs = socket.socketpair()
        self._replies = self._socket.makefile("rb")
        self._sending = threading.Lock()
        argv = [sys.executable, "-I", "-S", "-X", "utf8", "-c", _STARTER, str(Path(__file__).parents[2]), root, folder]
        own = {name: value for name, value in variables.items() if name == "LD_LIBRARY_PATH"}
        with theirs:
            self._process = subprocess.Popen(
                argv, stdin=theirs.fileno(), stdout=subprocess.PIPE, cwd="/", env=own, start_new_session=True
            )
        assert self._process.stdout
        self.news = self._process.stdout.fileno()
        """A byte can be read from this descriptor when the log has news. It ends when the tracer does."""

    def launch(self, trace: int, argv: Sequence[str], options: Mapping[str, Any]) -> "subprocess.Popen[bytes]":
        """Starts a command whose writes are logged under the number `trace`. `options` are those of `Popen`."""
        with ThreadPoolExecutor(1) as thread:  # a filter cannot be taken off, so its thread is used only once
            return thread.submit(self._launch, trace, list(argv), options).result()

    def turn(self) -> LogReader:
        """Has the tracer close its log and begin the next, and returns the closed one."""
        self._send("turn")
        if not (reply := self._replies.readline()):
            raise ConnectionError("the tracer has ended")
        return LogReader(self.folder, *json.loads(reply))

    def dispose_of(self, paths: Collection[str]) -> None:
        self._send("dispose", list(paths))

    def close(self) -> None:
        self._replies.close()
        self._socket.close()
        with self._process, suppress(subprocess.TimeoutExpired):
            try:
                self._process.wait(2)
            finally:
                self._process.kill()

    def _launch(self, trace: int, argv: list[str], options: Mapping[str, Any]) -> "subprocess.Popen[bytes]":
        if sys.platform != "linux":
            raise OSError("only Linux can trace commands")
        from harness.tracer import seccomp  # ctypes is slow to import

        if not seccomp.IS_SUPPORTED:
            raise OSError("this kind of processor is not supported")
        listener = seccomp.install()
        try:
            with self._sending:
                socket.send_fds(self._socket, [json.dumps(["trace", trace]).encode() + b"\n"], [listener])
        finally:
            os.close(listener)
        read_end, write_end = os.pipe()
        with open(read_end, "rb"):
            with open(write_end, "wb") as pipe:
                pipe.write(seccomp.mount_filter())
            argv[argv.index(MOUNT_FILTER)] = str(read_end)
            return subprocess.Popen(argv, pass_fds=[read_end], **options)

    def _send(self, *request: object) -> None:
        with self._sending:
            self._socket.sendall(json.dumps(request).encode() + b"\n")
