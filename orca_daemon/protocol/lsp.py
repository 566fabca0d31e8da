"""This module models the parts of standard LSP that the daemon reads."""

from pydantic import Field, JsonValue

from orca_daemon.protocol.base import Wire


class Position(Wire):
    line: int = Field(ge=0)
    character: int = Field(ge=0, le=2**32)


class Range(Wire):
    start: Position
    end: Position


class Named(Wire):
    uri: str


class Versioned(Named):
    version: int


class DocumentItem(Versioned):
    text: str


class DocumentParams(Wire):
    text_document: Named


class DidOpenParams(Wire):
    text_document: DocumentItem


class ContentChange(Wire):
    range: Range | None = None
    text: str


class DidChangeParams(Wire):
    text_document: Versioned
    content_changes: list[ContentChange]


class FoldersEvent(Wire):
    added: list[Named] = Field(default_factory=list)
    removed: list[Named] = Field(default_factory=list)


class DidChangeFoldersParams(Wire):
    event: FoldersEvent


class FilesParams(Wire):
    files: list[Named]


class FileRename(Wire):
    old_uri: str
    new_uri: str


class RenameFilesParams(Wire):
    files: list[FileRename]


class Diagnostic(Wire):
    range: Range
    message: str
    severity: int | None = None
    source: str | None = None


class CodeActionContext(Wire):
    diagnostics: list[Diagnostic] = Field(default_factory=list)
    only: list[str] | None = None


class CodeActionParams(DocumentParams):
    range: Range
    context: CodeActionContext | None = None


class ExecuteCommandParams(Wire):
    command: str
    arguments: list[JsonValue] | None = None


class ProgressCancelParams(Wire):
    token: int | str
