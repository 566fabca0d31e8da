"""This module arranges the daemon's list of changes into the rows that `/review` prints. It does no I/O."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

Change = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Row:
    """A row stands for one change, or for a group of changes that one call made."""

    name: str
    """This is what the user types to name the row."""
    title: str
    changes: list[Change]
    undo_ids: list[str]
    is_uncertain: bool
    is_group: bool = False
    is_folded: bool = False

    @property
    def is_typing(self) -> bool:
        return not self.is_group and self.changes[0]["kind"] == "typing"


def arranged(listed: Mapping[str, Any]) -> list[Row]:
    """Returns the rows for an answer to `orca/review/list`: the user's missing text first, then the agent's changes,
    and then the uncertain changes. A change that is in a group has no row of its own.
    """
    by_id = {change["changeId"]: change for change in listed["changes"]}
    groups = [_of_group(group, [by_id[id] for id in group["changeIds"]]) for group in listed["groups"]]
    group_of = {change["changeId"]: group for group in groups for change in group.changes}
    rows = [group_of.get(id) or of_change(change) for id, change in by_id.items()]
    unique = {row.name: row for row in [*rows, *groups]}
    return sorted(unique.values(), key=lambda row: (not row.is_typing, row.is_uncertain))


def files_by_session(changes: list[Change]) -> dict[str, list[str]]:
    """Returns the paths that each session has changed."""
    files: dict[str, dict[str, None]] = {}
    for change in changes:
        files.setdefault(change["sessionId"], {})[_path(change["uri"])] = None
    return {session_id: list(paths) for session_id, paths in files.items()}


def of_change(change: Change, *, is_in_group: bool = False) -> Row:
    """Returns the row of one change. Inside a group, its title leaves the command to the group's title."""
    title = _title(change)
    if change["uncertain"] and not is_in_group:
        title += f" (changed while {change['command'][:60] if change['command'] else 'a command'} ran)"
    elif change["command"] and not is_in_group and change["kind"] != "typing":
        title += f" (by {change['command'][:60]})"
    return Row(change["changeId"], title, [change], [change["changeId"]], change["uncertain"])


def _of_group(group: Mapping[str, Any], changes: list[Change]) -> Row:
    files = f"{group['fileCount']} file{'' if group['fileCount'] == 1 else 's'}"
    title = f"{group['title']}: {files}" if group["uncertain"] else f"{files}, by {group['title']}"
    name = f"g{min(map(int, group['undoIds']))}"
    return Row(name, title, changes, group["undoIds"], group["uncertain"], is_group=True, is_folded=group["folded"])


def _title(change: Change) -> str:
    kind, place = change["kind"], _path(change["uri"])
    if kind == "git":
        return f"Git moved HEAD: {change['note']}"
    if kind == "typing":
        return f"Your text, missing from {place}"
    if kind == "edit" and not change["note"]:
        place += f":{change['range']['start']['line'] + 1}"
    notes = [
        f"moved from {_path(change['oldUri'])}" if change["oldUri"] else "",
        kind if kind in ("create", "delete") else "",
        change["note"],
        "edited since" if change["conflict"] else "",
        "" if change["undoneWithAll"] or change["uncertain"] else "undone only by its number",
    ]
    return place + "".join(f" ({note})" for note in notes if note)


def _path(uri: str) -> str:
    path = url2pathname(urlsplit(uri).path)
    return os.curdir if path == os.getcwd() else path.removeprefix(os.getcwd() + os.sep)
