"""This module builds the message for a prompt, with its attachments and the user's position in the editor."""

import asyncio
import base64
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from harness import images
from harness.kernel import Image, Json, Receipt, RunError, Text, ToolError, UserMessage
from harness.kernel.frozen import frozen
from harness.tools.pages import read_page
from harness.tools.read_file import IMAGE_ENDINGS
from harness.workspace import Workspace
from harness.workspace.files import disk, paths
from harness.workspace.files.files import Files
from harness.workspace.guard.reads import Reads
from harness.workspace.processes.tasks import threaded_if_large
from harness.workspace.text.secrets import Secrets
from harness.workspace.text.strings import has_undecoded, lines_of, shown
from orca_daemon.common.notices import masked
from orca_daemon.policy.in_place import EDITABLE, SELECTED
from orca_daemon.session.prompts import selections
from orca_daemon.session.prompts.file_mentions import Mentions, mentions_in
from orca_daemon.wire import uris
from orca_daemon.wire.rope import Rope

MAX_FILE_BYTES = 200_000
MAX_TEXT_BYTES = 1_000_000
MAX_IMAGE_BYTES = 20_000_000


@frozen
class Prompt:
    """A prompt is what the user sent, before any file is read for it. `attachments` and `active` are in their wire
    format, and have already been validated.
    """

    text: str
    attachments: Sequence[Json] = ()
    active: Json | None = None
    mentions: bool = False
    """If this is true, `@path` in the text attaches that file."""
    edit_in_place: bool = False
    quotes: Sequence[tuple[str, str]] = ()
    """These are pairs of a label and a text, for texts that came with the prompt and are in no file."""


@frozen
class Composed:
    message: UserMessage
    reads: Reads
    """These are the files that the message shows. They count as read only once the message reaches the model."""
    mentions: Mentions


async def compose(
    prompt: Prompt, prompt_id: str, workspace: Workspace, known: Reads, original: Files | None = None
) -> Composed:
    """Reads a prompt's attachments and builds its message. `known` gives the encodings of files that were read before.
    Raises `RunError` if something cannot be attached.

    When the session works in a copy, a file of the `original` project is attached under the relative name that it has
    in both, and does not count as read.
    """
    reads = Reads()

    def files_of(uri: str) -> Files:
        is_theirs = original and paths.is_within(original.root, uris.to_path(uri) or "")
        return original if original and is_theirs else workspace.files

    parts: list[Text | Image] = [Text(prompt.text)]
    receipts: list[Receipt] = []
    mentions = mentions_in(prompt.text if prompt.mentions else "", workspace)
    attachments = [*prompt.attachments, *(each for each in mentions.attachments if each not in prompt.attachments)]
    try:
        for index, attachment in enumerate(attachments):
            files = files_of(attachment.get("uri", ""))
            attachments[index], part, proof = await _attach(
                attachment, files, known, Reads() if files is original else reads
            )
            parts.append(part)
            receipts += () if files is original else proof
    except ToolError as error:
        raise RunError(f"Cannot attach: {error.problem}", code="attachment") from None
    parts += (Text(f"[Attached: {label}]\n{text}") for label, text in prompt.quotes)
    if sum(len(part.text.encode("utf-8", "replace")) for part in parts[1:] if isinstance(part, Text)) > MAX_TEXT_BYTES:
        raise RunError(f"The attached text is over {MAX_TEXT_BYTES:,} bytes. Attach less.", code="attachment")
    if prompt.active and (path := uris.to_path(prompt.active["uri"])):
        line = f", at line {prompt.active['position']['line'] + 1}" if prompt.active.get("position") else ""
        parts.append(Text(f"[The user is in {files_of(prompt.active['uri']).label(path)}{line}.]"))
    if prompt.edit_in_place:
        where = "in the selected lines" if any("range" in each for each in prompt.attachments) else "where the user is"
        parts.append(Text(f"[Make this change now, {where}, with edit_file. Answer in one line.]"))
    labels = tuple(
        {name: value for name, value in each.items() if name != "data"}
        for each in without_secrets(attachments, workspace.secrets)
    )
    message = UserMessage(tuple(parts), "prompt", prompt_id, labels, tuple(receipts))
    if prompt.edit_in_place:  # asking for a change to a selection is the permission to make it
        given = attachments[: len(prompt.attachments)]
        files_named = [(uris.to_path(each["uri"]), each.get("range")) for each in given if "uri" in each]
        selected = {path: await _selected(workspace.files, path, span) for path, span in files_named if path and span}
        message = replace(message, extra={EDITABLE: [path for path, _ in files_named], SELECTED: selected})
    return Composed(masked(message, workspace.secrets), reads, mentions)


