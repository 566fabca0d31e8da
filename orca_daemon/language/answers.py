"""This module reads the answers of language servers, in each form that LSP allows.

It does no I/O. A malformed answer raises `ToolError`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from harness.kernel import ToolError
from harness.workspace.text.strings import Splice
from orca_daemon.wire import uris

_KINDS = """
    file module namespace package class method property field constructor enum interface function variable constant
    string number boolean array object key null member struct event operator type
""".split()  # noqa: SIM905
_WITH_LOCALS = "method", "constructor", "function", "variable", "constant", "property"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class Location(NamedTuple):
    path: str
    line: int
    """The line number counts from 1."""


class Symbol(NamedTuple):
    name: str
    kind: str
    line: int
    last_line: int
    parents: tuple[str, ...]


class Edit(NamedTuple):
    start: tuple[int, int]
    end: tuple[int, int]
    text: str


def places(result: Any) -> list[Location]:
    with _checked():
        found = [
            (uris.to_path(each.get("targetUri") or each["uri"]), each.get("targetSelectionRange") or each["range"])
            for each in ([result] if isinstance(result, dict) and result else result or ())
        ]
        return sorted({Location(path, span["start"]["line"] + 1) for path, span in found if path})


def outline(result: Any) -> list[Symbol]:
    """Returns the symbols of a `documentSymbol` answer in file order, without those that are local to a function."""

    def walk(symbols: Any, parents: tuple[str, ...]) -> Iterator[Symbol]:
        for each in symbols or ():
            whole = each.get("range") or each["location"]["range"]
            kind = _KINDS[each["kind"] - 1] if 0 < each["kind"] <= len(_KINDS) else "symbol"
            above = parents or tuple(filter(None, [each.get("containerName")]))
            line = (each.get("selectionRange") or whole)["start"]["line"] + 1
            yield Symbol(str(each["name"]), kind, line, whole["end"]["line"] + 1, above)
            yield from walk(() if kind in _WITH_LOCALS else each.get("children"), (*above, each["name"]))

    with _checked():
        return sorted(walk(result, ()), key=lambda each: each.line)


def hover_text(result: Any) -> str:
    """Returns the first code block of a `hover` answer, which by custom is the type, or else its first paragraph."""
    with _checked():
        contents = result["contents"] if result else ""
        pieces = [each if isinstance(each, str) else each["value"] for each in _listed(contents)]
        text = "\n\n".join(pieces).strip()
        code = re.search(r"```[\w+-]*\n(.*?)```", text, re.DOTALL)
        return " ".join((code[1] if code else text.partition("\n\n")[0]).split())


def edits(result: Any) -> dict[str, list[Edit]]:
    """Returns the text edits of a `rename` answer, by path. Raises `ToolError` if it would rename a file too."""
    found: dict[str, list[Edit]] = {}
    with _checked():
        if any("kind" in each for each in (result or {}).get("documentChanges") or ()):
            raise ToolError("That would rename a file too. Use move_file, and mend the imports.")
        changes = [(each["textDocument"]["uri"], each["edits"]) for each in (result or {}).get("documentChanges") or ()]
        for uri, listed in changes or ((result or {}).get("changes") or {}).items():
            if listed and (path := uris.to_path(uri)):
                ends = [
                    [(each["range"][end]["line"], each["range"][end]["character"]) for end in ("start", "end")]
                    for each in listed
                ]
                found.setdefault(path, []).extend(
                    Edit(span[0], span[1], str(each["newText"])) for span, each in zip(ends, listed, strict=True)
                )
    return found


def splices(text: str, listed: list[Edit], encoding: str) -> list[Splice]:
    lines, starts = _LINE.findall(text), [0]
    for line in lines:
        starts.append(starts[-1] + len(line))
    codec, size = {"utf-8": ("utf-8", 1), "utf-32": ("utf-32-le", 4)}.get(encoding, ("utf-16-le", 2))

    def offset(number: int, column: int) -> int:
        if not 0 <= number < len(lines):
            return len(text)
        units = lines[number].rstrip("\r\n").encode(codec, "replace")[: max(column, 0) * size]
        return starts[number] + len(units.decode(codec, "ignore"))

    with _checked():
        if any(offset(*each.start) > offset(*each.end) for each in listed):
            raise ValueError("a range ends before it starts")
        return sorted({Splice(offset(*each.start), offset(*each.end), each.text) for each in listed})


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@contextmanager
def _checked() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise ToolError("The language server's answer cannot be read. Use grep instead.") from None
