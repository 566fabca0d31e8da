"""This module holds the `orca/grant/*` and `orca/memory/*` methods. They ignore an id that is not listed for the
session.
"""

import asyncio

from orca_daemon.addons.memory.notes import Notebook, notebooks
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.methods.table import Method
from orca_daemon.policy.grants import StoredGrant
from orca_daemon.protocol import orca


async def list_grants(host: Host, params: orca.SessionRef) -> orca.RememberedList:
    items = [
        orca.Remembered(id=each.id, text=visible(str(each.grant)), scope="session" if each.session else "workspace")
        for each in await _grants(host, params)
    ]
    return orca.RememberedList(items=items)


async def revoke(host: Host, params: orca.ForgetParams) -> None:
    ids = set(params.ids)
    chosen = {each for each in await _grants(host, params) if each.id in ids}
    await asyncio.to_thread(host.services.grants.revoke, chosen.__contains__)


async def list_notes(host: Host, params: orca.SessionRef) -> orca.RememberedList:
    notes = [note for book in await _books(host, params) for note in await asyncio.to_thread(book.notes)]
    return orca.RememberedList(items=[orca.Remembered(id=n.id, text=visible(n.text), scope=n.scope) for n in notes])


async def forget(host: Host, params: orca.ForgetParams) -> None:
    ids = set(params.ids)
    for book in await _books(host, params):
        await asyncio.to_thread(book.remove, [note for note in await asyncio.to_thread(book.notes) if note.id in ids])


async def _grants(host: Host, params: orca.SessionRef) -> list[StoredGrant]:
    async with host.looking_at(params.session_id) as session:
        return host.services.grants.holding(session.project.root, session.id)


async def _books(host: Host, params: orca.SessionRef) -> list[Notebook]:
    async with host.looking_at(params.session_id) as session:
        return list(notebooks(session.project.root, host.services.launch).values())


METHODS = {
    "orca/grant/list": Method(orca.SessionRef, list_grants),
    "orca/grant/revoke": Method(orca.ForgetParams, revoke),
    "orca/memory/list": Method(orca.SessionRef, list_notes),
    "orca/memory/forget": Method(orca.ForgetParams, forget),
}
