"""`orca-daemon serve` serves an editor over standard input and output."""

import argparse
import asyncio
import logging
import sys
from concurrent.futures import ThreadPoolExecutor

from orca_daemon.cli.parser import flags
from orca_daemon.stdio import Stdio

_THREADS = 32  # most threads only wait for git or the disk, and one session must not hold up another
_SWITCH_SECONDS = 0.001  # how long a keystroke waits for each thread that is computing


def main(options: argparse.Namespace) -> int:
    stdio = Stdio()  # before anything else can print
    from orca_daemon.server.lifecycle import Server

    logging.basicConfig(format="orca-daemon: %(message)s")
    sys.setswitchinterval(_SWITCH_SECONDS)
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        return runner.run(Server(flags(options), stdio).serve())
