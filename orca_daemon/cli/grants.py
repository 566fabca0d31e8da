"""`orca-daemon grants` lists or revokes the lasting permissions that the user has given."""

import argparse

from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.policy.grants import Grants


def main(options: argparse.Namespace, launch: Launch) -> int:
    grants, here = Grants(launch), launch.environment.working_folder
    if options.revoke:
        if unknown := set(options.revoke) - {entry.id for entry in grants.entries()}:
            raise UsageError(f"There is no grant {', '.join(sorted(unknown))}. `orca-daemon grants --all` lists them.")
        print(f"Revoked {grants.revoke(lambda entry: entry.id in options.revoke)}.")
    elif options.clear:
        own = set(grants.of_workspace(here))
        print(f"Revoked {grants.revoke(lambda entry: options.all or entry in own)}.")
    else:
        _list(grants, None if options.all else here)
    return 0


def _list(grants: Grants, workspace: str | None) -> None:
    entries = sorted(grants.of_workspace(workspace) if workspace else grants.entries(), key=lambda e: e.workspace)
    if not entries:
        print("No grants." if workspace is None else "No grants in this folder. --all lists those of every folder.")
    for index, entry in enumerate(entries):
        if index == 0 or entry.workspace != entries[index - 1].workspace:
            print(visible(entry.workspace))
        print(visible(f"  {entry.id}  {entry.grant}{f' (session {entry.session})' if entry.session else ''}"))
