"""This module defines the params and results of the `orca/*` methods."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StrictBool, model_validator

from orca_daemon.protocol.base import Wire
from orca_daemon.protocol.lsp import Diagnostic, Position, Range

MAX_PROMPT_CHARS = 4_000_000
MAX_ATTACHMENTS = 50

Mode = Literal["ask", "edit", "sandbox", "plan", "auto"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EffortChoice = Literal["default", Effort]


class McpInput(Wire):
    """This describes a value that the user must give for `${input:ID}` in a server's settings. It may be secret."""

    id: str
    description: str


class McpServer(Wire):
    name: str
    state: Literal["starting", "ready", "failed", "needs_login"]
    tool_count: int
    last_error: str | None
    """This says in one line why the server last failed."""
    last_output: str | None
    """These are the last lines that it wrote to standard error then."""
    file: str | None
    """This is the URI of the settings file that names the server, unless a plugin or a client has supplied it."""
    set_aside: list[str]
    """These are the server's tools that cannot be used, each with the reason."""
    can_log_in: bool
    inputs: list[McpInput]


class SlashCommand(Wire):
    name: str
    description: str
    hint: str
    source: Literal["builtin", "skill", "command", "mcp"]
    """The source `command` means a Markdown file."""


class CommandList(Wire):
    commands: list[SlashCommand]


class ModeEntry(Wire):
    id: Mode
    name: str
    description: str


class EffortEntry(Wire):
    id: EffortChoice
    description: str


class StatusParams(Wire):
    cwd: str | None = None
    """This is the path of the folder to report on. The default is the first workspace folder."""


class StatusResult(Wire):
    ready: bool
    problems: list[str]
    provider: str | None
    model: str | None
    mode: Mode | None
    trusted: bool
    warnings: list[str]
    ignored_settings: list[str]
    """These are the names of the folder's settings that wait for a yes to `trustQuestion`."""
    mcp_servers: list[McpServer]
    mcp_servers_off: list[str]
    modes: list[ModeEntry]
    efforts: list[EffortEntry]
    trust_question: str | None = None
    """If the folder or its new settings are not trusted, this is the question to ask the user. It lists everything that
    a yes would apply.
    """
    broken_file: str | None = None
    """If the problem is a mistake in a config file, this is the URI of that file."""
    sandbox_problem: str | None = None
    """This says why commands cannot be confined on this machine, and how to fix the problem."""


class SessionRef(Wire):
    session_id: str


class OpenParams(SessionRef):
    summary: bool = False
    """If this is true, the earlier runs of a long session come with only their prompts and answers. A notice follows
    them, whose remedy brings more.
    """


class McpControlParams(SessionRef):
    name: str
    action: Literal["restart", "login", "off", "on", "inputs"]
    values: dict[str, Annotated[str, Field(max_length=10_000)]] = Field(default_factory=dict)
    """For the action `inputs`, these are the values that the user gave, keyed by the id of the input."""


class McpControlled(Wire):
    message: str | None = None
    """If the server was started and has failed, this says so, and why."""
    url: str | None
    """For the action `login`, this is the URL to open in a browser. It is null if the server asked for no login."""


class NewSessionParams(Wire):
    mode: Mode | None = None
    cwd: str | None = None
    """This is the session's folder, as a path or a `file:` URI."""
    isolated: bool = False
    """If this is true, the session works in a copy of the project."""


class DeleteParams(SessionRef):
    discard: bool = False
    """If this is true, the session is deleted even if its copy holds work that the project does not have."""


class ApplyParams(SessionRef):
    redo: bool = False
    """If this is true, the files that conflict then get the project's current text in the copy, and the model is asked
    to make its changes to them again.
    """
    overlaps: Literal["mine", "theirs"] | None = None
    """This settles overlaps for the user's side, or for the agent's."""
    uris: list[str] = Field([], max_length=10_000)
    """If any are given, only the overlaps in these files are settled."""


class Applied(Wire):
    applied: list[str]
    conflicts: list[str]
    """These are the URIs of the files whose work was not applied and stays in the copy."""
    summary: str


