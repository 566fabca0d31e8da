"""`orca-daemon trust` trusts a folder, revokes that trust, or lists the trusted folders."""

import argparse
import os

from orca_daemon import config
from orca_daemon.config.trust import Trust
from orca_daemon.errors import UsageError
from orca_daemon.notices import visible


def main(options: argparse.Namespace) -> int:
    trust, root = Trust(), os.path.realpath(options.folder)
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
