"""This module reads and checks the file that lists a batch's tasks."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from harness.kernel.frozen import frozen
from harness.tools.commands import MAX_COMMAND_BYTES
from harness.workspace.text.strings import BOM
from orca_daemon.common.errors import UsageError
from orca_daemon.config.reading import fence_note
from orca_daemon.protocol.orca import MAX_PROMPT_CHARS

MAX_BYTES = 100_000_000
MAX_TASKS = 100_000

_MAX_SHOWN = 20
_ID = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,98}[A-Za-z0-9_-])?")
_BETWEEN = re.compile(r"(?:[\s,]|(?:#|//).*)*+")
_ARRAY = re.compile(r"(?:\s|(?:#|//).*)*+\[(?=(?:\s|//.*)*+[{\]])")
_LAST_COMMA = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|,(?=\s*\})|(?<=\}),(?=[ \t\r]*$)', re.MULTILINE)
"""This matches a comma that ends an object or follows one at the end of a line, and strings, so as to pass them by."""
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


@frozen
class Task:
    id: str
    prompt: str
    check: str = ""

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.prompt, self.check]).encode()).hexdigest()[:16]


def read_tasks(path: Path) -> list[Task]:
    """Returns the tasks of a JSONL file or a JSON array, in order. Raises `UsageError`, naming up to 20 bad lines."""
    try:
        with path.open("rb") as file:
            if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise UsageError(f"{path} is larger than {MAX_BYTES:,} bytes.")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: it is not UTF-8. Save it as UTF-8.") from None
    if note := fence_note(text):
        raise UsageError(f"{path}: {note}")
    text = _LAST_COMMA.sub(lambda part: " " if part[0] == "," else part[0], text)
    found: dict[str, tuple[int, Task]] = {}
    problems: list[str] = []
    for number, row in _elements(text, path) if _ARRAY.match(text) else _lines(text):
        try:
            task = _task(row)
            if (first := found.setdefault(task.id.lower(), (number, task)))[1] is not task:
                raise ValueError(f"line {first[0]} has the id {task.id} too (letter case does not count)")
        except ValueError as error:
            problems.append(f"{path}, line {number}: {error}.")
        if len(found) > MAX_TASKS:
            raise UsageError(f"{path} has more than {MAX_TASKS:,} tasks.")
        if len(problems) == _MAX_SHOWN:
            break
    if problems or not found:
        raise UsageError("\n".join(problems) or f"{path} has no tasks.")
    return [task for _, task in found.values()]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, row in enumerate(text.split("\n"), 1):
        row = row.strip().removeprefix(BOM)  # each of several joined files may have a byte order mark
        if row and not row.startswith(("#", "//")):
            yield number, row


def _elements(text: str, path: Path) -> Iterator[tuple[int, str]]:
    """Yields the starting line number and the text of each element of the JSON array in `text`."""
    decoder, at, counted, number = json.JSONDecoder(), _after(_ARRAY, text, 0), 0, 1
    while not text.startswith("]", at := _after(_BETWEEN, text, at)):
        number, counted = number + text.count("\n", counted, at), at
        try:
            _, end = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise UsageError(f"{path}, line {error.lineno}: {error.msg}, at column {error.colno}.") from None
        except RecursionError:
            raise UsageError(f"{path}, line {number}: it is nested too deeply.") from None
        yield number, text[at:end]
        at = end
    if _after(_BETWEEN, text, at + 1) < len(text):
        raise UsageError(f"{path}: something follows the array of tasks.")


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := pattern.match(text, at)) else at


def _task(row: str) -> Task:
    try:
        pairs = json.loads(row, object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not one JSON object on one line: {error.msg}, at column {error.colno}") from None
    except RecursionError:
        pairs = None
    if not isinstance(pairs, tuple):
        raise ValueError('a task is an object such as {"id": "a", "prompt": "..."}')
    fields = {key.lower(): value for key, value in pairs}
    if unknown := fields.keys() - {"id", "prompt", "check"}:
        raise ValueError(f"a task has id, prompt and check, and no {min(unknown)!r:.60}")
    if len(fields) < len(pairs):
        raise ValueError("it has one key twice")
    name, prompt, check = fields.get("id"), fields.get("prompt"), fields.get("check")
    name = str(name) if type(name) is int else name
    if not isinstance(name, str) or not _ID.fullmatch(name) or _DEVICE.fullmatch(name):
        raise ValueError(
            f"the id {name!r:.60} is no safe name for a file. Use up to 100 letters, digits and -_. with a letter or "
            "a digit first"
        )
    if not isinstance(prompt, str) or not prompt.strip() or len(prompt) > MAX_PROMPT_CHARS:
        raise ValueError(f"the prompt must be text of 1 to {MAX_PROMPT_CHARS:,} characters")
    if check is not None and (not isinstance(check, str) or "\0" in check or len(check.encode()) > MAX_COMMAND_BYTES):
        raise ValueError(f"the check must be a command of up to {MAX_COMMAND_BYTES:,} bytes")
    return Task(name, prompt, (check or "").strip())
