"""This module lists every `orca/*` message with the types of its params and its result. The protocol's schema is
generated from the list.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import JsonValue

from orca_daemon.protocol import comments, lsp, orca
from orca_daemon.protocol.base import Empty, Wire
from orca_daemon.protocol.events import EndEvent, Event, Usage


class OpenResult(Wire):
    events: list[Event]
    mode: orca.Mode | None
    model: str | None
    running: bool
    cwd: str
    copy_root: str | None
    """If the session is isolated, this is the folder in the session's copy that corresponds to `cwd`."""
    usage: Usage
    state: orca.SessionState
    draft: orca.Draft | None
    """This is what the user had written for the session and not sent, unless another window is writing it now."""


class EventParams(orca.SessionRef):
    event: Event


class PreviewChange(Wire):
    uri: str
    old_text: str
    new_text: str
    diff: str
    """This is a unified diff without a file header."""


class Preview(Wire):
    title: str
    changes: list[PreviewChange] | None = None
    command: str | None = None
    cwd: str | None = None
    grant: str | None = None
    """This describes what the answer `session` or `workspace` would allow from now on. If it is absent, any yes counts
    only once.
    """
    access: Literal["read", "confined", "network", "full"] | None = None
    """This is the access that the command would run with."""
    access_label: str | None = None
    """This describes `access` in a few words."""
    choices: list[str] | None = None
    """If this is present, `title` is the model's own question, and these are the answers that the model suggests.
    Answer with the decision `once`, and with a choice or any other words as the `message`. Only a client that announces
    `questions` gets this field.
    """
    offers_sandbox: bool | None = None
    """This says whether the decision may be `sandbox`."""


class ApprovalParams(orca.SessionRef):
    call_id: str
    name: str
    arguments: dict[str, JsonValue]
    preview: Preview


class SaveResult(Wire):
    saved: bool


@dataclass(frozen=True, slots=True)
class Message:
    params: type[Wire]
    result: object = None
    sender: Literal["client", "daemon"] = "client"
    is_request: bool = True


