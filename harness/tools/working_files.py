"""This module shows the model the files that it is working on, after a trim has dropped its reads and edits of them.

The current text, shown once, is shorter than the reads and edits that led to it, and the model need not work out what
they add up to. The places to show are found by their content, so it does not matter that lines have moved, or whether
the model saw them through a file tool or through a command such as `sed -n`.
"""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from harness import recap
from harness.kernel import AssistantMessage, Message, Receipt, Run, Text, ToolError, ToolMessage, UserMessage
from harness.kernel.frozen import frozen
from harness.tools import pages
from harness.workspace import Workspace, guard
from harness.workspace.files import paths
from harness.workspace.files.documents import Document
from harness.workspace.guard.reads import Reads
from harness.workspace.text.strings import shown, with_lf

_HEADING = "[Older calls have left your context. These are the files that you are working on, as they are now.]"
_OLDEST = 300  # turns
_FRESH = 12  # turns
_MAX_FILES = 60
_MAX_FILE_CHARS = 2_000_000
_AROUND_A_CHANGE = 20  # lines
_AROUND_A_READ = 2
_WIDEST_GAP = 25
_LEAST_FROM_A_COMMAND = 5
_SMALL_FILE_BYTES = 4000
_MARGIN = re.compile(r"^(?:\d+\||\s*\d+[\t:-]|[+-](?![+-]))", re.MULTILINE)
"""This matches what `read_file`, `cat -n`, `grep -n` and a diff put before a line."""
_LIKE_A_PATH = re.compile(r"[\w@./-]*\w\.\w{1,10}\b|\b[A-Z]\w+file\b")


@frozen
class _Use:
    """A use is one message in which the model saw or wrote some lines of a file."""

    path: str
    message: Message
    text: str
    age: int
    """This is the number of turns since the use."""
    is_fresh: bool
    receipt: Receipt | None
    """This is None for the output of a command that names the file."""

    @property
    def is_change(self) -> bool:
        return "over" in (self.receipt or ())


@dataclass(slots=True)
class _File:
    document: Document
    lines: list[str]
    places: dict[str, int]
    """This maps each line that occurs only once, without its indent, to its index."""
    chosen: set[int] = field(default_factory=set)
    in_view: set[int] = field(default_factory=set)

    def size(self, indexes: Iterable[int]) -> int:
        return sum(len(self.lines[index]) + 2 for index in indexes)


async def working_files(
    workspace: Workspace, run: Run, sent: Sequence[Message], usual: int, most: int
) -> UserMessage | None:
    """Returns a notice with the lines that `run` has used most recently and that `sent` lacks, or None if there are
    none. The lines take up to `usual` bytes, or up to `most` for those that the model has only just used.
    """
    uses = list(_uses(run.transcript.messages, workspace))
    named, reads = list(dict.fromkeys(use.path for use in uses))[:_MAX_FILES], workspace.reads_of(run).files
    documents = list[Document]()
    for path in filter(lambda path: not workspace.conceals(path), named):
        with suppress(ToolError):
            document = await workspace.files.find(path, reads[path].encoding if path in reads else "utf-8")
            documents += [document] if document and len(document.text) <= _MAX_FILE_CHARS else []
    return await asyncio.to_thread(lambda: _notice(_chosen(documents, uses, sent, usual, most), workspace))


def _uses(messages: Sequence[Message], workspace: Workspace) -> Iterator[_Use]:
    """Yields the uses of files in `messages`, newest first.

    A use is fresh if it is recent, or if its run has only been reading so far, and may yet need all that it has read.
    A change is fresh as well while the output of a failure names its file.
    """
    failure = recap.open_failure(messages, max(len(messages) - _OLDEST, 0), len(messages))
    suspects = _named_files(failure.output, workspace) if failure else []
    age, is_gathering, outputs = 0, True, dict[str, ToolMessage]()
    for message in reversed(messages):
        if isinstance(message, AssistantMessage):
            for call in message.calls:
                if (output := outputs.pop(call.id, None)) and isinstance(command := call.arguments.get("command"), str):
                    for path in _named_files(command, workspace):
                        yield _Use(path, output, output.result.text, age, is_gathering or age < _FRESH, None)
            if (age := age + 1) > _OLDEST:
                return
        elif isinstance(message, ToolMessage) or recap.is_from_user(message):
            receipts = [each for each in message.receipts if isinstance(each.get("file"), str)]
            is_gathering &= not any("over" in each for each in receipts)
            for receipt in receipts:
                is_fresh = is_gathering or age < _FRESH or ("over" in receipt and receipt["file"] in suspects)
                yield _Use(receipt["file"], message, _text(message), age, is_fresh, receipt)
            if isinstance(message, UserMessage):
                is_gathering &= message.kind != "prompt"
            elif not receipts and message.result.text.count("\n") >= _LEAST_FROM_A_COMMAND:
                outputs[message.call_id] = message


