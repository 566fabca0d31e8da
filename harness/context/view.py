"""This module derives the messages that are sent to the model from the transcript. It does no I/O.

A compaction is one more message in the transcript, so it is stored, rewound and forked with the other messages. Its
parts are the summary and the files being worked on. It also holds counts, measured back from its own position, that say
how the earlier messages are sent. A request then has, in this order:

1. the user's oldest words, and the summary of the turns that they belong to;
2. a recap of the later turns, in one stage for each trim, so that a provider's cache keeps the earlier stages;
3. what must outlast its turn, such as instructions, and the last failure;
4. the newest turns, whole, and the files being worked on.
"""

import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness import recap
from harness.context import tokens
from harness.kernel import AssistantMessage, Message, Text, ToolMessage, ToolResult, Transcript, UserMessage
from harness.kernel.frozen import frozen

_NOT_WORTH_CUTTING = 300  # characters
_FAILURE_AGE = 100  # messages
_ANSWERED_CHARS = 1000


@frozen
class CompactionPlan:
    kept: int
    """This is the number of messages before the compaction that are still sent. The summary replaces all older
    messages.
    """
    whole: int
    """This is the number of kept messages, counting from the newest, that are sent whole. The others are recapped."""
    clip: int | None = None
    """If this is set, each tool output and each lasting text is cut to this many characters."""
    summary: str = ""
    is_answered: bool = False
    """This is true if the last prompt's run had finished, so that the prompt must not be sent as if it were new."""
    words: int = 0
    """This is how many bytes of the user's words are sent from the messages that the summary replaces."""
    files: UserMessage | None = None
    """This notice shows the files being worked on, as they were at the time of the compaction."""

    def to_message(self) -> UserMessage:
        counts = {name: getattr(self, name) for name in ("kept", "whole", "clip", "is_answered", "words")}
        files = self.files or UserMessage(())
        return UserMessage((Text(self.summary), *files.parts), "compaction", receipts=files.receipts, extra=counts)


def is_compaction(message: Message) -> bool:
    return isinstance(message, UserMessage) and message.kind == "compaction"


def latest(messages: Sequence[Message]) -> tuple[int, CompactionPlan]:
    """Returns the index of the last compaction, and its plan. If there is no compaction, returns -1 and a plan that
    keeps no earlier messages.
    """
    return next(_compactions(messages, len(messages)), (-1, CompactionPlan(0, 0)))


def head(transcript: Transcript, end: int, plan: CompactionPlan) -> list[Message]:
    """Returns the messages to send in place of the first `end` messages, once `plan` is applied to them."""
    messages = transcript.messages
    start, first_whole = (boundary(messages, max(end - count, 0), end) for count in (plan.kept, plan.whole))
    first_whole = max(start, first_whole)
    asked = latest_request(messages, end)
    sent = _summarised(transcript, start, asked, plan)
    pinned = [messages[index] for index in asked]
    for low, high in itertools.pairwise([start, *_earlier_cuts(messages, start, first_whole, end), first_whole]):
        sent += recap.folded(messages[low:high], pinned)
    whole = [each for each in messages[first_whole:end] if not is_compaction(each)]
    carried = [*lasting(transcript, end, [*pinned, *whole]).values(), *_last_failure(messages, first_whole, end)]
    if texts := [text if plan.clip is None else recap.shortened(text, plan.clip) for text in carried if text]:
        sent.append(UserMessage((Text("\n".join(texts)),), "notice"))
    sent += (_clipped(each, plan.clip) for each in whole)
    if plan.files:  # before any prompt that is still to be answered, so that the prompt comes last
        answered = next((index + 1 for index in reversed(range(len(sent))) if type(sent[index]) is not UserMessage), 0)
        sent.insert(answered if whole else len(sent), plan.files)
    return sent


def latest_request(messages: Sequence[Message], end: int) -> list[int]:
    """Returns the indexes of the last prompt before `end`, and of the steering messages between that prompt and
    `end`.
    """
    found = []
    for index in reversed(range(end)):
        if isinstance(message := messages[index], UserMessage) and message.kind in ("prompt", "steer"):
            found.append(index)
            if message.kind == "prompt":
                break
    return found[::-1]


def boundary(messages: Sequence[Message], index: int, end: int) -> int:
    """Returns the first index from `index` on at which a cut does not separate a call from its result."""
    while index < end and isinstance(messages[index], ToolMessage):
        index += 1
    return index