class Overlap(Wire):
    lines: list[int]
    """Each overlap begins at one of these lines of `oldText`, counted from 1."""
    base_text: str | None


class ProposedFile(Wire):
    """This describes what applying the copy would do to one file. `oldText` or `newText` is null if the file does not
    exist on that side, or is not text.
    """

    uri: str
    old_text: str | None
    new_text: str | None
    note: str | None
    problem: str | None
    """This says why the change would stay in the copy. A file is listed twice if only a part of its change would
    stay.
    """
    overlap: Overlap | None
    """If this is set, `oldText` has the user's side of an overlap, and `newText` has the agent's."""


class CopyDiff(Wire):
    files: list[ProposedFile]
    diff: str
    """This is one diff of all the files, meant for a person to read."""


class BranchParams(SessionRef):
    name: str = Field(min_length=1, max_length=250)


class Summary(Wire):
    summary: str


class ConfigureParams(SessionRef):
    mode: Mode | None = None
    model: str | None = Field(None, min_length=1)
    provider: str | None = None
    base_url: str | None = None
    profile: str | None = None
    effort: EffortChoice | None = None
    """This sets the reasoning effort. The value `default` drops the session's own choice."""


class CloseParams(SessionRef):
    when_idle: bool = False
    """If this is true, the session stays open until its prompts and its background processes have ended. Opening the
    session again in the meantime cancels the close.
    """


class CompactParams(SessionRef):
    focus: str = Field("", max_length=MAX_PROMPT_CHARS)
    """This says what the summary should keep."""


class ListParams(Wire):
    all: bool = False
    """If this is true, the sessions of other folders are listed too."""


class SessionSummary(SessionRef):
    title: str
    updated_at: str
    """This time is in ISO 8601 format, in UTC."""
    cwd: str | None
    isolated: bool
    standing: Literal["waiting", "working", "failed", "unapplied", "unreviewed", "finished", "serving", "done"]
    """This is the first of the listed values that is true of the session. `unapplied` means that the session's copy
    holds work that the project lacks, and `unreviewed` that its changes in the project await review. A session whose
    last run ended with nobody looking is `failed` or `finished` until it is opened. One that is `serving` has a
    background process.
    """
    standing_label: str
    """This describes `standing` in a few words. It is empty for `done`."""


class ListResult(Wire):
    sessions: list[SessionSummary]


class PromptList(Wire):
    prompts: list[str]


class RewindParams(SessionRef):
    keep_prompts: int = Field(ge=0)
    undo_files: bool = False
    include_uncertain: bool = False
    """If this is true, the changes that only happened while a command ran are undone too."""


class ForkParams(SessionRef):
    keep_prompts: int | None = Field(None, ge=0)


class RenameParams(SessionRef):
    title: str


class AuthParams(Wire):
    provider: str
    key: str = Field(max_length=10_000)
    base_url: str | None = None
    """This is the address that the key belongs to. An empty string means the provider's own address. If this is left
    out, the key goes to the next address that needs a key.
    """


class KeySource(Wire):
    source: str | None
    """This says in words where the key for the given address would come from. It is null if there is no key."""


class TrustParams(Wire):
    uri: str
    trusted: StrictBool
    question: str | None = None
    """This is the `trustQuestion` that the user has said yes to. The request fails if the settings have
    changed since.
    """
    only_if_new: bool = False
    """If this is true, the user is still asked about settings that changed since the folder was trusted. It is meant
    for a client that mirrors its editor's trust.
    """


class Place(Wire):
    """This names a provider and an address, which both default to the settings. An empty `baseUrl` stands for the
    provider's own address.
    """

    provider: str | None = None
    base_url: str | None = None


class ModelListParams(Place):
    key: str | None = Field(default=None, max_length=10_000)
    """This is a key that the user has just typed for the address."""
    send_key: bool | None = None
    """If this is false, no key is sent to the address, even if there is a key in the environment."""


