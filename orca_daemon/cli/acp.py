"""`orca-daemon acp` serves an Agent Client Protocol client over standard input and output."""

import argparse
import asyncio
import logging

from orca_daemon.cli.parser import flags
from orca_daemon.errors import require_extra
from orca_daemon.stdio import Stdio


def main(options: argparse.Namespace) -> int:
    if options.set_up:
        from orca_daemon.cli.chat import set_up

        return set_up(options)
    require_extra("acp", "acp")
    stdio = Stdio()  # before anything else can print
    from orca_daemon.acp.agent import serve

    logging.basicConfig(format="orca-daemon: %(message)s")
    asyncio.run(serve(flags(options), stdio))
    return 0
