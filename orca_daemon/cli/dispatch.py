"""This module parses the command line, and carries the subcommand out in this process."""

import gc
import io
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

from harness.kernel import RunError
from harness.platform import system
from orca_daemon.cli.parser import flags, parse
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch

GC_THRESHOLDS = 50_000, 1, 40
"""The first threshold makes garbage collection rarer. At Python's default, a third of the time to resume a session goes
to scanning long-lived objects. The second keeps the middle generation small, since keystrokes wait while it is scanned,
and the third keeps full collections as rare as they would be without that.
"""


def start_collecting_garbage() -> None:
    """Turns the collector on once the modules are loaded. It never scans the objects that exist by then."""
    gc.freeze()
    gc.set_threshold(*GC_THRESHOLDS)
    gc.enable()


def dispatch(arguments: list[str], why_private: str) -> NoReturn:
    """Runs the subcommand, and exits. `why_private` says why the shared daemon has not taken it, if that is news."""
    system.set_up_streams()
    options = parse(arguments)
    options.why_private = why_private
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale's encoding may lack a character
        sys.stdout.reconfigure(errors="replace")
    gc.disable()  # nothing that the imports make is garbage
    try:
        command = import_module(f"orca_daemon.cli.{getattr(options, 'module', options.command)}")
        start_collecting_garbage()
        sys.exit(exit_code(lambda: command.main(options, Launch.of_process(flags(options)))))
    except KeyboardInterrupt:
        sys.exit(130)


def exit_code(command: Callable[[], int]) -> int:
    """Calls `command`, and returns its exit code. An error that is meant for the user is printed."""
    try:
        return command()
    except (RunError, UsageError) as error:
        print(f"orca-daemon: {error}", file=sys.stderr)
        return 1 if isinstance(error, RunError) and error.code != "config" else 2
