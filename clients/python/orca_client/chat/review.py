"""This module shows, keeps, undoes and redoes the agent's changes. The methods of `Review` raise `DaemonError`."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from orca_client import DaemonError
from orca_client.chat import drawing
from orca_client.chat.conversation import Conversation
from orca_client.chat.drawing import styled
from orca_client.chat.transcript import Transcript
from orca_client.printer import shortened

NO_CHANGES = "There are no changes to review."
_MAX_NAMED = 10

_MAX_CHANGE_LINES = 60

Change = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Row:
    """A row of the review stands for one change, or for all the changes of a command that changed many files."""

    title: str
    changes: list[Change]
    is_group: bool = False


class Review:
    def __init__(self, conversation: Conversation, transcript: Transcript) -> None:
        self._request = conversation.request
        self._transcript = transcript

    async def options(self) -> dict[str, str]:
        rows = {name: row.title for name, row in (await self._rows())[0].items()}
        return rows and {**rows, "all": "every change"}

    async def show(self, which: str) -> None:
        """Prints the rows of the review. If `which` names rows, the changes in those rows are printed one by one
        instead.
        """
        rows = (await self._rows())[0]
        if which:
            rows = {each["changeId"]: _Row(_title(each), [each]) for each in await self._named(_words(which))}
        for name, row in rows.items():
            self._transcript.say(styled((f"{name}  ", "cyan"), (row.title, "bold")))
            if row.is_group:
                self._transcript.say(styled((f"/review {name} opens it.", "dim")), close=True)
            elif lines := row.changes[0]["diff"] and row.changes[0]["diff"].split("\n"):
                self._transcript.say(drawing.diff(shortened(lines, _MAX_CHANGE_LINES, 0)), close=True)
        self._transcript.note("/undo and /keep take these numbers, or all." if rows else NO_CHANGES)

    async def keep(self, which: str) -> None:
        ids = [each["changeId"] for each in await self._named(_words(which))]
        await self._request("review/keep", changeIds=ids)
        self._transcript.note(f"Kept {len(ids)}.")

    async def undo(self, which: str) -> None:
        words = _words(which.lower())
        chosen = await self._named([word for word in words if word != "force"])
        is_all = "all" in words
        ids = [each["changeId"] for each in chosen if each["kind"] != "git" and not (is_all and each["uncertain"])]
        left = (await self._request("review/undo", changeIds=ids, force="force" in words))["conflicts"]
        undone = set(ids) - set(left)
        files = list(dict.fromkeys(_path(each["uri"]) for each in chosen if each["changeId"] in undone))
        where = f" in {', '.join(files[:_MAX_NAMED])}" if files else ""
        if len(files) > _MAX_NAMED:
            where += " and more"
        advice = " /redo reverses that." if undone else ""
        noun = "change" if len(undone) == 1 else "changes"
        self._transcript.note(f"Undid {len(undone)} {noun}{where}.{advice}")
        if left:
            advice = f" /undo {' '.join(left[:20])} force takes back their edits too." if "force" not in words else ""
            self._transcript.note(f"Left {len(left)} that somebody has since edited.{advice}", "warning")
        if others := len(chosen) - len(ids):
            self._transcript.note(f"Left {others} that git made, or maybe another program.", "warning")

    async def redo(self, argument: str) -> None:
        left = (await self._request("review/redo"))["left"]
        self._transcript.note("Redone.")
        if left:
            self._transcript.note(f"Left {', '.join(map(_path, left))}, which changed after the undo.", "warning")

    async def _rows(self) -> tuple[dict[str, _Row], list[Change]]:
        """Returns the rows of the review by name, and the list of all changes."""
        listed = await self._request("review/list", diffs=True)
        group_of = {id: group for group in listed["groups"] for id in group["changeIds"]}
        rows: dict[str, _Row] = {}
        for change in listed["changes"]:
            if group := group_of.get(change["changeId"]):
                title = f"{group['fileCount']} files, by {group['title']}"
                rows.setdefault(f"g{group['changeIds'][0]}", _Row(title, [], True)).changes.append(change)
            else:
                rows[change["changeId"]] = _Row(_title(change), [change])
        return rows, listed["changes"]

    async def _named(self, names: list[str]) -> list[Change]:
        rows, changes = await self._rows()
        known = {each["changeId"]: [each] for each in changes} | {name: row.changes for name, row in rows.items()}
        known["all"] = changes
        if unknown := [name for name in names or [""] if name.lower() not in known]:
            raise DaemonError(f"There is no change {unknown[0] or 'named'}. /review lists them.")
        return [change for name in names for change in known[name.lower()]]


def _words(argument: str) -> list[str]:
    return argument.replace(",", " ").split()


def _title(change: Change) -> str:
    if change["kind"] == "git":
        return f"Git moved HEAD: {change['note']}"
    is_text = change["kind"] == "edit" and not change["note"]
    kind = "" if change["kind"] == "edit" else change["kind"]
    notes = [
        f"moved from {_path(change['oldUri'])}" if change["oldUri"] else kind,
        change["note"],
        change["command"] and f"during {change['command'][:60]}",
        "edited since" if change["conflict"] else "",
        "maybe not the agent's" if change["uncertain"] else "",
    ]
    place = _path(change["uri"])
    if is_text:
        place += f":{change['range']['start']['line'] + 1}"
    return place + "".join(f" ({note})" for note in notes if note)


def _path(uri: str) -> str:
    return url2pathname(urlsplit(uri).path).removeprefix(os.getcwd() + os.sep)
