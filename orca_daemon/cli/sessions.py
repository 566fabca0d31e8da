"""`orca-daemon sessions` lists the stored sessions and their copies, or acts on them."""

import argparse
import asyncio
import os
import sys
import time
from typing import Any, cast

import orca_client
from harness.kernel import RunError
from harness.workspace.copies.copy import Copy
from harness.workspace.snapshots import folder as snapshots
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.host.stored_sessions import delete_stored
from orca_daemon.joining import control
from orca_daemon.methods import METHODS
from orca_daemon.methods.table import parse
from orca_daemon.protocol.base import Wire
from orca_daemon.services.services import Services
from orca_daemon.session.client import Client
from orca_daemon.session.standing import standing_of
from orca_daemon.storage import copies, export, sizes, store

_SHOWN_EVERYWHERE = "waiting", "working", "failed", "finished", "serving"


def main(options: argparse.Namespace, launch: Launch) -> int:
    services = Services(launch)
    if options.export:
        text, damaged = export.exported(services.store, options.export)
        sys.stdout.buffer.write((visible(text) if sys.stdout.isatty() else text).encode("utf-8", "replace"))
        if damaged:
            print(f"orca-daemon: skipped {len(damaged)} damaged lines", file=sys.stderr)
    elif options.rename:
        services.store.rename(*options.rename)
    elif options.delete:
        for session_id in options.delete:
            delete_stored(services, session_id)
    elif options.prune:
        _prune(options.prune, services)
    elif options.sizes:
        _list_sizes(services)
    elif options.discard:
        for copy_id in options.discard:
            if not copies.remove(copy_id, launch, discard=True):
                raise UsageError(f"There is no copy {copy_id[:80]!r}. `orca-daemon sessions --all` lists them.")
    elif options.diff or options.apply or options.branch:
        return asyncio.run(_act_on_copy(options, launch))
    else:
        _list(None if options.all else launch.environment.working_folder, services)
    return 0


async def _act_on_copy(options: argparse.Namespace, launch: Launch) -> int:
    if options.apply:
        applied = await _request(launch, "orca/session/apply", sessionId=options.apply)
        print(applied["summary"])
        return int(bool(applied["conflicts"]))
    if options.branch:
        session_id, name = options.branch
        print((await _request(launch, "orca/session/branch", sessionId=session_id, name=name))["summary"])
    else:
        print((await _request(launch, "orca/session/diff", sessionId=options.diff))["diff"])
    return 0


async def _request(launch: Launch, method: str, **params: str) -> Any:
    """Answers a request about a session: in the shared daemon that has it open, or else in this process."""
    if control.holder_of(params["sessionId"]):
        try:
            async with orca_client.Client(flags=["--shared", f"--session={params['sessionId']}"]) as client:
                return await client.request(method, **params)
        except orca_client.DaemonError as error:
            raise (RunError(str(error), code=error.cause) if error.cause else UsageError(str(error))) from None
    host = Host(launch, Client())
    try:
        result = await METHODS[method].handler(host, parse(METHODS[method].params, params))
        return cast(Wire, result).model_dump()
    finally:
        await host.close()


def _list(root: str | None, services: Services) -> None:
    copies.sweep(services.launch)
    kept, rows = {each.id: each for each in copies.stored(services.launch)}, []
    held = copies.holdings(services.launch)
    serving = {id for daemon in control.running() for id, doing in daemon.sessions.items() if doing["isServing"]}
    for each in services.store.summaries():
        copy = kept.pop(each.id, None)
        standing, label = standing_of(each.id, None, held, services.store, each.id in serving)
        if root in (None, each.root) or standing in _SHOWN_EVERYWHERE:
            row = f"{_row(each)}  [{label}]" if label else _row(each)
            rows.append(row if root and root == each.root else f"{row}  ({each.root})")
            rows += [f"    {_described(copy)}"] if copy else []
    others = (
        each for each in kept.values() if root in (None, each.original_root) or not os.path.isdir(each.original_root)
    )
    rows += (f"{each.id}  no session: {_described(each)}" for each in others)
    none = "No sessions." if root is None else "No sessions in this folder. --all lists those of every folder."
    print(visible("\n".join(rows)) or none)


def _list_sizes(services: Services) -> None:
    for size, each in sorted(
        ((sizes.of_session(each.id, services.store, services.folders), each) for each in services.store.summaries()),
        key=lambda row: row[0],
    ):
        print(visible(f"{sizes.megabytes(size):>12}  {_row(each)}  ({each.root})"))
    print(sizes.measure(services.folders))


def _prune(days: int, services: Services) -> None:
    """Deletes the sessions that have not been used for `days` days. A session that is open, or whose copy holds work,
    is kept.
    """
    deleted, freed = 0, 0
    for each in list(services.store.summaries()):
        if services.environment.clock.now() - each.modified > days * 86_400:
            size = sizes.of_session(each.id, services.store, services.folders)
            try:
                delete_stored(services, each.id)
            except (UsageError, RunError) as error:
                print(visible(f"Kept {each.id}. {error}"))
            else:
                deleted, freed = deleted + 1, freed + size
    copies.sweep(services.launch)
    snapshots.sweep(services.folders.snapshots)
    noun = "session" if deleted == 1 else "sessions"
    print(f"Deleted {deleted:,} {noun}, of {sizes.megabytes(freed)}. {sizes.measure(services.folders)}")


def _row(session: store.SessionHeading) -> str:
    return f"{session.id}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(session.modified))}  {session.title}"


def _described(copy: Copy) -> str:
    return f"copy of {sizes.megabytes(copy.size())} in {copy.root}"
