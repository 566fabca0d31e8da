"""`orca-daemon serve` serves an editor over standard input and output."""

import argparse
import asyncio
import logging
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness.platform import system
from orca_daemon.common.launch import Launch
from orca_daemon.server.lifecycle import EditorServer
from orca_daemon.wire.transport import take_stdio

_THREADS = 32  # most threads only wait for git or the disk, and one session must not hold up another
_SWITCH_SECONDS = 0.001  # how long a keystroke waits for each thread that is computing
_PRIVATE = (
    "this window has a daemon of its own, so its runs end with it. {why} "
    "With `shared = false` in your config, this is not said again."
)


def main(options: argparse.Namespace, launch: Launch) -> int:
    transport = take_stdio()  # before anything else can print
    logging.basicConfig(format="orca-daemon: %(message)s")
    warning = options.why_private and _PRIVATE.format(why=options.why_private)
    if warning:
        logging.warning(warning)
    return asyncio.run(_serve(EditorServer(launch, transport, warning=warning)))


async def _serve(server: EditorServer) -> int:
    prepare_to_serve(server.end)
    return await server.serve()


def prepare_to_serve(on_stop: Callable[[], object]) -> None:
    """Sets this process and its running loop up to answer editors promptly."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    system.on_stop_signal(on_stop)
