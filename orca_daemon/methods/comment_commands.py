"""This module carries out `/comment` and `/comments`, with which a chat that has no editor handles comments."""

import re
from textwrap import indent

from harness.kernel import ToolError
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.methods import comments
from orca_daemon.methods.table import parse
from orca_daemon.protocol import comments as wire
from orca_daemon.protocol import orca
from orca_daemon.session.session import Session

_PLACE = re.compile(r'(?s)@?"?([^"\n]+?)"?:(\d{1,9})(?:-(\d{1,9}))?:?\s+(.+)')
_ACTIONS = "Type /comments, or add send, fix or dismiss with numbers or all, or edit with a number and the new text."


async def add(host: Host, session: Session, argument: str) -> str:
    """Adds the comment that `argument` gives as `FILE:LINE TEXT`, and returns what to tell the user."""
    if not (found := _PLACE.fullmatch(argument)):
        raise UsageError("Type /comment, a place such as src/a.py:12 or src/a.py:12-20, and your comment.")
    first, last = sorted(max(int(each) - 1, 0) for each in (found[2], found[3] or found[2]))
    try:
        path = session.workspace.resolve(found[1])
    except ToolError as error:
        raise UsageError(error.problem) from None
    await comments.list_comments(host, orca.SessionRef(session_id=session.id))
    added = await comments.add_own(session, path, first, last, found[4])
    line = added.place.lines[0].strip()[:100]
    return visible(f"#{added.id} is on {session.comments.label(added)}: {line}\n/comments send sends all that wait.")


async def act(host: Host, session: Session, argument: str) -> str:
    """Lists the comments, or does with them what `argument` says. Returns what to tell the user."""
    which = {"sessionId": session.id}
    listed = (await comments.list_comments(host, orca.SessionRef(session_id=session.id))).comments
    action, rest = [*argument.split(maxsplit=1), "", ""][:2]
    match action.lower():
        case "":
            return _listing(listed)
        case "send":
            await comments.send(host, parse(wire.SendCommentsParams, {**which, "text": rest}))
        case "fix":
            findings = [each for each in listed if (each.author, each.status) == ("agent", "waiting")]
            if rest.lower() == "all" and not findings:
                raise UsageError("No finding waits to be fixed.")
            ids = _ids(rest, listed, findings)
            await comments.send(host, parse(wire.SendCommentsParams, {**which, "commentIds": ids}))
        case "dismiss" | "remove":
            ids = _ids(rest, listed, [each for each in listed if each.author == "agent" or each.status != "waiting"])
            session.comments.remove([*map(int, ids)])
            return f"Removed {', '.join(f'#{id}' for id in ids)}."
        case "edit":
            number, text = [*rest.split(maxsplit=1), "", ""][:2]
            change = {"commentId": _ids(number, listed, [])[0], "text": text}
            await comments.edit(host, parse(wire.EditCommentParams, which | change))
            return "Edited. /comments send sends all that wait."
        case _:
            raise UsageError(_ACTIONS)
    return ""


def _ids(typed: str, listed: list[wire.Comment], all_means: list[wire.Comment]) -> list[str]:
    ids = [each.comment_id for each in all_means] if typed.lower() == "all" else re.findall(r"[^\s,#]+", typed)
    if unknown := [id for id in ids if all(each.comment_id != id for each in listed)]:
        raise UsageError(f"There is no comment {visible(unknown[0][:40])}. /comments lists them.")
    if not ids:
        raise UsageError("There are no findings, and no answered comments." if typed.lower() == "all" else _ACTIONS)
    return ids


def _listing(listed: list[wire.Comment]) -> str:
    if not listed:
        return "There are no comments. /comment adds one, and /code-review has your work reviewed."
    rows = list[str]()
    for each in listed:
        rows += f"#{each.comment_id} {each.place} ({each.status_label})", indent(each.shown_text, "    ")
        rows += [indent(f"Orca: {each.reply}", "    ")] if each.reply else []
    waiting = {each.author for each in listed if each.status == "waiting"}
    ways = [way for author, way in (("user", "/comments send"), ("agent", "/comments fix N")) if author in waiting]
    return "\n".join([*rows, " · ".join([*ways, "/comments dismiss N"])])
