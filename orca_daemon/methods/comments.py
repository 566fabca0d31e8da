"""This module holds the `orca/comment/*` methods, which keep comments on lines and send them to the model."""

from collections.abc import Collection, Mapping, Sequence

from harness.workspace.changes.listing import Change
from harness.workspace.changes.review import Undone
from harness.workspace.text.strings import lines_of, shown
from orca_daemon.common.errors import UsageError
from orca_daemon.common.showing import visible
from orca_daemon.host.host import Host
from orca_daemon.methods.table import Method
from orca_daemon.protocol import comments as wire
from orca_daemon.protocol import lsp, orca
from orca_daemon.session.review import comment_prompt
from orca_daemon.session.review.comment_file import Comment
from orca_daemon.session.review.comment_prompt import Quoted
from orca_daemon.session.session import Session
from orca_daemon.wire import uris


async def add(host: Host, params: wire.AddCommentParams) -> wire.AddedComment:
    path = uris.required_path(params.uri)
    start, end = sorted((each.line, each.character) for each in (params.range.start, params.range.end))
    last = end[0] - 1 if end[1] == 0 and end[0] > start[0] else end[0]
    added = await add_own(host.session(params.session_id), path, start[0], last, params.text)
    return wire.AddedComment(comment_id=str(added.id))


async def list_comments(host: Host, params: orca.SessionRef) -> wire.CommentList:
    """Lists a session's comments. It first takes over those that closed sessions have left waiting, so that they stay
    in the user's sight.
    """
    session = host.session(params.session_id)
    if not session.copy_work:
        session.comments.take_over(host.daemon.sessions)
    return wire.CommentList(comments=await rows(host, session))


async def edit(host: Host, params: wire.EditCommentParams) -> None:
    host.session(params.session_id).comments.edit(int(params.comment_id), params.text)


async def remove(host: Host, params: wire.RemoveCommentsParams) -> None:
    session, ids = host.session(params.session_id), params.comment_ids
    if ids is None:
        ids = [each.comment_id for each in await rows(host, session) if each.status == "answered"]
    session.comments.remove([*map(int, ids)])


async def send(host: Host, params: wire.SendCommentsParams) -> orca.Sent:
    """Sends comments as one prompt, which steers the run that is under way, if there is one."""
    session = host.session(params.session_id)
    async with (comments := session.comments).sending:
        listed = await rows(host, session)
        ids = params.comment_ids or [c.comment_id for c in listed if (c.author, c.status) == ("user", "waiting")]
        on_their_way = {each.comment_id for each in listed if each.status == "sent"}
        if not (chosen := comments.named([int(id) for id in ids if id not in on_their_way])):
            raise UsageError("That is being worked on." if ids else "You have no comment that waits to be sent.")
        lines = [each.place.lines for each in chosen]
        findings = {c.place: c.text for c in listed if c.author == "agent" and c.comment_id not in ids}
        changes = {path: await session.changes.listed(path) for path in {each.path for each in chosen}}
        quoted = [_quoted(session, each, changes[each.path], findings) for each in chosen]
        prompt = comment_prompt.prompt_for(quoted, params.text)
        outcome, entry = await session.runs.send(prompt, host.sender, may_steer=True)
        for comment, sent_lines in zip(chosen, lines, strict=True):
            comment.prompt_id, comment.sent_lines, comment.is_unanswered = entry.id, sent_lines, False
        comments.store()
    return orca.Sent(outcome=outcome, prompt_id=entry.id)


async def add_reason(session: Session, change_ids: Collection[int], text: str) -> tuple[Comment, Change]:
    """Adds the reason for an undo as a comment on the first of the changes, and returns it with that change."""
    listed = await session.changes.listed(is_shown=await session.changes.in_view())
    named = [each for each in listed if not each.ids.isdisjoint(change_ids)]
    if change_ids and not named:
        raise UsageError(f"That change has been kept or undone meanwhile. Your reason was: {visible(text.strip())}")
    if (change := next((each for each in named if each.kind in ("edit", "create") and each.text), None)) is None:
        raise UsageError("A reason needs a change with lines to stand on. Undo this one, and say why in the chat.")
    return await add_own(session, change.path, *_rows_of(change), text), change


def note_undo(session: Session, reason: Comment, change: Change, undone: Undone) -> None:
    """Lets the reason for an undo quote the change, unless that could not be undone."""
    if all(each.id != change.id for each in undone.conflicts):
        reason.rejected = _in_whole_lines(change, change.new)
        session.comments.store()


