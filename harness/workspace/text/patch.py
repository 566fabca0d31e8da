"""This module parses and applies patches in the format that OpenAI's models write. It does no I/O."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.kernel import ToolError
from harness.workspace.text import matching
from harness.workspace.text.strings import with_lf

MAX_FILES = 500

_FILE = re.compile(r"\*\*\* (Add|Delete|Update) File: *(.*\S)\s*")
_MOVE = re.compile(r"\*\*\* Move to: *(.*\S)\s*")
_NUMBERS = re.compile(r"^-\d+(?:,\d+)? \+\d+(?:,\d+)?(?: @@.*)?")
_FORM = (
    "A patch is `*** Begin Patch`; for each file `*** Add File: PATH` with + lines, `*** Delete File: PATH`, or "
    "`*** Update File: PATH` with @@ and lines that start with a space, - or +; and `*** End Patch`."
)
# From the strictest way to compare two lines to the loosest.
_COMPARED: tuple[Callable[[str], str], ...] = str, str.rstrip, str.strip, lambda line: matching.plain(line).strip()


@dataclass(slots=True)
class Chunk:
    after: list[str] = field(default_factory=list)
    """These lines come before the chunk in the file and help to locate it, such as the heads of its class and
    method.
    """
    rows: list[tuple[str, str]] = field(default_factory=list)
    """These are the chunk's lines, each with its sign: a space, - or +."""
    is_at_end: bool = False


@dataclass(slots=True)
class FilePatch:
    action: Literal["Add", "Delete", "Update"]
    path: str
    moved_to: str = ""
    chunks: list[Chunk] = field(default_factory=list)

    @property
    def content(self) -> str:
        """Returns the text of a file that the patch adds."""
        return "".join(f"{line}\n" for chunk in self.chunks for _, line in chunk.rows)

    def applied_to(self, text: str) -> str:
        """Returns `text` with the chunks applied. Unchanged lines keep their bytes.

        Raises `ToolError` if a chunk cannot be placed.
        """
        old = with_lf(text).removesuffix("\n").split("\n") if text else []
        new, position = list[str](), 0
        for chunk in self.chunks:
            start = _place(old, chunk, position, text)
            new += old[position:start]
            position = start
            for sign, line in chunk.rows:
                if sign == "+":
                    new.append(line)
                    continue
                if sign == " ":
                    new.append(old[position])
                position += 1
        lines = new + old[position:]
        ending = "\n" if lines and (text.endswith("\n") or not text) else ""
        return matching.overwritten(text, "\n".join(lines) + ending)


def parse(patch: str) -> list[FilePatch]:
    """Parses a patch into its parts for each file, or raises `ToolError` if it is malformed.

    A patch without its last line may have been cut off, and is refused.
    """
    found = re.search(r"^ *\*\*\* Begin Patch *\n(.*)^\*\*\* End Patch", with_lf(patch), re.DOTALL | re.MULTILINE)
    if not found:
        raise ToolError(f"Nothing changed: the patch lacks its first or its last line. {_FORM}")
    files: list[FilePatch] = []
    for line in found[1].split("\n")[:-1]:
        if header := _FILE.fullmatch(line):
            files.append(FilePatch(header[1], header[2]))  # type: ignore[arg-type]
        elif not (files and _take(files[-1], line)) and line.strip() not in ("", "*** End Patch", "*** Begin Patch"):
            raise ToolError(f"Nothing changed: the patch cannot have the line {line[:200]!r} there. {_FORM}")
    for each in files:
        for chunk in each.chunks:
            while chunk.rows[-1:] == [("", "")]:
                del chunk.rows[-1]
            chunk.rows = [(sign or " ", line) for sign, line in chunk.rows]
        each.chunks = [chunk for chunk in each.chunks if chunk.rows]
        if each.action == "Update" and not (each.chunks or each.moved_to):
            raise ToolError(f"Nothing changed: the patch has no lines for {each.path}. {_FORM}")
    if not 0 < len(files) <= MAX_FILES:
        raise ToolError(f"Nothing changed: a patch names from 1 to {MAX_FILES} files. {_FORM}")
    return files


def _take(file: FilePatch, line: str) -> bool:
    """Adds a line of the patch to `file`, and returns whether the line is allowed there. An empty line has no sign."""
    chunks = file.chunks
    if file.action == "Update" and (move := _MOVE.fullmatch(line)):
        file.moved_to = move[1]
    elif file.action == "Update" and line.startswith("@@"):
        if not chunks or chunks[-1].rows:
            chunks.append(Chunk())
        chunks[-1].after += filter(None, [_NUMBERS.sub("", line[2:].strip()).removesuffix("@@").strip()])
    elif line.strip() == "*** End of File" and chunks:
        chunks[-1].is_at_end = True
    elif file.action != "Delete" and line[:1] in (("+", "") if file.action == "Add" else ("+", "-", " ", "")):
        if not chunks:
            chunks.append(Chunk())
        chunks[-1].rows.append((line[:1], line[1:]))
    else:
        return line.startswith("\\ No newline")
    return True


def _place(lines: Sequence[str], chunk: Chunk, position: int, text: str) -> int:
    for heading in chunk.after:
        if found := _find(lines, [heading], position) or [
            index for index in range(position, len(lines)) if lines[index].lstrip().startswith(heading)
        ]:
            position = found[0]
    if not (wanted := [line for sign, line in chunk.rows if sign != "+"]):
        is_named = chunk.after and position < len(lines) and chunk.after[-1].strip() in lines[position]
        if chunk.after and not is_named and not chunk.is_at_end:
            raise ToolError(f"There is no line {chunk.after[-1][:200]!r}.")
        return position + 1 if is_named and not chunk.is_at_end else len(lines)
    if not (found := _find(lines, wanted, position)):
        if _find(lines, wanted, 0):
            raise ToolError(f"The chunk with {wanted[0][:200]!r} is out of order, or overlaps the one before it.")
        raise ToolError(matching.not_found(with_lf(text), "\n".join(wanted)).replace("old_text", "A chunk", 1))
    if len(found) > 1 and not (chunk.is_at_end or position or chunk.after):
        numbers = ", ".join(str(each + 1) for each in found[:10])
        raise ToolError(f"A chunk matches at lines {numbers}. Add lines around it, or an @@ line that comes before it.")
    return found[-1 if chunk.is_at_end else 0]


def _find(lines: Sequence[str], wanted: Sequence[str], start: int) -> list[int]:
    for compared in _COMPARED:
        text, needle = ("".join(f"\n{compared(line)}" for line in each) + "\n" for each in (lines[start:], wanted))
        found, index, position = list[int](), start, 0
        while (at := text.find(needle, position + 1 if found else position)) >= 0:
            found.append(index := index + text.count("\n", position, at))
            position = at
        if found:
            return found
    return []
