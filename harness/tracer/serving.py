"""This module is the tracer's main loop, which answers held calls and the daemon's requests.

Standard input is a socket to the daemon, with one JSON request on each line:

    ["trace", number]     comes with the listener of a command that is about to start
    ["dispose", paths]    names ignored files that traced commands made, which need not be kept from now on
    ["turn"]              closes the log, and is answered with its number and its unwritten entries

A byte on standard output says that the log has news. When the socket closes, so do the listeners, and the kernel then
fails every call that would be held: a dead daemon leaves no command waiting, and none writing unseen.
"""

import errno
import json
import os
import select
import socket
import sys
import time
from collections import deque

assert sys.platform == "linux"

from harness.tracer import seccomp
from harness.tracer.system_calls import operation_of
from harness.tracer.writes import Writes

_FIRST_CHECK_MS, _LAST_CHECK_MS = 1, 500
_CALLERS_MISTAKES = errno.EFAULT, errno.ENAMETOOLONG, errno.ELOOP, errno.EACCES


def main(root: str, folder: str) -> None:
    _Tracer(Writes(root, folder), socket.socket(fileno=0)).serve()


class _Tracer:
    def __init__(self, writes: Writes, daemon: socket.socket) -> None:
        self._writes = writes
        self._daemon = daemon
        self._traces: dict[int, int] = {}
        """This maps each listener to the number of its trace."""
        self._received = bytearray()
        self._new_listeners: deque[int] = deque()
        self._has_announced = False
        self._poll = select.poll()  # unlike epoll, this lets a held call hand its core straight to us
        self._poll.register(daemon, select.POLLIN)
        if writes.events.descriptor >= 0:
            self._poll.register(writes.events.descriptor, select.POLLIN)

    def serve(self) -> None:
        pause, checked_at = _FIRST_CHECK_MS, 0.0
        try:
            while True:
                has_events = self._writes.events.has_untaken
                ready = dict(self._poll.poll(0 if has_events else pause if self._writes.is_busy else None))
                if ready.pop(self._writes.events.descriptor, 0) or has_events:
                    self._writes.take_events()  # what has happened comes before what is about to
                    pause = _FIRST_CHECK_MS
                elif not ready or time.monotonic() > checked_at + _LAST_CHECK_MS / 1000:
                    self._writes.check()
                    pause, checked_at = min(2 * pause, _LAST_CHECK_MS), time.monotonic()
                has_request = ready.pop(self._daemon.fileno(), 0)
                for listener, state in ready.items():
                    self._answer(listener, state)
                    pause = _FIRST_CHECK_MS
                if has_request and not self._take_requests():
                    return
                if self._writes.has_news and not self._has_announced:
                    self._has_announced = bool(os.write(1, b"!"))
        except ConnectionError:
            return
        finally:
            self._writes.check()

    def _answer(self, listener: int, state: int) -> None:
        if not state & select.POLLIN:
            self._poll.unregister(listener)
            os.close(listener)
            self._writes.end_trace(self._traces.pop(listener))
        elif call := seccomp.receive(listener):
            error = 0
            try:
                self._writes.before(self._traces[listener], call.thread, call.number, operation_of(call))
            except OSError as failure:
                error = failure.errno if failure.errno in _CALLERS_MISTAKES else errno.EPERM
            if not seccomp.answer(listener, call, error) or error:
                self._writes.returned(call.thread, has_run=False)

    def _take_requests(self) -> bool:
        """Carries out the requests that have arrived, and returns False if the daemon has gone."""
        data, listeners, _, _ = socket.recv_fds(self._daemon, 1 << 20, 1)
        self._new_listeners += listeners
        self._received += data
        while b"\n" in data and (end := self._received.find(b"\n")) >= 0:
            request = json.loads(self._received[:end])
            del self._received[: end + 1]
            match request:
                case ["trace", number]:
                    self._traces[listener := self._new_listeners.popleft()] = number
                    self._poll.register(listener, select.POLLIN)
                    self._writes.begin_trace()
                case ["dispose", paths]:
                    self._writes.dispose_of(paths)
                case ["turn"]:
                    log, self._has_announced = self._writes.turn_log(), False
                    self._daemon.sendall(json.dumps([log.number, log.unwritten]).encode() + b"\n")
        return bool(data)