async def add_own(session: Session, path: str, first: int, last: int, text: str) -> Comment:
    session.settings.reload()  # the config's deny rules decide which files take comments
    return await session.comments.add("user", path, first, last, text)


async def rows(host: Host, session: Session) -> list[wire.Comment]:
    """Returns the session's comments as clients show them. One waits again if its run has ended without a reply, or if
    its prompt is neither in the queue nor in the conversation, as after a withdrawal or a rewind.
    """
    comments, messages = await session.comments.listed(), session.transcript.messages
    queued = {each.id for each in session.queue}
    under_way = queued | (comment_prompt.in_last_run(messages) if session.is_running else set())
    runs = {id: comment_prompt.runs_since(id, messages) for id in {each.prompt_id for each in comments} if id}
    found = []
    for comment in comments:
        if comment.prompt_id not in queued and not runs.get(comment.prompt_id):
            comment.prompt_id = ""
        reply = comment_prompt.reply_to(comment.id, runs.get(comment.prompt_id, ()))
        comment.is_unanswered = not reply and comment.prompt_id not in under_way
        found.append(_row(host, session, comment, reply, comment.prompt_id in under_way))
    return found


def _row(host: Host, session: Session, comment: Comment, reply: str, is_under_way: bool) -> wire.Comment:
    place, is_removed = comment.place, session.comments.is_removed(comment)
    has_changed = bool(comment.prompt_id) and (is_removed or place.lines != comment.sent_lines)
    if not comment.prompt_id:
        words = ["finding" if comment.author == "agent" else "not sent", "lines removed" if is_removed else ""]
    elif is_under_way:
        words = ["sent", "lines changed" if has_changed else ""]
    else:
        words = [
            "answered" if reply else "no reply",
            "lines changed" if has_changed else "lines unchanged",
        ]
    last, width = (place.row, 0) if is_removed else (place.row + len(place.lines) - 1, _units(place.lines[-1]))
    return wire.Comment(
        comment_id=str(comment.id),
        uri=host.client.uri(comment.path),
        range=lsp.Range(start=lsp.Position(line=place.row, character=0), end=lsp.Position(line=last, character=width)),
        text=comment.text,
        shown_text=visible(comment.text if comment.rejected is None else f"Undone, because: {comment.text}"),
        author=comment.author,
        status="waiting" if comment.is_waiting else "sent" if is_under_way else "answered",
        status_label=", ".join(filter(None, words)),
        place=visible(session.comments.label(comment)),
        lines_changed=has_changed,
        reply=visible(reply) or None,
    )


def _quoted(session: Session, comment: Comment, changes: Sequence[Change], findings: Mapping[str, str]) -> Quoted:
    """Returns the comment with its context. `changes` are those of its file, and `findings` has the texts of the
    findings that are not being sent, by place.
    """
    first, last = comment.place.row, comment.place.row + len(comment.place.lines) - 1
    edits = [each for each in changes if each.kind == "edit" and each.text]
    under = [each for each in edits if (rows := _rows_of(each))[0] <= last and first <= rows[1]]
    old = "".join(_in_whole_lines(each, each.old) for each in under) if under else None
    label = session.comments.label(comment)
    return Quoted(comment, label, session.comments.is_removed(comment), old, findings.get(visible(label)))


def _rows_of(change: Change) -> tuple[int, int]:
    """Returns the indexes of the first and the last line that a change is on."""
    first = len(lines_of(f"{change.text[: change.start]}.")) - 1
    return first, first + max(len(lines_of(change.new)) - 1, 0)


def _in_whole_lines(change: Change, side: str) -> str:
    """Returns the old or the new `side` of a change, with the rest of its first and its last line."""
    text, end = change.text, change.start + len(change.new)
    lines = text[text.rfind("\n", 0, change.start) + 1 : change.start] + side
    is_whole = lines[-1:] in ("", "\n") and text[end - 1 : end] in ("", "\n")
    return shown(lines if is_whole else lines + text[end:].partition("\n")[0] + "\n")


def _units(line: str) -> int:
    return len(line.encode("utf-16-le", "replace")) // 2


METHODS = {
    "orca/comment/add": Method(wire.AddCommentParams, add),
    "orca/comment/list": Method(orca.SessionRef, list_comments),
    "orca/comment/edit": Method(wire.EditCommentParams, edit),
    "orca/comment/remove": Method(wire.RemoveCommentsParams, remove),
    "orca/comment/send": Method(wire.SendCommentsParams, send),
}
