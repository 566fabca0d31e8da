"""This module shows, keeps and undoes the changes that the user names. The methods of `Review` raise `DaemonError`."""

import re

from orca_client import DaemonError
from orca_client.chat import drawing, review_rows
from orca_client.chat.conversation import Conversation
from orca_client.chat.drawing import styled
from orca_client.chat.review_rows import Row
from orca_client.chat.transcript import Transcript
from orca_client.chat.undos import Undos
from orca_client.printer import shortened

NO_CHANGES = "This chat has no changes to review."
_MAX_CHANGE_LINES = 60
_MAX_ADVISED_IDS = 20
_MAX_NAMED_FILES = 5


class Review:
    def __init__(self, conversation: Conversation, transcript: Transcript, undos: Undos) -> None:
        self._conversation = conversation
        self._request = conversation.request
        self._transcript = transcript
        self._undos = undos

    async def options(self) -> dict[str, str]:
        titles = {}
        for row in await self._rows():
            titles[row.name] = row.title
            if row.is_group and not row.is_folded:
                titles |= {each.name: each.title for each in map(review_rows.of_change, row.changes)}
        return titles and {**titles, "all": "all of the agent's changes"}

    async def show(self, which: str) -> None:
        """Prints the rows of the review. If `which` names rows, only those are printed, and none stays folded."""
        words = _words(which)
        rows = await self._chosen(words or ["all"]) or await self._rows()
        for index, row in enumerate(rows):
            if row.is_uncertain and not (index and rows[index - 1].is_uncertain):
                self._transcript.note("── You or another program may have made these ──", "warning")
            is_asked_for = words and not row.is_group and row.changes[0]["isBrief"]
            for each in await self._in_full(row) if is_asked_for else [row]:
                self._print(each, opens=bool(words))
        if rows:
            self._transcript.note("/undo and /keep take these numbers, or all.")
        if self._conversation.unapplied_count or not rows:
            self._say_where_work_is()
        if not words:
            await self._print_other_chats()

    async def keep(self, which: str) -> None:
        """Takes changes off the list. The user's missing text is dismissed only if it is named."""
        if (rows := await self._chosen(_words(which))) is None:
            had_changes = bool(await self._rows())
            await self._request("review/keep")
            if had_changes:
                self._transcript.note("Kept all changes.")
            else:
                self._say_where_work_is()
            return
        changes = {each["changeId"]: each for row in rows for each in row.changes}
        await self._request("review/keep", changeIds=list(changes))
        if count := sum(each["kind"] != "typing" for each in changes.values()):
            self._transcript.note(f"Kept {count} change{'s' if count > 1 else ''}.")
        if count < len(changes):
            self._transcript.note("Dismissed your text.")
        if not changes:
            self._transcript.note("Nothing was kept. That call's work is inside other changes, and is kept with them.")

    def _say_where_work_is(self) -> None:
        in_copy = "This chat has work in its copy. /diff shows it, /apply brings it here, and /discard drops it."
        self._transcript.note(in_copy if self._conversation.unapplied_count else NO_CHANGES)

    async def undo(self, which: str) -> None:
        if self._conversation.unapplied_count and not await self._rows():
            self._say_where_work_is()
            return
        which, reason = [*re.split(r"(?i)\s+because\b[\s:]*", which, maxsplit=1), ""][:2]
        words = _words(which)
        force, rows = "force" in words, await self._chosen([word for word in words if word != "force"])
        ids = None if rows is None else [id for row in rows for id in row.undo_ids]
        result = await self._request("review/undo", changeIds=ids, force=force, because=reason)
        self._undos.report(result)
        if reason:
            self._transcript.note("Your reason waits as a comment. /comments send sends it.")
        if result["conflicts"] and not force:
            await self._advise_force(result["conflicts"])
        await self._undos.offer(result)

    async def _advise_force(self, conflicts: list[str]) -> None:
        changes = (await self._request("review/list", summary=True))["changes"]
        if ids := [each["changeId"] for each in changes if each["conflict"] and each["changeId"] in conflicts]:
            self._transcript.note(f"/undo {' '.join(ids[:_MAX_ADVISED_IDS])} force takes back their edits too.")

    async def _print_other_chats(self) -> None:
        """Prints which files other chats have left to review, and the command that leads to each chat."""
        files = review_rows.files_by_session((await self._request("review/list", all=True, summary=True))["changes"])
        files.pop(self._conversation.id, None)
        if not files:
            return
        titles = {each["sessionId"]: each["title"] for each in (await self._request("session/list"))["sessions"]}
        self._transcript.note("── Other chats have changes too. Open one to review them ──")
        for session_id, paths in files.items():
            more = f" and {len(paths) - _MAX_NAMED_FILES} more" if len(paths) > _MAX_NAMED_FILES else ""
            heading = styled((f"/sessions {session_id}  ", "cyan"), (titles.get(session_id, ""), "bold"), cut=True)
            self._transcript.say(heading, close=True)
            self._transcript.say(drawing.indented(", ".join(paths[:_MAX_NAMED_FILES]) + more, ""), close=True)

    def _print(self, row: Row, *, opens: bool, indent: str = "") -> None:
        say, change = self._transcript.say, row.changes[0] if row.changes else {}
        say(styled((f"{indent}{row.name}  ", "cyan"), (row.title, "yellow" if row.is_uncertain else "bold")))
        if row.is_typing:
            for line in change["oldText"].splitlines():
                say(styled(("  │ ", "dim"), (line, "")), close=True)
            say(styled((f"/undo {row.name} restores it. /keep {row.name} dismisses it.", "dim")), close=True)
        elif row.is_group and not row.changes:
            say(styled(("Its work is inside other changes.", "dim")), close=True)
        elif row.is_folded and not opens:
            say(styled((f"/review {row.name} opens it.", "dim")), close=True)
        elif row.is_group:
            for each in row.changes:
                self._print(review_rows.of_change(each, is_in_group=True), opens=opens, indent="  ")
        elif change["diff"]:
            say(drawing.diff(shortened(change["diff"].split("\n"), _MAX_CHANGE_LINES, 0), f"{indent}  "), close=True)

    async def _in_full(self, brief: Row) -> list[Row]:
        """Returns a row for each hunk in the file of a change that was listed without its text."""
        listed = await self._request("review/list", diffs=True, uri=brief.changes[0]["uri"])
        return [*map(review_rows.of_change, listed["changes"])]

    async def _rows(self) -> list[Row]:
        return review_rows.arranged(await self._request("review/list", diffs=True, summary=True))

    async def _chosen(self, names: list[str]) -> list[Row] | None:
        """Returns the rows that have these names, or None for `all`, whose meaning is left to the daemon."""
        if names == ["all"]:
            return None
        if not names or "all" in names:
            raise DaemonError("Give either the numbers that /review lists, or all.")
        rows = await self._rows()
        known = {each["changeId"]: review_rows.of_change(each) for row in rows for each in row.changes}
        known |= {row.name: row for row in rows}
        if unknown := [name for name in names if name not in known]:
            raise DaemonError(f"There is no change {unknown[0]}. /review lists them.")
        return [known[name] for name in names]


def _words(argument: str) -> list[str]:
    return argument.lower().replace(",", " ").split()