def lasting(transcript: Transcript, end: int = sys.maxsize, sent: Sequence[Message] = ()) -> dict[str, str]:
    """Returns the texts that must outlast their turn: for each name that a receipt marks as "lasting", the newest among
    the first `end` messages.

    A text is empty if its message is among `sent`, and holds that text itself.
    """
    texts, sent_ids = {}, set(map(id, sent))
    for message in (transcript.messages[index] for index in transcript.places(_has_lasting_text) if index < end):
        for receipt in () if isinstance(message, AssistantMessage) else message.receipts:
            if isinstance(name := receipt.get("lasting"), str) and isinstance(text := receipt.get("text"), str):
                is_sent = id(message) in sent_ids and (type(message) is not ToolMessage or text in message.result.text)
                texts[name] = "" if is_sent else text
    return texts


def _has_lasting_text(message: Message) -> bool:
    return not isinstance(message, AssistantMessage) and any("lasting" in each for each in message.receipts)


def _with_users_words(transcript: Transcript, end: int, asked: Sequence[int]) -> Iterator[Message]:
    """Yields the messages before `end` that hold words of the user's, and before each answer the call that asked."""
    messages = transcript.messages
    for index in transcript.places(recap.has_users_words):
        if index < end and index not in asked:
            if isinstance(messages[index], ToolMessage):
                earlier = (messages[each] for each in reversed(range(index)))
                yield from itertools.islice((each for each in earlier if isinstance(each, AssistantMessage)), 1)
            yield messages[index]


def _compactions(messages: Sequence[Message], end: int, start: int = 0) -> Iterator[tuple[int, CompactionPlan]]:
    """Yields the index and the plan of each compaction in `messages[start:end]`, newest first."""
    for index in reversed(range(start, end)):
        if isinstance(message := messages[index], UserMessage) and message.kind == "compaction" and message.extra:
            counts = message.extra
            files = UserMessage(message.parts[1:], "notice", receipts=message.receipts) if message.parts[1:] else None
            later = counts.get("is_answered", False), counts.get("words", 0), files
            yield index, CompactionPlan(counts["kept"], counts["whole"], counts["clip"], message.text, *later)


def _earlier_cuts(messages: Sequence[Message], start: int, first_whole: int, end: int) -> list[int]:
    """Returns the indexes between `start` and `first_whole` at which the recaps of earlier compactions ended."""
    cuts = {boundary(messages, index - plan.whole, end) for index, plan in _compactions(messages, end, start)}
    return sorted(cut for cut in cuts if start < cut < first_whole)


def _summarised(transcript: Transcript, start: int, asked: Sequence[int], plan: CompactionPlan) -> list[Message]:
    """Returns what stands for the messages before `start`. Those at the indexes `asked` are the request being worked
    on.
    """
    notes, request = [], [transcript.messages[index] for index in asked if index < start]
    earlier = recap.users_words(_with_users_words(transcript, start if plan.words else 0, asked))
    if words := recap.shortened("\n---\n".join(earlier), plan.words):
        notes.append(f"[What the user wrote earlier, oldest first. You have answered all of it:]\n{words}")
    if plan.words:
        notes.append(f'[read_tool_result(id="{recap.WHOLE_CONVERSATION}") lists all that was said and called.]')
    if plan.summary:
        notes.append(f"[Earlier in this conversation, in short:]\n{plan.summary}")
    if request and plan.is_answered:
        words = "\n".join(recap.users_words(request))[: max(plan.words, _ANSWERED_CHARS)]
        notes, request = [*notes, f"[The user's last request, which you have already answered:]\n{words}"], []
    summary = UserMessage((Text("\n".join(notes)),), "notice", extra={"recap": "last"})
    return [summary, *request] if notes else request


def _last_failure(messages: Sequence[Message], first_whole: int, end: int) -> list[str]:
    """Returns the end of the output of the failure that is still open, unless that output is sent anyway."""
    failure = recap.open_failure(messages, max(first_whole - _FAILURE_AGE, 0), end)
    if failure is None or failure.index >= first_whole:
        return []
    return [f"[Your last call that failed was {failure.call}. Its output ended:]\n{failure.output}"]


def _clipped(message: Message, limit: int | None) -> Message:
    if limit is None or not isinstance(message, ToolMessage):
        return message
    result = message.result
    if len(result.text) <= max(limit, _NOT_WORTH_CUTTING) and not result.images:
        return message
    start = result.text[:limit]
    start = start[: start.rfind("\n") + 1] or start
    place = f'id="{message.call_id}", offset={start.count(chr(10)) + 1}'
    note = f"[Cut to fit the context. Ask for less at a time, or read on with read_tool_result({place}).]"
    return tokens.cut_from(message, replace(message, result=ToolResult(start + note, result.is_error)))
