"""This module turns a file's bytes into the text that tools work on, and text back into bytes. It does no I/O."""

import codecs

from harness.kernel import ToolError
from harness.kernel.frozen import frozen
from harness.workspace.files import disk
from harness.workspace.files.editor import Buffer
from harness.workspace.text.strings import BOM


@frozen
class Document:
    path: str
    text: str
    """This is the text of the file, without a byte-order mark."""
    encoding: str
    data: bytes | None = None
    """These are the bytes on disk. The value is None if the text came from an unsaved buffer."""
    bom: str = ""
    buffer: Buffer | None = None
    """This is the file's open buffer, even if the buffer has no unsaved text."""
    diverged: bool = False
    """This is true if the buffer has unsaved text and the file has also changed on disk."""

    @property
    def unsaved(self) -> bool:
        return self.data is None


def decode(path: str, label: str, data: bytes, encoding: str, buffer: Buffer | None) -> Document:
    """Returns the file that holds `data` as a document. Raises `ToolError`, which names `label`, if it is not text."""
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeError as error:
        raise ToolError(f"{label} is not valid {encoding}: {error}.") from None
    if "\0" in text:
        marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
        if wide := marks.get(data[:2]):
            raise ToolError(f"{label} starts with a UTF-16 mark.", advice=f'Read it with encoding="{wide}".')
        raise ToolError(f"{label} is a binary file of {len(data):,} bytes.")
    bom = BOM if text.startswith(BOM) else ""
    return Document(path, text[len(bom) :], encoding, data, bom, buffer)


def encode(label: str, text: str, encoding: str) -> bytes:
    """Returns the bytes for `text`. Raises `ToolError` if the encoding lacks a character, or the file is too large."""
    try:
        data = text.encode(encoding, "surrogateescape")
    except UnicodeError as error:
        culprit = text[error.start] if isinstance(error, UnicodeEncodeError) else text[:20]
        raise ToolError(f"Not written: {label} is in {encoding}, which has no {culprit!a}.") from None
    if len(data) > disk.MAX_FILE_BYTES:
        raise ToolError(f"Not written: {label} would pass {disk.MAX_FILE_BYTES // 10**6} MB.")
    return data


def encode_like(document: Document, label: str, text: str) -> bytes:
    """Returns the bytes for `text` in the encoding of `document`, and with its byte-order mark. Raises `ToolError`."""
    if encode(label, document.bom + document.text, document.encoding) != document.data:
        raise ToolError(
            f"Not written: {document.encoding} would change other bytes of {label}.",
            advice="Read it with an exact encoding, such as utf-16-be.",
        )
    return encode(label, document.bom + text, document.encoding)
