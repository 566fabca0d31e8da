"""`orca-daemon worker` connects to the runner of a batch, and serves one session to that runner."""

import argparse
import asyncio
import os
import sys

from orca_daemon.cli.parser import flags
from orca_daemon.errors import UsageError
from orca_daemon.fleet.link import TOKEN_VARIABLE
from orca_daemon.fleet.worker import work
from orca_daemon.notices import visible


def main(options: argparse.Namespace) -> int:
    token = os.environ.pop(TOKEN_VARIABLE, "").strip()
    token = sys.stdin.readline(1000).strip() if options.token_stdin else token
    if not token or not (token.isascii() and token.isprintable()):
        raise UsageError(f"There is no token. Set {TOKEN_VARIABLE}, or pass --token-stdin and pipe it in.")
    if reason := asyncio.run(work(options.connect, token, flags(options), options.patience, options.insecure)):
        print(f"orca-daemon: The worker ends: {visible(reason)}.", file=sys.stderr)
    return int(bool(reason))
