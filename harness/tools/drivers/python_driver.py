"""This script runs the code that the `python` tool is given.

It runs inside the workspace's own Python, so it uses only the standard library of Python 3.8 or later.
"""

from __future__ import annotations

import ast
import inspect
import itertools
import json
import linecache
import os
import signal
import sys
import traceback
import types
from contextlib import suppress
from typing import Any


class Driver:
    def __init__(self, token: str) -> None:
        # The code gets no input, and whatever it does to its own output, the end of a run is still seen.
        self._requests, self._replies = os.fdopen(os.dup(0), "rb"), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._token = token
        self._pid = os.getpid()
        self._main = types.ModuleType("__main__")
        self._loop: Any = None
        self._is_running = False

    def serve(self) -> None:
        signal.signal(signal.SIGINT, self._interrupt)
        sys.modules["driver"], sys.modules["__main__"] = sys.modules["__main__"], self._main
        sys.argv, sys.path[0] = [""], os.getcwd()
        self._reply(True)
        for number, line in zip(itertools.count(1), self._requests):
            self._reply(self._attempt(json.loads(line), f"<call {number}>"))

    def _interrupt(self, *signal_and_frame: object) -> None:
        if self._is_running:
            raise KeyboardInterrupt

    def _attempt(self, code: str, name: str) -> bool:
        try:
            try:
                self._is_running = True
                self._run(code, name)
            finally:
                self._is_running = False
        except BaseException as error:
            report = traceback.TracebackException.from_exception(error)
            frames = itertools.dropwhile(lambda frame: not frame.filename.startswith("<call "), report.stack)
            report.stack[:] = [frame for frame in frames if frame.filename != __file__]
            self._flush()
            os.write(self._replies, "".join(report.format()).encode("utf-8", "replace"))
            return False
        return True

    def _run(self, code: str, name: str) -> None:
        linecache.cache[name] = (len(code), None, [f"{line}\n" for line in code.split("\n")], name)
        for finder in list(sys.path_importer_cache.values()):  # a module may have been written a moment ago
            getattr(finder, "invalidate_caches", int)()
        tree = ast.parse(code, name)
        last = tree.body[-1] if tree.body else None
        if not isinstance(last, ast.Expr):
            self._evaluate(tree, name, "exec")
            return
        self._evaluate(ast.Module(tree.body[:-1], []), name, "exec")
        sys.displayhook(self._evaluate(ast.Expression(last.value), name, "eval"))

    def _evaluate(self, tree: ast.Module | ast.Expression, name: str, mode: str) -> object:
        compiled = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        value = eval(compiled, vars(self._main))
        if not compiled.co_flags & inspect.CO_COROUTINE:
            return value
        import asyncio

        self._loop = self._loop or asyncio.new_event_loop()
        task = self._loop.create_task(value)
        try:
            return self._loop.run_until_complete(task)
        finally:
            task.cancel()

    def _reply(self, has_succeeded: bool) -> None:
        self._flush()
        if os.getpid() != self._pid:  # the code has forked
            os._exit(0)
        os.write(self._replies, f"\0{self._token}{'+' if has_succeeded else '-'}\n".encode())

    def _flush(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()


if __name__ == "__main__":
    Driver(sys.argv[1]).serve()