class Choice(ModelListParams):
    """This says where a model runs, and with which key."""

    store_key: bool = False
    """If this is true and the key is for the provider's own address, the key is kept in the system keyring."""


class ProviderEntry(Wire):
    id: str
    name: str
    description: str
    base_url: str | None
    """This is the provider's own address."""
    saved_base_url: str | None
    """This is the address in the settings, if the settings name this provider."""
    asks_base_url: bool
    """This says whether a setup dialog should ask the user for another address than `baseUrl`."""
    key_variable: str | None
    """This is the environment variable that holds the provider's key. It is null if the provider takes no key."""
    has_key: bool
    missing_extra: str | None
    """This names the extra of the Python distribution that must be installed before the provider can be used."""


class ModelEntry(Wire):
    """This describes a model that a provider offers. Prices are in US dollars per million tokens."""

    id: str
    name: str | None
    window_tokens: int | None
    output_tokens: int | None
    input_price: float | None
    output_price: float | None


class ProviderList(Wire):
    providers: list[ProviderEntry]


class ModelList(ProviderList):
    provider: str
    """This is the provider that was asked for its models."""
    base_url: str | None
    models: list[ModelEntry]
    problem: str | None
    """This says why no models are listed."""


class ConfigParams(Choice):
    """These are the settings to save in the user's config. An empty value removes its setting."""

    model: str | None = None
    session_id: str | None = None
    """This is the id of a session that should switch to the new settings too."""


class ConfigResult(Wire):
    path: str
    overridden: list[str]
    """These settings were saved, but a flag, an environment variable or the workspace's settings override them."""
    key_note: str | None = None
    """If the request had `storeKey`, this tells the user what became of the key."""


class FileSearchParams(SessionRef):
    query: str = Field("", max_length=200)
    limit: int = Field(30, ge=1, le=1000)


class FoundFile(Wire):
    path: str
    mention: str
    """This is the text that mentions the file in a prompt."""


class FileList(Wire):
    files: list[FoundFile]


class ApprovalResult(Wire):
    decision: Literal["once", "session", "workspace", "sandbox", "deny"]
    """The decision `sandbox` is valid for a question that offers it. The session then switches to the mode `sandbox`,
    and the call is judged again.
    """
    message: str | None = None


class CallRef(SessionRef):
    call_id: str


class AnswerArgument(ApprovalResult):
    """This is the argument of the command `orca.answer`."""

    question: int


class Attachment(Wire):
    """An attachment is a file or a selection (`uri`, `range`), an image (`mimeType`, and `data` in base64), or `text`
    with a `label`.
    """

    uri: str | None = None
    range: Range | None = None
    lines: str | None = None
    """This is the text of the whole lines of `range` when they were selected, by which they are found again."""
    mime_type: str | None = None
    data: str | None = None
    text: str | None = None
    label: str | None = Field(None, max_length=300)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.uri, self.data, self.text].count(None) != 2 or (self.data is not None and not self.mime_type):
            raise ValueError("give either uri, or mimeType and data, or text")
        return self


class Cursor(Wire):
    uri: str
    position: Position | None = None


class SteerParams(SessionRef):
    text: str = Field(max_length=MAX_PROMPT_CHARS)
    attachments: list[Attachment] = Field(default_factory=list, max_length=MAX_ATTACHMENTS)
    mentions: bool = False
    """If this is true, the files that the text names with `@` are attached."""


class PromptParams(SteerParams):
    active: Cursor | None = None
    edit_in_place: bool = False
    """If this is true, the text asks for a change to the attached selection, and that change needs no approval."""


class SendParams(PromptParams):
    queue: bool = False
    """If this is true, the prompt waits for the end of a run that is under way, instead of steering that run."""
    typing_seconds: float = Field(default=0, ge=0)
    """This says how long ago the user began to type the text. If that was before a question came, it is no answer."""
    place: Choice | None = None
    """This is the provider, address and key to use for `/model NAME`, if the user has just chosen new ones."""


class ShellParams(SessionRef):
    command: str = Field(min_length=1, max_length=30_000, pattern=r"^[^\x00]*$")


