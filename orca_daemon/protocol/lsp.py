"""This module models the parts of standard LSP that the daemon reads."""

from pydantic import Field, JsonValue

from orca_daemon.protocol.base import Wire


class Position(Wire):
    line: int = Field(ge=0)
    character: int = Field(ge=0, le=2**32)


class Range(Wire):
    start: Position
    end: Position


class DocumentId(Wire):
    uri: str


class VersionedDocumentId(DocumentId):
    version: int


class DocumentItem(VersionedDocumentId):
    text: str


class DocumentParams(Wire):
    text_document: DocumentId


class DidOpenParams(Wire):
    text_document: DocumentItem


class ContentChange(Wire):
    range: Range | None = None
    text: str


class DidChangeParams(Wire):
    text_document: VersionedDocumentId
    content_changes: list[ContentChange]


class FoldersEvent(Wire):
    added: list[DocumentId] = Field(default_factory=list)
    removed: list[DocumentId] = Field(default_factory=list)


class DidChangeFoldersParams(Wire):
    event: FoldersEvent


class FilesParams(Wire):
    files: list[DocumentId]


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
