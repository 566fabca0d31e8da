"""`orca-daemon acp` serves an Agent Client Protocol client over standard input and output."""

import argparse
import asyncio
import logging

from orca_daemon.cli.chat import set_up
from orca_daemon.common.errors import require_extra
from orca_daemon.common.launch import Launch
from orca_daemon.wire.transport import take_stdio


def main(options: argparse.Namespace, launch: Launch) -> int:
    if options.set_up:
        return set_up(options)
    require_extra("acp", "acp")
    stdio = take_stdio()  # before anything else can print
    from orca_daemon.acp.agent import serve

    logging.basicConfig(format="orca-daemon: %(message)s")
    asyncio.run(serve(launch, stdio))
    return 0
