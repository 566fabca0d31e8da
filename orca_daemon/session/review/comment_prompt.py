"""This module writes comments as one prompt, and finds the model's reply to each. It does no I/O."""

import re
from collections.abc import Sequence
from textwrap import indent

from harness import recap
from harness.kernel import AssistantMessage, Message, UserMessage
from harness.kernel.frozen import frozen
from harness.workspace.text import strings
from orca_daemon.common.slash_command import GO_ON
from orca_daemon.session.prompts.prompt import Prompt
from orca_daemon.session.review.comment_file import Comment
from orca_daemon.storage.history import is_prompt

_HEADING = "Address these review comments."
_HOW_TO_REPLY = (
    "Do what each comment asks, or answer it if it is a question. Start your final answer with a list that has "
    "one item for each comment, as in `- #{id}: what you did, or why not`."
)
_ALL_LINES_BYTES = 300_000
_LINES_BYTES = 6000
_REPLY_BYTES = 4000
_NUMBERED = re.compile(
    r"(?m)^[ \t>*_`+-]*(?:\d+\. +)?[*_`]*(?:Comment )?((?:#\d+(?:,? and |, )?)+)[*_`:.) \u2013\u2014-]*"
)


@frozen
class Quoted:
    """This is a comment with all that the model is shown of it."""

    comment: Comment
    label: str
    is_removed: bool
    old_text: str | None
    """If the comment is on a change of the agent's, this is the text that the change has replaced."""
    finding: str | None
    """This is the text of a finding on the same line, which the comment may be a reply to."""


def prompt_for(quoted: Sequence[Quoted], note: str) -> Prompt:
    """Returns the prompt that sends the comments, after the user's `note` on all of them."""
    rows = [f"#{each.comment.id} {each.label}: {_said(each.comment)}" for each in quoted]
    room = min(_LINES_BYTES, _ALL_LINES_BYTES // (3 * len(quoted)))
    quotes = [(f"the lines of #{each.comment.id}, {each.label}", _lines(each, room)) for each in quoted]
    quotes.append(("how to reply", _HOW_TO_REPLY.format(id=quoted[0].comment.id)))
    return Prompt("\n\n".join(filter(None, [note.strip(), "\n".join([_HEADING, *rows])])), quotes=quotes)


def without_comments(text: str) -> str:
    """Returns the user's own note in the text of a prompt that `prompt_for` has made, and any other text as it is."""
    note, heading, _ = text.partition(f"{_HEADING}\n#")
    return note.rstrip() if heading else text


def runs_since(prompt_id: str, messages: Sequence[Message]) -> list[list[AssistantMessage]]:
    """Returns the model's whole messages in the run that took the prompt, and in each later run. The list is empty if
    `messages` lack that prompt.
    """
    runs: list[list[AssistantMessage]] = [[]]
    for message in reversed(messages):
        if isinstance(message, UserMessage) and message.prompt_id == prompt_id:
            return [each[::-1] for each in reversed(runs)]
        if isinstance(message, UserMessage) and is_prompt(message) and message.text != GO_ON:
            runs.append([])  # a retry starts no new run, but carries the last one on
        elif isinstance(message, AssistantMessage) and message.origin:  # one that a stop has cut short has none
            runs[-1].append(message)
    return []


def in_last_run(messages: Sequence[Message]) -> set[str]:
    """Returns the ids of the last prompt, and of those that have steered its run."""
    ids = set[str]()
    for message in reversed(messages):
        if isinstance(message, UserMessage) and message.prompt_id:
            ids.add(message.prompt_id)
        if is_prompt(message):
            break
    return ids


def reply_to(id: int, runs: Sequence[Sequence[AssistantMessage]]) -> str:
    """Returns the lines that the model has marked with the comment's number, or else the final answer of the comment's
    own run, unless that is marked for other comments. A later run counts only if that one gave no answer.
    """
    final = next((each.text.strip() for run in runs[:1] for each in run if not each.calls), "")
    marked = (_marked(id, answer.text) for run in (runs[:1] if final else runs) for answer in reversed(run))
    return recap.shortened(next(filter(None, marked), "" if _NUMBERED.search(final) else final), _REPLY_BYTES)


def _marked(id: int, answer: str) -> str:
    parts = _NUMBERED.split(answer)
    for numbers, text in zip(parts[-2:0:-2], parts[:0:-2], strict=True):
        if str(id) in re.findall(r"\d+", numbers) and text.strip():
            return text.strip().partition("\n\n")[0]
    return ""


def _said(comment: Comment) -> str:
    text = indent(comment.text, "    ").lstrip()
    if comment.rejected is not None:
        return f"I undid your change here, because: {text}"
    return f"A review has found this. Check it, and fix it if it is real: {text}" if comment.author == "agent" else text


def _lines(quoted: Quoted, room: int) -> str:
    comment = quoted.comment
    parts = {
        "[These lines have been removed since:]\n" if quoted.is_removed else "": "\n".join(comment.place.lines),
        "[Before your change, this was:]\n": quoted.old_text,
        "[Your change, which the user has rejected and undone:]\n": comment.rejected,
        "[A review has found this there:]\n": quoted.finding,
    }
    shown = ((heading, text.rstrip("\r\n")) for heading, text in parts.items() if text is not None)
    return "\n".join(heading + (recap.shortened(strings.shown(text), room) or "(nothing)") for heading, text in shown)
