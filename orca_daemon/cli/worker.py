"""`orca-daemon worker` connects to the runner of a batch, and serves one session to that runner."""

import argparse
import asyncio
import sys

from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.fleet.link import TOKEN_VARIABLE
from orca_daemon.fleet.worker import work


def main(options: argparse.Namespace, launch: Launch) -> int:
    token = launch.environment.variables.pop(TOKEN_VARIABLE, "").strip()
    token = sys.stdin.readline(1000).strip() if options.token_stdin else token
    if not token or not (token.isascii() and token.isprintable()):
        raise UsageError(f"There is no token. Set {TOKEN_VARIABLE}, or pass --token-stdin and pipe it in.")
    if reason := asyncio.run(work(options.connect, token, launch, options.patience, options.insecure)):
        print(f"orca-daemon: The worker ends: {visible(reason)}.", file=sys.stderr)
    return int(bool(reason))
