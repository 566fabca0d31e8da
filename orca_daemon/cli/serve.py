"""`orca-daemon serve` serves an editor over standard input and output."""

import argparse
import asyncio
import logging
import sys
from concurrent.futures import ThreadPoolExecutor

from harness.platform import system
from orca_daemon.common.launch import Launch
from orca_daemon.server.lifecycle import EditorServer
from orca_daemon.wire.transport import take_stdio

_THREADS = 32  # most threads only wait for git or the disk, and one session must not hold up another
_SWITCH_SECONDS = 0.001  # how long a keystroke waits for each thread that is computing


def main(options: argparse.Namespace, launch: Launch) -> int:
    transport = take_stdio()  # before anything else can print
    logging.basicConfig(format="orca-daemon: %(message)s")
    sys.setswitchinterval(_SWITCH_SECONDS)
    return asyncio.run(_serve(EditorServer(launch, transport)))


async def _serve(server: EditorServer) -> int:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    system.on_stop_signal(server.end)
    return await server.serve()