def _named_files(text: str, workspace: Workspace) -> list[str]:
    words = dict.fromkeys(_LIKE_A_PATH.findall(text[:2000]))
    named = (os.path.realpath(os.path.join(workspace.root, word)) for word in words)
    return [path for path in named if paths.is_within(workspace.root, path) and os.path.isfile(path)]


def _text(message: ToolMessage | UserMessage) -> str:
    if isinstance(message, UserMessage):
        return "\n".join(part.text for part in message.parts if isinstance(part, Text))
    return str((message.result.display or {}).get("diff") or message.result.text)


def _chosen(
    documents: Sequence[Document], uses: Sequence[_Use], sent: Sequence[Message], usual: int, most: int
) -> list[_File]:
    """Returns the files, each with the lines to show. Those that the model is likeliest to need get the room first."""
    files, sent_ids = {each.path: _file(each) for each in documents}, set(map(id, sent))
    wanted = [(use, _lines_of(use, files[use.path])) for use in uses if use.path in files]
    for use, _ in wanted:
        if id(use.message) in sent_ids and not use.is_change and "repeats" not in (use.receipt or ()):
            files[use.path].in_view |= _found(use, files[use.path], 0)
    last_used = {use.path: use.age for use, indexes in reversed(wanted) if indexes}
    changed = {use.path for use, _ in wanted if use.is_change}

    def staleness(use: _Use) -> float:
        return (use.age + last_used[use.path]) * (1 if use.is_change else 1.5 if use.path in changed else 3)

    used = 0
    for use, indexes in sorted(
        (each for each in wanted if each[1]), key=lambda each: (not each[0].is_fresh, staleness(each[0]))
    ):
        file = files[use.path]
        new = indexes - file.chosen - file.in_view
        if used + (size := file.size(new)) <= (most if use.is_fresh else usual):
            file.chosen |= new
            used += size
    return [file for file in reversed(files.values()) if file.chosen]


def _file(document: Document) -> _File:
    cells = pages.cells_of(document)
    lines = shown(cells[0] if cells else with_lf(document.text)).removesuffix("\n").split("\n")
    counts = Counter(map(str.strip, lines))
    return _File(
        document, lines, {line: n for n, line in enumerate(map(str.strip, lines)) if line and counts[line] == 1}
    )


def _lines_of(use: _Use, file: _File) -> set[int]:
    """Returns the indexes of the lines that are worth showing for `use`: all of a small file, or else the lines that
    were used, with their surroundings.
    """
    found = _found(use, file, _AROUND_A_CHANGE if use.is_change else _AROUND_A_READ)
    is_small = len(file.document.text) <= _SMALL_FILE_BYTES and (found or use.receipt)
    return set(range(len(file.lines))) if is_small or len(found) > 0.85 * len(file.lines) else found


def _found(use: _Use, file: _File, around: int) -> set[int]:
    """Returns the indexes at which the lines of `use` now are, with the short gaps between them and `around` more."""
    if use.receipt and "repeats" in use.receipt:
        marks = [index for first, last in use.receipt["repeats"] for index in range(first - 1, last)]
    else:
        texts = {line.strip() for text in (use.text, _MARGIN.sub("", use.text)) for line in text.split("\n")}
        marks = sorted(file.places[line] for line in texts & file.places.keys())
    if use.receipt is None and len(marks) < _LEAST_FROM_A_COMMAND:
        return set()
    spans = [(mark, mark) for mark in marks] + [(a, b) for a, b in pairwise(marks) if 1 < b - a <= _WIDEST_GAP]
    edges = [(max(low - around, 0), min(high + around + 1, len(file.lines))) for low, high in spans]
    return {index for low, high in edges for index in range(low, high)}


def _notice(files: Sequence[_File], workspace: Workspace) -> UserMessage | None:
    texts, receipts = [_HEADING], list[Receipt]()
    for file in files:
        for _, adjacent in groupby(enumerate(sorted(file.chosen)), lambda each: each[1] - each[0]):
            indexes = [index for _, index in adjacent]
            first, size = indexes[0] + 1, 4 * file.size(indexes) + 10 * len(indexes)
            page = pages.read_page(file.document, Reads(), first, len(indexes), size)
            texts.append(f"[{workspace.files.label(file.document.path)}:]\n{workspace.secrets.mask(page.text)}")
            receipts += page.receipts if texts[-1].endswith(page.text) else map(guard.in_part, page.receipts)
    return UserMessage((Text("\n".join(texts)),), "notice", receipts=tuple(receipts)) if files else None
