"""`orca-daemon doctor` checks the setup, and prints how to fix each fault."""

import argparse
import asyncio
import os
import sys
from collections.abc import Mapping

from orca_client.printer import paint
from orca_daemon.cli.parser import flags
from orca_daemon.host.doctor import examine
from orca_daemon.notices import visible

_COLOURS = {"ok": "32", "note": "33", "FAULT": "31"}


def main(options: argparse.Namespace) -> int:
    return asyncio.run(_report(flags(options)))


async def _report(given: Mapping[str, object]) -> int:
    has_fault = False
    async for finding in examine(given, os.path.realpath(".")):
        has_fault |= finding.level == "FAULT"
        mark = paint(f"{finding.level:<5}", _COLOURS[finding.level], sys.stdout)
        fix = f"\n{'':16}{finding.fix}" if finding.fix else ""
        print(mark, visible(f"{finding.subject:<9} {finding.text}{fix}"), flush=True)
    return int(has_fault)
