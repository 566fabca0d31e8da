"""`orca-daemon completion` prints the script with which a shell completes our commands and flags."""

import argparse

import shtab

from orca_daemon.cli.parser import make_parser
from orca_daemon.common.launch import Launch


def main(options: argparse.Namespace, launch: Launch) -> int:
    print(shtab.complete(make_parser(), options.shell))
    return 0