class Sent(Wire):
    outcome: Literal["started", "queued", "steering", "answered", "done", "command", "withdrawn", "unsent"]
    """This says what became of the text. `answered` means that it was a yes, a no or an answer to the open question.
    `done` means that it was a command which the daemon carried out, and `command` that the client has to carry it out.
    """
    prompt_id: str | None = None
    command: str | None = None
    argument: str | None = None
    message: str | None = None
    """This says why the outcome is `unsent`, unless an `error` event has already given the reason."""


class QueuedPrompt(Wire):
    prompt_id: str
    text: str
    """These are the first 2,000 characters of the prompt."""
    attachment_count: int
    status: Literal["starting", "queued", "steering", "held"]
    """A prompt is `held` after a stop, a failure to start or a restart. A held prompt runs only after
    `orca/session/resume`.
    """


class TodoItem(Wire):
    text: str
    status: Literal["pending", "in_progress", "completed"]


class Subagent(Wire):
    call_id: str
    name: str
    status: Literal["working", "waiting"]
    """A subagent that is `waiting` needs the user's answer, now or after earlier questions."""


class SessionState(SessionRef):
    activity: Literal["idle", "working", "waiting"]
    """The activity `waiting` means that the session waits for the user's answer."""
    mode: Mode
    model: str | None
    effort: Effort | None
    """This is the reasoning effort that the session or the config sets. It is null if neither sets one."""
    queue: list[QueuedPrompt]
    subagents: list[Subagent]
    """These are the subagents that have not ended yet, at any depth."""
    waiting_call_ids: list[str]
    """These calls wait for an answer: the one that is being asked about, those in line, and their subagents."""
    change_count: int
    prompt_count: int
    isolated: bool
    unapplied_count: int
    """This is the number of files in the session's copy that hold work which the project does not have."""
    plan_mode: Mode | None
    """If a plan waits for approval, this is the mode in which `/approve` would carry out the plan."""
    todo: list[TodoItem]
    """This is the model's plan, as a checklist."""
    chosen_mode: Mode | None
    """This is the mode that was chosen for this session. It is null if `mode` comes from the config, or is
    the default.
    """
    leaving_note: str | None
    """If work would go on after this client has left, these lines say so, and say how to come back and how to
    stop it.
    """


class QueueParams(SessionRef):
    prompt_ids: list[str] | None = None


class WithdrawnPrompt(Wire):
    prompt_id: str
    text: str
    attachments: list[Attachment]


class PromptRef(SessionRef):
    prompt_id: str


class Draft(Wire):
    text: str
    attachments: list[Attachment]


class DraftParams(SessionRef):
    text: str = Field(max_length=MAX_PROMPT_CHARS)
    attachments: list[Attachment] | None = Field(None, max_length=MAX_ATTACHMENTS)
    """Without this, the draft keeps the attachments that it has."""


class Forked(SessionRef):
    prompt: WithdrawnPrompt | None
    """This is the first prompt that the fork leaves out. The client can put it back into the input."""


class Withdrawn(Wire):
    prompts: list[WithdrawnPrompt]


class UnsavedNotebooks(Wire):
    unsaved: list[str]
    """These are the URIs of all notebooks with unsaved cells."""


class HeldLines(Wire):
    """A reload has taken the lines that the user is typing in, and the client is putting them back."""

    uri: str
    loaded_text: str
    text: str
    """This is `loadedText` with those lines, and without any key that has come since."""


class EditorState(Wire):
    uri: str
    version: int
    dirty: bool


class ProblemsParams(Wire):
    uris: list[str]
    """The client should wait for the language servers of these files, and load the files if necessary. After a change,
    they include files that use a changed name.
    """
    gone: list[str]
    """These files have just been deleted or moved away, which a language server may not have noticed yet."""


class FileProblems(Wire):
    uri: str
    diagnostics: list[Diagnostic]