MESSAGES = {
    "orca/status": Message(orca.StatusParams, orca.StatusResult),
    "orca/provider/list": Message(Empty, orca.ProviderList),
    "orca/model/list": Message(orca.ModelListParams, orca.ModelList),
    "orca/config/set": Message(orca.ConfigParams, orca.ConfigResult),
    "orca/auth/find": Message(orca.Place, orca.KeySource),
    "orca/auth/set": Message(orca.AuthParams),
    "orca/workspace/trust": Message(orca.TrustParams),
    "orca/mcp/control": Message(orca.McpControlParams, orca.McpControlled),
    "orca/command/list": Message(orca.SessionRef, orca.CommandList),
    "orca/file/search": Message(orca.FileSearchParams, orca.FileList),
    "orca/prompt/list": Message(Empty, orca.PromptList),
    "orca/session/new": Message(orca.NewSessionParams, orca.SessionRef),
    "orca/session/prompt": Message(orca.PromptParams, EndEvent),
    "orca/session/steer": Message(orca.SteerParams),
    "orca/session/send": Message(orca.SendParams, orca.Sent),
    "orca/session/withdraw": Message(orca.QueueParams, orca.Withdrawn),
    "orca/session/draft": Message(orca.DraftParams),
    "orca/session/resume": Message(orca.QueueParams),
    "orca/session/cancel": Message(orca.SessionRef),
    "orca/subagent/stop": Message(orca.CallRef),
    "orca/prompt/get": Message(orca.PromptRef, orca.WithdrawnPrompt),
    "orca/session/configure": Message(orca.ConfigureParams),
    "orca/session/compact": Message(orca.CompactParams),
    "orca/session/list": Message(orca.ListParams, orca.ListResult),
    "orca/session/open": Message(orca.OpenParams, OpenResult),
    "orca/session/shell": Message(orca.ShellParams),
    "orca/session/detach": Message(orca.SessionRef),
    "orca/session/rewind": Message(orca.RewindParams, orca.Rewound),
    "orca/session/previewRewind": Message(orca.RewindPreviewParams, orca.RewindPreview),
    "orca/session/fork": Message(orca.ForkParams, orca.Forked),
    "orca/session/rename": Message(orca.RenameParams),
    "orca/session/export": Message(orca.SessionRef, orca.Exported),
    "orca/session/close": Message(orca.CloseParams),
    "orca/session/delete": Message(orca.DeleteParams),
    "orca/session/apply": Message(orca.ApplyParams, orca.Applied),
    "orca/session/diff": Message(orca.SessionRef, orca.CopyDiff),
    "orca/session/branch": Message(orca.BranchParams, orca.Summary),
    "orca/session/discard": Message(orca.SessionRef),
    "orca/review/list": Message(orca.ReviewListParams, orca.ReviewListResult),
    "orca/review/original": Message(orca.OriginalParams, orca.Original),
    "orca/review/keep": Message(orca.ReviewParams, orca.Conflicts),
    "orca/review/undo": Message(orca.UndoParams, orca.UndoResult),
    "orca/review/redo": Message(orca.SessionRef, orca.Redone),
    "orca/review/undone": Message(orca.SessionRef, orca.UndoneFiles),
    "orca/review/bringBack": Message(orca.BringBackParams, orca.BroughtBack),
    "orca/review/commitMessage": Message(orca.SessionRef, comments.CommitMessage),
    "orca/comment/add": Message(comments.AddCommentParams, comments.AddedComment),
    "orca/comment/list": Message(orca.SessionRef, comments.CommentList),
    "orca/comment/edit": Message(comments.EditCommentParams),
    "orca/comment/remove": Message(comments.RemoveCommentsParams),
    "orca/comment/send": Message(comments.SendCommentsParams, orca.Sent),
    "orca/process/list": Message(orca.SessionRef, orca.ProcessList),
    "orca/process/open": Message(orca.SessionRef, orca.Servers),
    "orca/process/output": Message(orca.ProcessOutputParams, orca.ProcessOutput),
    "orca/process/stop": Message(orca.ProcessRef),
    "orca/grant/list": Message(orca.SessionRef, orca.RememberedList),
    "orca/grant/revoke": Message(orca.ForgetParams),
    "orca/memory/list": Message(orca.SessionRef, orca.RememberedList),
    "orca/memory/forget": Message(orca.ForgetParams),
    "orca/editor/willSave": Message(lsp.DocumentId, orca.SaveAdvice),
    "orca/editor/state": Message(orca.EditorState, is_request=False),
    "orca/editor/held": Message(orca.HeldLines, is_request=False),
    "orca/editor/notebooks": Message(orca.UnsavedNotebooks, is_request=False),
    "orca/event": Message(EventParams, sender="daemon", is_request=False),
    "orca/session/state": Message(orca.SessionState, sender="daemon", is_request=False),
    "orca/session/rebuilt": Message(orca.SessionRef, sender="daemon", is_request=False),
    "orca/stopping": Message(Empty, sender="daemon", is_request=False),
    "orca/review/changed": Message(orca.SessionRef, sender="daemon", is_request=False),
    "orca/comment/changed": Message(orca.SessionRef, sender="daemon", is_request=False),
    "orca/process/changed": Message(orca.SessionRef, sender="daemon", is_request=False),
    "orca/approval": Message(ApprovalParams, orca.ApprovalResult, "daemon"),
    "orca/approval/withdrawn": Message(orca.CallRef, sender="daemon", is_request=False),
    "orca/editor/save": Message(lsp.VersionedDocumentId, SaveResult, "daemon"),
    "orca/editor/problems": Message(orca.ProblemsParams, orca.ProblemsResult, "daemon"),
    "orca/editor/language": Message(orca.LanguageParams, orca.LanguageResult, "daemon"),
    "orca/editor/diagnostics": Message(lsp.DocumentId, orca.DiagnosticsResult, "daemon"),
}
