"""This module shows a Jupyter notebook as the text of its cells, and puts a change of that text back into its JSON.

It does no I/O.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from harness.kernel import ToolError
from harness.workspace.text.strings import BOM, Splice, digest, lines_of, spliced, with_lf

HOW_TO_EDIT = "[Edit the cells as this text. A line such as <<code>> or <<markdown>> starts a new cell.]"

_KINDS = "code", "markdown", "raw"
_HEADER = re.compile(r"^<<(code|markdown|raw|output)(?: (\d+))?>>$\n?", re.MULTILINE)
_SPACE = re.compile(r"[\s,:]*")
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_MAX_OUTPUT_LINES = 12
_MAX_OUTPUT_LINE_CHARS = 200


class _Member(NamedTuple):
    key: str
    start: int
    end: int


def as_text(raw: str, *, with_outputs: bool = True) -> str | None:
    """Returns the text of a notebook's cells, each under a heading such as `<<code 1>>`.

    Returns None if `raw` is not a notebook, or if a cell has a line that would be taken for a heading.
    """
    if (cells := _cells(raw)) is None or any(_HEADER.search(_joined(each["source"])) for each in cells):
        return None
    parts = []
    for number, cell in enumerate(cells, 1):
        parts.append(f"<<{cell['cell_type']} {number}>>\n{_joined(cell['source'])}\n")
        if with_outputs and (output := _shortened(cell.get("outputs"))):
            parts.append(f"<<output>>\n{output}\n")
    return "".join(parts)


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def has_outputs(raw: str) -> bool:
    return any(cell.get("outputs") or cell.get("attachments") for cell in _cells(raw) or ())


def require_valid(raw: str) -> None:
    if _cells(raw.removeprefix(BOM)) is None:
        raise ToolError(
            "Not written: that would not be a valid notebook, which is JSON with nbformat and a list of cells that "
            "each have cell_type and source. To change one, read it and edit the text of its cells."
        )


def changed(raw: str, change: Callable[[str], str]) -> str:
    """Returns the notebook's JSON after `change`.

    `change` is tried on the text of the cells, then on that text with the outputs, and then on the JSON itself. If
    every try fails, the `ToolError` of the try with the outputs is raised, or that of the JSON if there is no such
    text.
    """
    errors = []
    for with_outputs in False, True:
        try:
            text = (view := as_text(raw, with_outputs=with_outputs)) and change(view)
        except ToolError as error:
            errors.append(error)
        else:
            if view:
                return _with_cells(raw, text or "")
    try:
        new = change(raw)
    except ToolError as error:
        raise [*errors, error][1 if len(errors) > 1 else 0] from None
    if _cells(raw) is not None:
        require_valid(new)
    return new


def _cells(raw: str) -> list[dict[str, Any]] | None:
    with suppress(ValueError, RecursionError, KeyError, TypeError):
        book = json.loads(raw)
        if isinstance(book["nbformat"], int) and isinstance(cells := book["cells"], list):
            return cells if all(each["cell_type"] in _KINDS and _is_text(each["source"]) for each in cells) else None
    return None


def _is_text(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(each, str) for each in value))


def _joined(value: Any) -> str:
    return with_lf("".join(value)) if _is_text(value) else ""


def _shortened(outputs: Any) -> str:
    parts: list[str] = []
    for each in (one for one in outputs if isinstance(one, dict)) if isinstance(outputs, list) else ():
        data = each["data"] if isinstance(each.get("data"), dict) else {}
        pictures = [f"[{kind}]" for kind in data if kind.startswith("image/")]
        error = f"{each.get('ename')}: {each.get('evalue')}" if each.get("output_type") == "error" else ""
        parts += filter(None, [_joined(each.get("text") or data.get("text/plain")).rstrip(), *pictures, error])
    lines = [line[:_MAX_OUTPUT_LINE_CHARS] for line in _ESCAPE.sub("", "\n".join(parts)).splitlines()]
    if len(lines) > _MAX_OUTPUT_LINES:
        lines[_MAX_OUTPUT_LINES - 4 : -3] = [f"[{len(lines) - _MAX_OUTPUT_LINES + 1:,} more lines]"]
    return _HEADER.sub("", "\n".join(lines))


def _with_cells(raw: str, text: str) -> str:
    """Returns the notebook `raw` with the cells that `text` describes.

    Only the sources that have changed are written anew, so outputs and metadata keep their bytes.
    """
    before, *parts = _HEADER.split(text)
    if before.strip():
        raise ToolError("Not edited: a notebook's text must start with a line such as <<code>>.")
    whole = _member(raw, len(raw) - len(raw.lstrip()), "cells")
    places, old = list(_members(raw, whole.start)), _cells(raw) or []
    lead = raw[whole.start + 1 : places[0].start]
    cells, used = list[str](), set[int]()
    for kind, number, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        index, source = int(number or 0) - 1, body.removesuffix("\n")
        if kind == "output":
            continue
        if index in used or not 0 <= index < len(old) or old[index]["cell_type"] != kind:
            cells.append(_dumped(_new_cell(raw, kind, source, len(cells)), lead, len(lead.strip("\r\n")) // 2))
        else:
            used.add(index)
            cell = raw[places[index].start : places[index].end]
            cells.append(cell if _joined(old[index]["source"]) == source else _with_source(cell, source, lead))
    separator = raw[places[0].end : places[1].start] if len(places) > 1 else f",{lead or ' '}"
    if (new := spliced(raw, [Splice(places[0].start, places[-1].end, separator.join(cells))])) == raw:
        raise ToolError("Not edited: outputs cannot be edited, and no cell would change.")
    return new


def _with_source(cell: str, source: str, lead: str) -> str:
    place = _member(cell, 0, "source")
    step = lead.strip("\r\n")[: len(lead.strip("\r\n")) // 2]
    value = source if cell[place.start] == '"' else lines_of(source)
    return spliced(cell, [Splice(place.start, place.end, _dumped(value, lead + step, len(step)))])


def _new_cell(raw: str, kind: str, source: str, position: int) -> dict[str, object]:
    cell: dict[str, object] = {"cell_type": kind, "metadata": {}, "source": lines_of(source)}
    if kind == "code":
        cell |= {"execution_count": None, "outputs": []}
    if isinstance(minor := json.loads(raw).get("nbformat_minor"), int) and minor >= 5:
        cell["id"] = digest(f"{position}{source}{raw}")[:8]
    return dict(sorted(cell.items()))


def _dumped(value: object, lead: str, step: int) -> str:
    """Returns `value` as JSON. `lead` is the line ending and the indent of the line in which the value starts."""
    if "\n" not in lead:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=lead[-1:] * step).replace("\n", lead)


def _member(raw: str, start: int, key: str) -> _Member:
    """Returns the place of the value of `key` in the JSON object at `start`.

    If a bad merge has doubled the key, the last value counts, as it does for every JSON reader.
    """
    return [each for each in _members(raw, start) if each.key == key][-1]


def _members(raw: str, start: int) -> Iterator[_Member]:
    """Yields the place of each value in the JSON object or array at `start`, which must be valid."""
    decoder, position = json.JSONDecoder(), start + 1

    def value_at(at: int) -> tuple[Any, int, int]:
        value, end = decoder.raw_decode(raw, first := _after_space(raw, at))
        return value, first, end

    while raw[_after_space(raw, position)] not in "]}":
        key, _, position = value_at(position) if raw[start] == "{" else ("", 0, position)
        _, first, position = value_at(position)
        yield _Member(key, first, position)


def _after_space(raw: str, position: int) -> int:
    found = _SPACE.match(raw, position)
    return found.end() if found else position
