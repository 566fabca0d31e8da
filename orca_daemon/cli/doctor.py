"""`orca-daemon doctor` checks the setup, and prints how to fix each fault."""

import argparse
import asyncio
import sys
from collections.abc import AsyncIterator

from orca_client.printer import paint
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.host.doctor import Finding, examine
from orca_daemon.trial import report

_COLOURS = {"ok": "32", "note": "33", "FAULT": "31"}


def main(options: argparse.Namespace, launch: Launch) -> int:
    return asyncio.run(_report(report.findings(launch.environment) if options.thorough else examine(launch)))


async def _report(findings: AsyncIterator[Finding]) -> int:
    has_fault = False
    async for finding in findings:
        has_fault |= finding.level == "FAULT"
        mark = paint(f"{finding.level:<5}", _COLOURS[finding.level], sys.stdout)
        fix = f"\n{'':16}{finding.fix}" if finding.fix else ""
        print(mark, visible(f"{finding.subject:<9} {finding.text}{fix}"), flush=True)
    return int(has_fault)