class ProblemsResult(Wire):
    files: list[FileProblems]
    """This lists every file that has problems. A file that is known to have no problems is listed with empty
    `diagnostics`.
    """
    unserved: list[str] = Field(default_factory=list)
    """These are the requested URIs that no language server handles."""


class LanguageParams(Wire):
    uri: str
    method: Literal["documentSymbol", "definition", "references", "hover", "rename"]
    """This is the name of the LSP method, without the prefix `textDocument/`."""
    line: int
    characters: dict[str, int]
    """This gives the column in each of the encodings `utf-8`, `utf-16` and `utf-32`."""
    new_name: str
    related: list[str]
    """These other files contain the symbol's name. They are listed for a language server that knows only of open
    files.
    """


class LanguageResult(Wire):
    is_served: bool
    result: JsonValue = None
    """This is the language server's result, in the form that LSP defines for the method."""
    encoding: str = "utf-16"


class DiagnosticsResult(Wire):
    diagnostics: list[Diagnostic] | None = None


class Word(Wire):
    """This is a part of a change, cut down to the words that differ."""

    range: Range
    old_text: str
    shown_old_text: str
    """This is `oldText` with hidden characters written out and with LF line endings."""


class Change(Wire):
    session_id: str
    change_id: str
    kind: Literal["edit", "create", "move", "delete", "git", "ignored", "typing"]
    """The kind `git` is what a checkout, a merge or the like did to the files, and cannot be undone. `ignored` is all
    that commands did to the ignored files of one folder, which `uri` names unless there is only one. `typing` has text
    of the user's in `oldText`, which went missing while a command ran; undoing it restores that text.
    """
    uri: str
    range: Range
    """This is where `newText` is in the file now."""
    old_text: str
    new_text: str
    conflict: bool
    """This is true if somebody has typed over the change. An undo then leaves the change in place, unless it is
    forced.
    """
    old_uri: str | None
    """This is the URI that a moved file had before the move."""
    diff: str | None
    """If the request asked for `diffs`, this holds the whole lines that the change touches, each after `-` or `+`."""
    words: list[Word] | None
    """If the request asked for `diffs` and the change is an edit, these are the parts of the change that differ."""
    call_id: str
    """This is the id of the call that made the change. It is empty if the call is not known."""
    command: str | None
    """This is the command that made the change, if a file tool did not make it."""
    uncertain: bool
    """This is true if the change happened while `command` ran, but the user or another program may have made it. It
    is then undone only by an undo that names it, or that has `includeUncertain`.
    """
    undone_with_all: bool
    """This is true if an undo without `changeIds` includes the change."""
    note: str | None
    """This says what changed where the texts cannot show it, as for a binary file, a link, a file's mode or git's
    HEAD.
    """
    is_brief: bool = False
    """If this is true, the change comes without its texts, and may stand for all the hunks of its file. Its id keeps or
    undoes all that it stands for, also after the file has been listed in full.
    """


class ChangeGroup(Wire):
    """A group holds the changes of one call that changed several files, or its uncertain changes, however few."""

    session_id: str
    call_id: str
    title: str
    file_count: int
    change_ids: list[str]
    """These changes are listed under the call."""
    undo_ids: list[str]
    """Undoing these ids undoes all that the call did, also inside changes that are listed under an earlier call."""
    uncertain: bool
    folded: bool
    """This is true if the group has so many files that a client should show it as one row that opens."""


class ReviewListParams(SessionRef):
    diffs: bool = False
    all: bool = False
    """If this is true, the session's own changes are followed by the changes of the latest other sessions in the open
    folders.
    """
    uri: str | None = None
    """If this is given, only the changes in this file are listed."""
    summary: bool = False
    """If this is true, what a call has done to over 50 files is listed with `isBrief`, except in files that are open or
    have other changes. The list changes when such a file is opened.
    """


class ReviewListResult(Wire):
    changes: list[Change]
    groups: list[ChangeGroup]
    can_redo: bool


class ReviewParams(SessionRef):
    change_ids: list[Annotated[str, Field(pattern=r"^[0-9]{1,18}$")]] | None = None
    """These are the ids of the changes to keep or undo. If this is left out, the request is for all changes."""


