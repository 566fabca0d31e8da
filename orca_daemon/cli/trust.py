"""`orca-daemon trust` trusts a folder, revokes that trust, or lists the trusted folders."""

import argparse
import os

from orca_daemon import config
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.config.trust import Trust


def main(options: argparse.Namespace, launch: Launch) -> int:
    trust, root = Trust(launch), os.path.realpath(options.folder)
    if options.list:
        print(visible("\n".join(trust.folders())) or "No folder is trusted.")
    elif options.revoke:
        trust.withdraw(root)
        print(visible(f"{root} is not trusted."))
    elif not os.path.isdir(root):
        raise UsageError(f"{root} is not a folder.")
    else:
        settings = config.needing_trust(root)
        trust.give(root, settings)
        print(visible(f"{root} is trusted."))
        if settings:
            print(visible(f"These settings of its own now apply:\n{config.describe(settings)}"))
    return 0