def without_secrets(attachments: Sequence[Json], secrets: Secrets) -> list[Json]:
    """Returns the attachments with the secrets in their texts masked, so that they can be stored."""
    return [
        {name: secrets.mask(value) if name in ("text", "lines") else value for name, value in each.items()}
        for each in attachments
    ]


class _Attached(NamedTuple):
    attachment: Json
    """This is the attachment as it was sent. A selection has the range that its lines have now."""
    part: Text | Image
    receipts: Sequence[Receipt] = ()


async def _attach(attachment: Json, files: Files, known: Reads, reads: Reads) -> _Attached:
    if "text" in attachment:
        return _Attached(attachment, Text(f"[Attached: {attachment.get('label', 'text')}]\n{attachment['text']}"))
    if "data" in attachment:
        try:
            return _Attached(attachment, await asyncio.to_thread(lambda: _image(_decoded(attachment["data"]))))
        except ValueError:
            raise ToolError("the image's data is not base64.") from None
    if (path := uris.to_path(attachment["uri"])) is None:
        raise ToolError(f"{attachment['uri'][:200]} is not a file or an untitled buffer.")
    label = files.label(path)
    if os.path.isdir(path):
        return _Attached(attachment, Text(f"[The user points at the folder {label}.]"))
    if path.lower().endswith(IMAGE_ENDINGS):
        with files.explained(path):
            disk.size(path, label)
            return _Attached(attachment, await asyncio.to_thread(lambda: _image(disk.read(path))))
    document = await files.read(path, known.files[path].encoding if path in known.files else "utf-8")
    first, count, heading = 1, MAX_FILE_BYTES, f"[Attached: {label}]"
    if attachment.get("range"):
        attachment = {**attachment, "range": await _present_range(attachment, document.text, label)}
        first, count, heading = _selection(document.text, attachment["range"], label)
    page = read_page(document, reads, first, count, MAX_FILE_BYTES)
    return _Attached(attachment, Text(f"{heading}\n{page.text}"), page.receipts)


async def _present_range(attachment: Json, text: str, label: str) -> Json:
    """Returns the range that the `lines` of a selection have in `text`. Raises `ToolError` if they are not there."""
    span: Json = attachment["range"]
    if "lines" not in attachment and span["start"]["line"] > text.count("\n"):
        raise ToolError(f"{label} ends at line {len(lines_of(text))}.")
    if "lines" not in attachment or has_undecoded(text):  # the editor shows other text than we read
        return span
    if found := await threaded_if_large(len(text), partial(selections.followed, text, span, attachment["lines"])):
        return found
    raise ToolError(
        f"the lines that you selected in {label} have changed since. Remove that attachment, and select them again."
    )


async def _selected(files: Files, path: str, selection: Json) -> list[int]:
    """Returns the numbers of the first and the last selected line, or `[0, 0]` if the file cannot be read."""
    with suppress(ToolError):
        first, count, _ = _selection((await files.read(path)).text, selection, "")
        return [first, first + count - 1]
    return [0, 0]


def _selection(text: str, selection: Json, label: str) -> tuple[int, int, str]:
    """Returns the first line, the number of lines and the heading for a selection. Whole lines are sent, since a part
    of a line says little. The heading quotes a short selection that lies within one line.
    """
    rope = Rope.of(text)
    start, end = sorted(rope.offset(selection[side]["line"], selection[side]["character"]) for side in ("start", "end"))
    first = text.count("\n", 0, min(start, max(len(text) - 1, 0))) + 1
    count = text.count("\n", start, max(start, end - 1)) + 1
    if count > 1:
        return first, count, f"[Selected in {label}: lines {first}-{first + count - 1}]"
    words = shown(text[start:end].strip())
    return first, 1, f"[Selected in {label}: {f'`{words}` in ' if 0 < len(words) <= 200 else ''}line {first}]"


def _decoded(data: str) -> bytes:
    return base64.b64decode("".join(data.split()), validate=True)


def _image(data: bytes) -> Image:
    """Returns `data` as an image, or raises `ToolError` if it is too large or in no supported format. The type is taken
    from the content, because providers refuse an image whose declared type is wrong.
    """
    if len(data) > MAX_IMAGE_BYTES:
        raise ToolError(f"the image has {len(data):,} bytes, and the limit is {MAX_IMAGE_BYTES:,}.")
    if (header := images.read_header(data)) is None:
        raise ToolError(f"an image must be PNG, JPEG, GIF or WebP, with at most {images.MAX_PIXELS:,} pixels.")
    return Image(header.mime_type, base64.b64encode(data).decode())
