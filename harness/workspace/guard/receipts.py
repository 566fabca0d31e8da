"""This module is the read-before-write guard.

It issues receipts, and works out from them what the model has seen. It does no I/O.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from harness.kernel import AssistantMessage, Receipt, ToolContext, ToolError
from harness.workspace.guard import shown_text
from harness.workspace.text.strings import is_encoding, shown, with_lf

_MAX_QUOTED_CHARS = 1000


class UnseenContentError(ToolError):
    """An overwrite was refused, because the model has not seen all that it would replace."""


def shown_lines(path: str, encoding: str, digest: str, spans: Sequence[Sequence[int]], total: int) -> Receipt:
    """Returns a receipt saying that the lines in `spans` were shown whole. A span is `[first, last]`, counted from
    1.
    """
    return {"file": path, "encoding": encoding, "digest": digest, "lines": spans, "total": total}


def wrote(path: str, encoding: str, digest: str, over: str | None = None) -> Receipt:
    """Returns a receipt saying that the model wrote all of the content that has `digest`.

    With `over`, the receipt says instead that the model made that content by editing the content whose digest is
    `over`.
    """
    return {"file": path, "encoding": encoding, "digest": digest, "over": over}


def edited_unread(receipt: Receipt, old: str, new: str) -> Receipt:
    """Returns `receipt`, marked as an edit of a file that the model has not read.

    The model saw the edited text in some other result. The file stays unread, except for the lines that were written.
    """
    return {**receipt, "wroteLines": shown_text.marks_of_new_lines(old, new)}


def in_part(receipt: Receipt) -> Receipt:
    """Returns `receipt` without its lines, for a result from which something was withheld.

    The file counts as read, but no line counts as seen.
    """
    return {**receipt, "lines": []} if "lines" in receipt else receipt


def repeated(receipt: Receipt) -> Receipt:
    """Returns the receipt of a read that only pointed to the lines of `receipt` in an earlier message."""
    return {**in_part(receipt), "repeats": receipt["lines"]}


def is_in_view(receipt: Receipt, context: ToolContext) -> bool:
    """Returns whether the request already shows the lines of `receipt`, from a file with the same content.

    It returns false if the model has just been told so and asks again, since it evidently cannot find them.
    """
    earlier = _about(receipt["file"], list(context.receipts()))
    if len(receipt["lines"]) != 1 or not earlier or earlier[-1].get("repeats") == receipt["lines"]:
        return False
    same = (each for each in earlier if (each["digest"], each["encoding"]) == (receipt["digest"], receipt["encoding"]))
    return _covers((span for each in same for span in each.get("lines", ())), *receipt["lines"][0])


def moved(path: str, source: str) -> Receipt:
    return {"file": path, "from": source}


def last_seen(newest_first: Iterable[Receipt], limit: int) -> dict[str, tuple[str, str]]:
    """Returns the digest and encoding of each of the `limit` files that the model saw most recently, by path."""
    seen: dict[str, tuple[str, str]] = {}
    moved_away = set()
    for receipt in newest_first:
        file = receipt.get("file")
        if "from" in receipt:
            moved_away.add(str(receipt["from"]))
        elif isinstance(file, str) and file not in seen and file not in moved_away and _is_intact(receipt):
            seen[file] = receipt["digest"], receipt["encoding"]
            if len(seen) == limit:
                break
    return seen


class FileGuard:
    """This class works out what the model knew of one file when it made a call.

    A read in the same batch does not count, since the model has not had its result. The model's own writes in that
    batch do count.
    """

    def __init__(self, path: str, label: str, context: ToolContext) -> None:
        self._label = label
        self._path = path
        self._context = context
        self._own_writes = [receipt for receipt in context.batch_receipts() if "lines" not in receipt]
        self._receipts = _about(path, [*context.receipts(), *self._own_writes])
        self.encoding: str = known[-1]["encoding"] if (known := self._receipts or self._ever()) else "utf-8"

    @property
    def has_read(self) -> bool:
        """Returns whether the model has read the file in this conversation, even if a trim has since dropped that."""
        return _has_read(self._receipts) or _has_read(self._ever())

    def require_shown(self, old: str, new: str) -> None:
        """Raises `ToolError` unless each line that the change touches appears somewhere in the model's context.

        This is the check for a file that the model has not read.
        """
        written = {mark for receipt in self._receipts for mark in receipt.get("wroteLines", ())}
        if not (place := shown_text.unseen(self._context.run.request.messages, written, old, new)):
            return
        text = with_lf(old)
        if place[1] - place[0] > _MAX_QUOTED_CHARS:
            raise self.unread()
        lines = enumerate(shown(text[slice(*place)]).split("\n"), text.count("\n", 0, place[0]) + 1)
        raise ToolError(
            f"Not edited: you had not seen these lines of {self._label}. Read around them first, or call again if the "
            "edit is right.\n" + "\n".join(f"{number}|{line}" for number, line in lines)
        )

    def unread(self, problem: str = "") -> ToolError:
        return ToolError(f"{problem} Read {self._label} first, and wait for the result before you edit it.".lstrip())

    def is_current(self, digest: str) -> bool:
        return any(receipt["digest"] == digest for receipt in self._ever())

    def require_whole(self, digest: str) -> None:
        if digest in _known_whole(self._receipts):
            return
        if not self.has_read:
            advice = "exists, and you have not read it. Read it first, and wait for the result."
        elif digest in _known_whole(self._ever()):
            advice = "has been removed from your context to save space. Read it again, or use edit_file."
        elif not self.is_current(digest):
            advice = "has changed since you read it. Read it again, or use edit_file."
        else:
            advice = "has parts that you have not seen. Read all of it, or use edit_file."
        raise UnseenContentError(f"Not written: {self._label} {advice}")

    def _ever(self) -> list[Receipt]:
        """Returns the file's receipts in the whole conversation, also those that the request no longer has."""
        messages = (each for each in self._context.run.transcript.messages if not isinstance(each, AssistantMessage))
        return _about(self._path, [*(receipt for each in messages for receipt in each.receipts), *self._own_writes])