class UndoParams(ReviewParams):
    force: bool = False
    """If this is true, the changes are undone even if somebody has edited them since. `orca/review/redo` brings back
    the text that such an undo replaces.
    """
    include_uncertain: bool = False
    """If this is true, an undo without `changeIds` also takes the changes that only happened while a command ran."""
    because: str = ""
    """This is the user's reason. It becomes a comment on the first of `changeIds`, and waits to be sent like any."""


class Redone(Wire):
    left: list[str]
    """These are the URIs of the files that were not redone, because they have changed too much since the undo. The
    next redo tries them again.
    """
    summary: str


class UndoneFile(Wire):
    """This is what one undo replaced in one file, which can be brought back until the session is deleted."""

    undone_id: str
    uri: str
    label: str
    """This names the file, and says what the undo did to it."""
    undone_at: str | None


class UndoneFiles(Wire):
    files: list[UndoneFile]
    """The newest come first."""


class BringBackParams(SessionRef):
    undone_id: str


class BroughtBack(Wire):
    uri: str
    """This file has the content now. If the original has changed too much since the undo, it is a new file
    beside it.
    """
    summary: str


class RewindPreviewParams(SessionRef):
    keep_prompts: int = Field(ge=0)


class RewindPreview(Wire):
    uris: list[str]
    """These are the URIs of the files that the rewind would change."""
    summary: str
    """This says in one sentence what the rewind would change."""
    not_undone: list[str]


class SaveAdvice(Wire):
    is_merged: bool
    """This is true if the file is newer than the editor knows, but the buffer has everything that is in the file. The
    save then needs no warning.
    """


class OriginalParams(SessionRef):
    uri: str


class Original(Wire):
    text: str | None
    """This is the file's text without the session's pending changes. It is null if the file has no pending changes."""


class Conflicts(Wire):
    conflicts: list[str]


class UncertainFile(Wire):
    uri: str
    label: str
    change_ids: list[str]
    """Undoing these ids undoes the file's uncertain changes."""


class UndoResult(Conflicts):
    summary: str
    """This says what was undone."""
    not_undone: list[str]
    """These sentences describe everything that was not taken back."""
    uncertain: list[UncertainFile]
    """These files keep changes that only happened while a command ran. A client offers to undo each of them, or all."""
    offer: str | None
    """This is the question with which to offer the `uncertain` files, if there are any."""


class Rewound(UndoResult):
    prompt: WithdrawnPrompt | None
    """This is the first prompt that the rewind dropped, with the steering of its run. The client can put it back into
    the input.
    """


class ProcessRef(SessionRef):
    process_id: int


class ProcessOutputParams(ProcessRef):
    after: int = Field(0, ge=0)
    """This is the `end` of an earlier answer. Only the output after it is given."""
    wait: bool = False
    """If this is true and there is no output after that, the answer waits up to 20 seconds for some."""


class ProcessOutput(Wire):
    text: str
    end: int
    ending: str | None
    """This sentence says how the process has ended. It is null while the process runs."""


class Servers(Wire):
    urls: list[str]


class Process(Wire):
    process_id: int
    command: str
    started_at: str
    """This time is in ISO 8601 format, in UTC."""
    running: bool
    exit_code: int | None
    """The exit code is negative if a signal ended the process."""


class ProcessList(Wire):
    processes: list[Process]


class Remembered(Wire):
    """This is a permission that the user has granted, or a note in the agent's memory."""

    id: str
    text: str
    scope: Literal["session", "workspace", "user"]


class RememberedList(Wire):
    items: list[Remembered]


class ForgetParams(SessionRef):
    ids: list[str]


class Exported(Wire):
    text: str
    """This is the session as Markdown."""


class CommandArgument(Wire):
    """This is the only argument of the `orca.*` commands that start a run."""

    uri: str | None = None
    range: Range | None = None
    text: str = Field("", max_length=MAX_PROMPT_CHARS)
