"""This module has the model draft a commit message for the work that the user has kept."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness import recap
from harness.extensions import EventStream, ModelRetry, UnfinishedAnswers, UsageMeter
from harness.kernel import Agent, Event, Message, Model, RunError, UsageEvent
from harness.kernel.frozen import frozen
from harness.workspace import Workspace
from harness.workspace.changes.listing import Change
from harness.workspace.text.strings import with_lf
from orca_daemon.session.review import diff_pages
from orca_daemon.session.review.changes import Changes
from orca_daemon.session.review.git_changes import FileChange, GitChanges

_EXAMPLES = 12
_EXAMPLE_BYTES = 500
_DIFF_CHARS = 24_000
_LEAST_FILE_CHARS = 600
_WISH_BYTES = 2000
_SYSTEM = """\
Write the commit message for the diff that you are given, and nothing else: no preamble, quotes or code fence.
Match the repository's own messages in language, prefixes, tense, capitals and length, and in whether they have a \
body. If there are none, write a short imperative subject.
Describe only what the diff does. The user's requests may tell you why; leave out whatever the diff lacks. Invent no \
ticket number, name or trailer."""


@frozen
class Drafted:
    message: str
    about: str
    """This sentence says which work the message describes."""


async def draft(
    model: Model,
    git: GitChanges,
    workspace: Workspace,
    changes: Changes,
    conversation: Sequence[Message],
    emit: Callable[[Event], object],
) -> Drafted:
    """Drafts a message for what is staged or, if nothing is, for the uncommitted work without the
    `changes` that are still to be reviewed. `emit` gets the cost. Raises `RunError`.
    """
    about = "The message is for what is staged."
    if not (work := await git.staged()):
        uncommitted, pending = await git.since(await git.head()), await changes.listed()
        work = await _kept(uncommitted, pending, changes)
        if not work:
            why = "Keep the changes first, or stage them." if uncommitted else "Nothing has changed since the last one."
            raise RunError(f"There is nothing to commit. {why}", code="usage")
        about = "The message is for all uncommitted work"
        about += f", without the changes that are still to be reviewed ({len(pending):,})." if pending else "."
    examples = [recap.shortened(each, _EXAMPLE_BYTES) for each in await git.messages(_EXAMPLES)]
    parts = {
        "The repository's last messages": "\n---\n".join(examples),
        "What the user has asked for": recap.shortened("\n".join(recap.users_words(conversation)), _WISH_BYTES),
        "The diff": await asyncio.to_thread(_short_diff, work, git.files.label),
    }
    task = "\n\n".join(f"[{heading}:]\n{text}" for heading, text in parts.items() if text)
    costs = EventStream(lambda event: isinstance(event, UsageEvent) and emit(event))
    agent = Agent(
        model, extensions=[costs, UnfinishedAnswers(), ModelRetry(), UsageMeter()], system=_SYSTEM, max_turns=3
    )
    answer = (await agent.run(workspace.secrets.mask(task))).text.strip()
    if not (message := re.sub(r"(?s)\A```\w*\n(.*?)\s*```\Z", r"\1", answer)):
        raise RunError("The model wrote no message.", code="model")
    return Drafted(message, about)


async def _kept(work: Sequence[FileChange], listed: Sequence[Change], changes: Changes) -> list[FileChange]:
    """Returns `work` without the `listed` changes, which are still to be reviewed."""
    pending = [each for each in listed if not each.is_remark]
    whole_files = {each.path for each in pending if each.kind != "edit" or each.note}
    whole_files |= {each.source for each in pending if each.source}
    edited, kept = {each.path for each in pending}, []
    for file in (each for each in work if each.path not in whole_files):
        if file.path in edited and not file.why_hidden and (text := await changes.original(file.path)) is not None:
            kept += [replace(file, new=with_lf(text))] if with_lf(text) != file.old or file.source else []
        else:
            kept.append(file)
    return kept


def _short_diff(work: Sequence[FileChange], label: Callable[[str], str]) -> str:
    """Returns the whole diff if it is small, and otherwise a list of the files, with the start of each one's diff."""
    if len(pages := diff_pages.pages(work, label, _DIFF_CHARS)) == 1:
        return pages[0]
    size = max(_DIFF_CHARS // len(work), _LEAST_FILE_CHARS)
    starts = (diff_pages.pages([each], label, size)[0] for each in work[: _DIFF_CHARS // size])
    return "\n".join([diff_pages.file_list(work, label), "[The diff is large, so only parts of it follow.]", *starts])