def _has_read(receipts: Iterable[Receipt]) -> bool:
    return any("wroteLines" not in receipt for receipt in receipts)


def _known_whole(receipts: Iterable[Receipt]) -> set[str]:
    """Returns the digests of the contents that `receipts` show the model to have seen, or written, in full."""
    spans: dict[tuple[str, int], list[Sequence[int]]] = defaultdict(list)
    edits: dict[str | None, list[str]] = defaultdict(list)
    for receipt in receipts:
        if "lines" in receipt:
            spans[receipt["digest"], receipt["total"]] += receipt["lines"]
        else:
            edits[receipt["over"]].append(receipt["digest"])
    known = edits.pop(None, []) + [digest for (digest, total), parts in spans.items() if _covers(parts, 1, total)]
    for digest in known:  # grows as it goes: an edit of known content gives known content
        known += edits.pop(digest, [])
    return set(known)


def _about(path: str, receipts: Sequence[Receipt]) -> list[Receipt]:
    found = []
    for receipt in reversed(receipts):
        if receipt.get("file") == path:
            if "from" in receipt:
                path = receipt["from"]
            elif _is_intact(receipt):
                found.append(receipt)
        elif receipt.get("from") == path:
            break  # what came before is about the file that was moved away
    return found[::-1]


def _is_intact(receipt: Receipt) -> bool:
    """Returns whether `receipt` is a well-formed receipt of a read or a write.

    A receipt that was damaged in storage proves nothing.
    """
    match receipt:
        case {"lines": [*spans], "total": int()}:
            has_extent = all(map(_is_span, spans))
        case {"over": str() | None}:
            has_extent = "lines" not in receipt
        case _:
            return False
    match {"wroteLines": (), **receipt}:
        case {"file": str(), "digest": str(), "encoding": str(encoding), "wroteLines": [*marks]}:
            return has_extent and is_encoding(encoding) and all(isinstance(mark, str) for mark in marks)
    return False


def _is_span(span: object) -> bool:
    match span:
        case [int(), int()]:
            return True
    return False


def _covers(spans: Iterable[Sequence[int]], first: int, last: int) -> bool:
    reached = first - 1
    for low, high in sorted(map(tuple, spans)):
        if low > reached + 1:
            break
        reached = max(reached, high)
    return reached >= last
