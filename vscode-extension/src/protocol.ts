// Generated from the daemon's wire models by `make wire-types`. Do not edit.

export interface AddCommentParams {
  sessionId: string;
  uri: string;
  range: Range;
  text: string;
}

export interface AddedComment {
  commentId: string;
}

export interface Applied {
  applied: string[];
  /** These are the URIs of the files whose work was not applied and stays in the copy. */
  conflicts: string[];
  summary: string;
}

export interface ApplyParams {
  sessionId: string;
  /** If this is true, the files that conflict then get the project's current text in the copy, and the model is asked to make its changes to them again. */
  redo?: boolean;
  /** This settles overlaps for the user's side, or for the agent's. */
  overlaps?: "mine" | "theirs" | null;
  /** If any are given, only the overlaps in these files are settled. */
  uris?: string[];
}

export interface ApprovalParams {
  sessionId: string;
  callId: string;
  name: string;
  arguments: Record<string, JsonValue>;
  preview: Preview;
}

export interface ApprovalResult {
  /** The decision `sandbox` is valid for a question that offers it. The session then switches to the mode `sandbox`, and the call is judged again. */
  decision: "once" | "session" | "workspace" | "sandbox" | "deny";
  message?: string | null;
}

export interface AssistantDelta {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "assistant_delta";
  text: string;
}

/** This event carries the whole text of a turn, which replaces the turn's deltas. */
export interface AssistantEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "assistant";
  text: string;
}

/** This describes an attachment of a prompt. The data of an image is left out. */
export interface Attached {
  uri?: string | null;
  range?: Range | null;
  lines?: string | null;
  mimeType?: string | null;
  label?: string | null;
  text?: string | null;
}

/** An attachment is a file or a selection (`uri`, `range`), an image (`mimeType`, and `data` in base64), or `text` with a `label`. */
export interface Attachment {
  uri?: string | null;
  range?: Range | null;
  /** This is the text of the whole lines of `range` when they were selected, by which they are found again. */
  lines?: string | null;
  mimeType?: string | null;
  data?: string | null;
  text?: string | null;
  label?: string | null;
}

export interface AuthParams {
  provider: string;
  key: string;
  /** This is the address that the key belongs to. An empty string means the provider's own address. If this is left out, the key goes to the next address that needs a key. */
  baseUrl?: string | null;
}

export interface BranchParams {
  sessionId: string;
  name: string;
}

export interface BringBackParams {
  sessionId: string;
  undoneId: string;
}

export interface BroughtBack {
  /** This file has the content now. If the original has changed too much since the undo, it is a new file beside it. */
  uri: string;
  summary: string;
}

export interface CallRef {
  sessionId: string;
  callId: string;
}

export interface Change {
  sessionId: string;
  changeId: string;
  /** The kind `git` is what a checkout, a merge or the like did to the files, and cannot be undone. `ignored` is all that commands did to the ignored files of one folder, which `uri` names unless there is only one. `typing` has text of the user's in `oldText`, which went missing while a command ran; undoing it restores that text. */
  kind: "edit" | "create" | "move" | "delete" | "git" | "ignored" | "typing";
  uri: string;
  /** This is where `newText` is in the file now. */
  range: Range;
  oldText: string;
  newText: string;
  /** This is true if somebody has typed over the change. An undo then leaves the change in place, unless it is forced. */
  conflict: boolean;
  /** This is the URI that a moved file had before the move. */
  oldUri: string | null;
  /** If the request asked for `diffs`, this holds the whole lines that the change touches, each after `-` or `+`. */
  diff: string | null;
  /** If the request asked for `diffs` and the change is an edit, these are the parts of the change that differ. */
  words: Word[] | null;
  /** This is the id of the call that made the change. It is empty if the call is not known. */
  callId: string;
  /** This is the command that made the change, if a file tool did not make it. */
  command: string | null;
  /** This is true if the change happened while `command` ran, but the user or another program may have made it. It is then undone only by an undo that names it, or that has `includeUncertain`. */
  uncertain: boolean;
  /** This is true if an undo without `changeIds` includes the change. */
  undoneWithAll: boolean;
  /** This says what changed where the texts cannot show it, as for a binary file, a link, a file's mode or git's HEAD. */
  note: string | null;
  /** If this is true, the change comes without its texts, and may stand for all the hunks of its file. Its id keeps or undoes all that it stands for, also after the file has been listed in full. */
  isBrief?: boolean;
}

/** A group holds the changes of one call that changed several files, or its uncertain changes, however few. */
export interface ChangeGroup {
  sessionId: string;
  callId: string;
  title: string;
  fileCount: number;
  /** These changes are listed under the call. */
  changeIds: string[];
  /** Undoing these ids undoes all that the call did, also inside changes that are listed under an earlier call. */
  undoIds: string[];
  uncertain: boolean;
  /** This is true if the group has so many files that a client should show it as one row that opens. */
  folded: boolean;
}

/** This says where a model runs, and with which key. */
export interface Choice {
  provider?: string | null;
  baseUrl?: string | null;
  /** This is a key that the user has just typed for the address. */
  key?: string | null;
  /** If this is false, no key is sent to the address, even if there is a key in the environment. */
  sendKey?: boolean | null;
  /** If this is true and the key is for the provider's own address, the key is kept in the system keyring. */
  storeKey?: boolean;
}

export interface CloseParams {
  sessionId: string;
  /** If this is true, the session stays open until its prompts and its background processes have ended. Opening the session again in the meantime cancels the close. */
  whenIdle?: boolean;
}

export interface CommandList {
  commands: SlashCommand[];
}

export interface Comment {
  /** This is a small number, by which the user and the model name the comment too. */
  commentId: string;
  uri: string;
  /** This range covers whole lines, without the last one's ending. */
  range: Range;
  text: string;
  /** This is `text`, ready to show. */
  shownText: string;
  author: "user" | "agent";
  /** A comment is `waiting` until it is sent, and `answered` once its run has ended with a reply. Without one, it waits again. */
  status: "waiting" | "sent" | "answered";
  /** These few words say how the comment stands, such as "not sent" or "answered, lines changed". */
  statusLabel: string;
  /** This names the file and the line, as in `src/a.py:12`. */
  place: string;
  /** This is true if the comment has been sent, and its lines have changed since. */
  linesChanged: boolean;
  /** This is the model's reply, ready to show. */
  reply: string | null;
}

export interface CommentList {
  /** They are ordered by file and line. */
  comments: Comment[];
}

export interface CommitMessage {
  message: string;
  /** This sentence says which work the message describes. */
  about: string;
  /** This is the project's folder, by which a client finds the repository. */
  rootUri: string;
}

export interface CompactParams {
  sessionId: string;
  /** This says what the summary should keep. */
  focus?: string;
}

/** These are the settings to save in the user's config. An empty value removes its setting. */
export interface ConfigParams {
  provider?: string | null;
  baseUrl?: string | null;
  /** This is a key that the user has just typed for the address. */
  key?: string | null;
  /** If this is false, no key is sent to the address, even if there is a key in the environment. */
  sendKey?: boolean | null;
  /** If this is true and the key is for the provider's own address, the key is kept in the system keyring. */
  storeKey?: boolean;
  model?: string | null;
  /** This is the id of a session that should switch to the new settings too. */
  sessionId?: string | null;
}

export interface ConfigResult {
  path: string;
  /** These settings were saved, but a flag, an environment variable or the workspace's settings override them. */
  overridden: string[];
  /** If the request had `storeKey`, this tells the user what became of the key. */
  keyNote?: string | null;
}

export interface ConfigureParams {
  sessionId: string;
  mode?: "ask" | "edit" | "sandbox" | "plan" | "auto" | null;
  model?: string | null;
  provider?: string | null;
  baseUrl?: string | null;
  profile?: string | null;
  /** This sets the reasoning effort. The value `default` drops the session's own choice. */
  effort?: "default" | "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
}

export interface Conflicts {
  conflicts: string[];
}

export interface ContextEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "context";
  usedTokens: number;
  windowTokens: number;
  contents?: Record<string, number> | null;
  contentsText?: string | null;
}

export interface CopyDiff {
  files: ProposedFile[];
  /** This is one diff of all the files, meant for a person to read. */
  diff: string;
}

export interface Cursor {
  uri: string;
  position?: Position | null;
}

export interface DeleteParams {
  sessionId: string;
  /** If this is true, the session is deleted even if its copy holds work that the project does not have. */
  discard?: boolean;
}

export interface Diagnostic {
  range: Range;
  message: string;
  severity?: number | null;
  source?: string | null;
}

export interface DiagnosticsResult {
  diagnostics?: Diagnostic[] | null;
}

/** A client may draw this in place of a tool result's output. It should ignore a `kind` that it does not know. */
export interface Display {
  kind: string;
  path?: string | null;
  /** These are the items of the checklist, if `kind` is `todo`. */
  items?: TodoItem[] | null;
  /** If `kind` is `answer`, this sentence says what the user answered to the call, or that they stopped it. */
  text?: string | null;
  /** This is a unified diff without a file header. */
  diff?: string | null;
  /** This is the access that the command ran with, if `kind` is `command`. */
  access?: "read" | "confined" | "network" | "full" | null;
  /** This describes `access` in a few words. */
  accessLabel?: string | null;
}

export interface DocumentId {
  uri: string;
}

export interface Draft {
  text: string;
  attachments: Attachment[];
}

export interface DraftParams {
  sessionId: string;
  text: string;
  /** Without this, the draft keeps the attachments that it has. */
  attachments?: Attachment[] | null;
}

export interface EditCommentParams {
  sessionId: string;
  commentId: string;
  text: string;
}

export interface EditorState {
  uri: string;
  version: number;
  dirty: boolean;
}

export interface EffortEntry {
  id: "default" | "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
  description: string;
}

export type Empty = Record<string, never>;

export interface ErrorEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  sessionId: string;
  usage?: Usage | null;
  sessionUsage?: Usage | null;
  type: "error";
  code: string;
  message: string;
  /** This is true if setting up a model may fix the error. */
  needsSetup?: boolean | null;
  /** This is false if the prompt never reached the model, so that only sending it again can help. */
  canRetry?: boolean | null;
}

export interface EventParams {
  sessionId: string;
  event: Event;
}

export interface Exported {
  /** This is the session as Markdown. */
  text: string;
}

export interface FileChangedEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "file_changed";
  path: string;
  by: "agent" | "other";
}

export interface FileList {
  files: FoundFile[];
}

export interface FileProblems {
  uri: string;
  diagnostics: Diagnostic[];
}

export interface FileSearchParams {
  sessionId: string;
  query?: string;
  limit?: number;
}

export interface ForgetParams {
  sessionId: string;
  ids: string[];
}

export interface ForkParams {
  sessionId: string;
  keepPrompts?: number | null;
}

export interface Forked {
  sessionId: string;
  /** This is the first prompt that the fork leaves out. The client can put it back into the input. */
  prompt: WithdrawnPrompt | null;
}

export interface FoundFile {
  path: string;
  /** This is the text that mentions the file in a prompt. */
  mention: string;
}

/** A reload has taken the lines that the user is typing in, and the client is putting them back. */
export interface HeldLines {
  uri: string;
  loadedText: string;
  /** This is `loadedText` with those lines, and without any key that has come since. */
  text: string;
}

export type JsonValue = unknown;

export interface KeySource {
  /** This says in words where the key for the given address would come from. It is null if there is no key. */
  source: string | null;
}

export interface LanguageParams {
  uri: string;
  /** This is the name of the LSP method, without the prefix `textDocument/`. */
  method: "documentSymbol" | "definition" | "references" | "hover" | "rename";
  line: number;
  /** This gives the column in each of the encodings `utf-8`, `utf-16` and `utf-32`. */
  characters: Record<string, number>;
  newName: string;
  /** These other files contain the symbol's name. They are listed for a language server that knows only of open files. */
  related: string[];
}

export interface LanguageResult {
  isServed: boolean;
  /** This is the language server's result, in the form that LSP defines for the method. */
  result?: JsonValue;
  encoding?: string;
}

export interface ListParams {
  /** If this is true, the sessions of other folders are listed too. */
  all?: boolean;
}

export interface ListResult {
  sessions: SessionSummary[];
}

export interface McpControlParams {
  sessionId: string;
  name: string;
  action: "restart" | "login" | "off" | "on" | "inputs";
  /** For the action `inputs`, these are the values that the user gave, keyed by the id of the input. */
  values?: Record<string, string>;
}

export interface McpControlled {
  /** If the server was started and has failed, this says so, and why. */
  message?: string | null;
  /** For the action `login`, this is the URL to open in a browser. It is null if the server asked for no login. */
  url: string | null;
}

/** This describes a value that the user must give for `${input:ID}` in a server's settings. It may be secret. */
export interface McpInput {
  id: string;
  description: string;
}

export interface McpServer {
  name: string;
  state: "starting" | "ready" | "failed" | "needs_login";
  toolCount: number;
  /** This says in one line why the server last failed. */
  lastError: string | null;
  /** These are the last lines that it wrote to standard error then. */
  lastOutput: string | null;
  /** This is the URI of the settings file that names the server, unless a plugin or a client has supplied it. */
  file: string | null;
  /** These are the server's tools that cannot be used, each with the reason. */
  setAside: string[];
  canLogIn: boolean;
  inputs: McpInput[];
}

export interface ModeEntry {
  id: "ask" | "edit" | "sandbox" | "plan" | "auto";
  name: string;
  description: string;
}

/** This describes a model that a provider offers. Prices are in US dollars per million tokens. */
export interface ModelEntry {
  id: string;
  name: string | null;
  windowTokens: number | null;
  outputTokens: number | null;
  inputPrice: number | null;
  outputPrice: number | null;
}

export interface ModelList {
  providers: ProviderEntry[];
  /** This is the provider that was asked for its models. */
  provider: string;
  baseUrl: string | null;
  models: ModelEntry[];
  /** This says why no models are listed. */
  problem: string | null;
}

export interface ModelListParams {
  provider?: string | null;
  baseUrl?: string | null;
  /** This is a key that the user has just typed for the address. */
  key?: string | null;
  /** If this is false, no key is sent to the address, even if there is a key in the environment. */
  sendKey?: boolean | null;
}

export interface NewSessionParams {
  mode?: "ask" | "edit" | "sandbox" | "plan" | "auto" | null;
  /** This is the session's folder, as a path or a `file:` URI. */
  cwd?: string | null;
  /** If this is true, the session works in a copy of the project. */
  isolated?: boolean;
}

export interface NoticeEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "notice";
  level: "info" | "warning" | "error";
  message: string;
  /** If the notice is about an answer that ended early, this code gives the reason. A `passing` notice is out of date as soon as the run goes on. */
  code?: "cut_short" | "refused" | "host_denied" | "passing" | null;
  remedy?: Remedy | null;
}

export interface OpenParams {
  sessionId: string;
  /** If this is true, the earlier runs of a long session come with only their prompts and answers. A notice follows them, whose remedy brings more. */
  summary?: boolean;
}

export interface OpenResult {
  events: Event[];
  mode: "ask" | "edit" | "sandbox" | "plan" | "auto" | null;
  model: string | null;
  running: boolean;
  cwd: string;
  /** If the session is isolated, this is the folder in the session's copy that corresponds to `cwd`. */
  copyRoot: string | null;
  usage: Usage;
  state: SessionState;
  /** This is what the user had written for the session and not sent, unless another window is writing it now. */
  draft: Draft | null;
}

export interface Original {
  /** This is the file's text without the session's pending changes. It is null if the file has no pending changes. */
  text: string | null;
}

export interface OriginalParams {
  sessionId: string;
  uri: string;
}

export interface Overlap {
  /** Each overlap begins at one of these lines of `oldText`, counted from 1. */
  lines: number[];
  baseText: string | null;
}

/** This names a provider and an address, which both default to the settings. An empty `baseUrl` stands for the provider's own address. */
export interface Place {
  provider?: string | null;
  baseUrl?: string | null;
}

export interface Position {
  line: number;
  character: number;
}

export interface Preview {
  title: string;
  changes?: PreviewChange[] | null;
  command?: string | null;
  cwd?: string | null;
  /** This describes what the answer `session` or `workspace` would allow from now on. If it is absent, any yes counts only once. */
  grant?: string | null;
  /** This is the access that the command would run with. */
  access?: "read" | "confined" | "network" | "full" | null;
  /** This describes `access` in a few words. */
  accessLabel?: string | null;
  /** If this is present, `title` is the model's own question, and these are the answers that the model suggests. Answer with the decision `once`, and with a choice or any other words as the `message`. Only a client that announces `questions` gets this field. */
  choices?: string[] | null;
  /** This says whether the decision may be `sandbox`. */
  offersSandbox?: boolean | null;
}

export interface PreviewChange {
  uri: string;
  oldText: string;
  newText: string;
  /** This is a unified diff without a file header. */
  diff: string;
}

export interface ProblemsParams {
  /** The client should wait for the language servers of these files, and load the files if necessary. After a change, they include files that use a changed name. */
  uris: string[];
  /** These files have just been deleted or moved away, which a language server may not have noticed yet. */
  gone: string[];
}

export interface ProblemsResult {
  /** This lists every file that has problems. A file that is known to have no problems is listed with empty `diagnostics`. */
  files: FileProblems[];
  /** These are the requested URIs that no language server handles. */
  unserved?: string[];
}

export interface Process {
  processId: number;
  command: string;
  /** This time is in ISO 8601 format, in UTC. */
  startedAt: string;
  running: boolean;
  /** The exit code is negative if a signal ended the process. */
  exitCode: number | null;
}

export interface ProcessList {
  processes: Process[];
}

export interface ProcessOutput {
  text: string;
  end: number;
  /** This sentence says how the process has ended. It is null while the process runs. */
  ending: string | null;
}

export interface ProcessOutputParams {
  sessionId: string;
  processId: number;
  /** This is the `end` of an earlier answer. Only the output after it is given. */
  after?: number;
  /** If this is true and there is no output after that, the answer waits up to 20 seconds for some. */
  wait?: boolean;
}

export interface ProcessRef {
  sessionId: string;
  processId: number;
}

export interface PromptList {
  prompts: string[];
}

export interface PromptParams {
  sessionId: string;
  text: string;
  attachments?: Attachment[];
  /** If this is true, the files that the text names with `@` are attached. */
  mentions?: boolean;
  active?: Cursor | null;
  /** If this is true, the text asks for a change to the attached selection, and that change needs no approval. */
  editInPlace?: boolean;
}

export interface PromptRef {
  sessionId: string;
  promptId: string;
}

/** This describes what applying the copy would do to one file. `oldText` or `newText` is null if the file does not exist on that side, or is not text. */
export interface ProposedFile {
  uri: string;
  oldText: string | null;
  newText: string | null;
  note: string | null;
  /** This says why the change would stay in the copy. A file is listed twice if only a part of its change would stay. */
  problem: string | null;
  /** If this is set, `oldText` has the user's side of an overlap, and `newText` has the agent's. */
  overlap: Overlap | null;
}

export interface ProviderEntry {
  id: string;
  name: string;
  description: string;
  /** This is the provider's own address. */
  baseUrl: string | null;
  /** This is the address in the settings, if the settings name this provider. */
  savedBaseUrl: string | null;
  /** This says whether a setup dialog should ask the user for another address than `baseUrl`. */
  asksBaseUrl: boolean;
  /** This is the environment variable that holds the provider's key. It is null if the provider takes no key. */
  keyVariable: string | null;
  hasKey: boolean;
  /** This names the extra of the Python distribution that must be installed before the provider can be used. */
  missingExtra: string | null;
}

export interface ProviderList {
  providers: ProviderEntry[];
}

export interface QueueParams {
  sessionId: string;
  promptIds?: string[] | null;
}

export interface QueuedPrompt {
  promptId: string;
  /** These are the first 2,000 characters of the prompt. */
  text: string;
  attachmentCount: number;
  /** A prompt is `held` after a stop, a failure to start or a restart. A held prompt runs only after `orca/session/resume`. */
  status: "starting" | "queued" | "steering" | "held";
}

export interface Range {
  start: Position;
  end: Position;
}

export interface ReasoningDelta {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "reasoning_delta";
  text: string;
}

export interface Redone {
  /** These are the URIs of the files that were not redone, because they have changed too much since the undo. The next redo tries them again. */
  left: string[];
  summary: string;
}

/** A remedy lets a client offer a button or a command where a notice's `message` names a command for a shell. */
export interface Remedy {
  /** This is the message without that advice. */
  text: string;
  label: string;
  /** This is the slash command to send. */
  command: string;
  /** If the command destroys something, this says what, for the user to confirm. */
  warning?: string | null;
}

/** This is a permission that the user has granted, or a note in the agent's memory. */
export interface Remembered {
  id: string;
  text: string;
  scope: "session" | "workspace" | "user";
}

export interface RememberedList {
  items: Remembered[];
}

export interface RemoveCommentsParams {
  sessionId: string;
  /** If this is left out, all comments that are answered are removed. */
  commentIds?: string[] | null;
}

export interface RenameParams {
  sessionId: string;
  title: string;
}

export interface ResultEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  sessionId: string;
  usage?: Usage | null;
  sessionUsage?: Usage | null;
  type: "result";
  /** This counts the calls of the run that were denied, and the hosts that were refused with nobody to ask. */
  denied?: number | null;
  status: "completed" | "cancelled" | "max_turns";
  text: string;
  /** This is `text` with hidden characters written out and with LF line endings. It is absent if it equals `text`. */
  shownText?: string | null;
}

/** This event says that the model call will be tried again. The client should drop the deltas of the current turn. */
export interface RetryEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "retry";
  attempt: number;
  delaySeconds: number;
  message: string;
}

export interface ReviewListParams {
  sessionId: string;
  diffs?: boolean;
  /** If this is true, the session's own changes are followed by the changes of the latest other sessions in the open folders. */
  all?: boolean;
  /** If this is given, only the changes in this file are listed. */
  uri?: string | null;
  /** If this is true, what a call has done to over 50 files is listed with `isBrief`, except in files that are open or have other changes. The list changes when such a file is opened. */
  summary?: boolean;
}

export interface ReviewListResult {
  changes: Change[];
  groups: ChangeGroup[];
  canRedo: boolean;
}

export interface ReviewParams {
  sessionId: string;
  /** These are the ids of the changes to keep or undo. If this is left out, the request is for all changes. */
  changeIds?: string[] | null;
}

export interface RewindParams {
  sessionId: string;
  keepPrompts: number;
  undoFiles?: boolean;
  /** If this is true, the changes that only happened while a command ran are undone too. */
  includeUncertain?: boolean;
}

export interface RewindPreview {
  /** These are the URIs of the files that the rewind would change. */
  uris: string[];
  /** This says in one sentence what the rewind would change. */
  summary: string;
  notUndone: string[];
}

export interface RewindPreviewParams {
  sessionId: string;
  keepPrompts: number;
}

export interface Rewound {
  conflicts: string[];
  /** This says what was undone. */
  summary: string;
  /** These sentences describe everything that was not taken back. */
  notUndone: string[];
  /** These files keep changes that only happened while a command ran. A client offers to undo each of them, or all. */
  uncertain: UncertainFile[];
  /** This is the question with which to offer the `uncertain` files, if there are any. */
  offer: string | null;
  /** This is the first prompt that the rewind dropped, with the steering of its run. The client can put it back into the input. */
  prompt: WithdrawnPrompt | null;
}

export interface SaveAdvice {
  /** This is true if the file is newer than the editor knows, but the buffer has everything that is in the file. The save then needs no warning. */
  isMerged: boolean;
}

export interface SaveResult {
  saved: boolean;
}

export interface SendCommentsParams {
  sessionId: string;
  /** If this is left out, all of the user's comments that are waiting are sent. To fix a finding, name it. */
  commentIds?: string[] | null;
  /** This is what the user has to say about all of them. */
  text?: string;
}

export interface SendParams {
  sessionId: string;
  text: string;
  attachments?: Attachment[];
  /** If this is true, the files that the text names with `@` are attached. */
  mentions?: boolean;
  active?: Cursor | null;
  /** If this is true, the text asks for a change to the attached selection, and that change needs no approval. */
  editInPlace?: boolean;
  /** If this is true, the prompt waits for the end of a run that is under way, instead of steering that run. */
  queue?: boolean;
  /** This says how long ago the user began to type the text. If that was before a question came, it is no answer. */
  typingSeconds?: number;
  /** This is the provider, address and key to use for `/model NAME`, if the user has just chosen new ones. */
  place?: Choice | null;
}

export interface Sent {
  /** This says what became of the text. `answered` means that it was a yes, a no or an answer to the open question. `done` means that it was a command which the daemon carried out, and `command` that the client has to carry it out. */
  outcome: "started" | "queued" | "steering" | "answered" | "done" | "command" | "withdrawn" | "unsent";
  promptId?: string | null;
  command?: string | null;
  argument?: string | null;
  /** This says why the outcome is `unsent`, unless an `error` event has already given the reason. */
  message?: string | null;
}

export interface Servers {
  urls: string[];
}

export interface SessionRef {
  sessionId: string;
}

export interface SessionState {
  sessionId: string;
  /** The activity `waiting` means that the session waits for the user's answer. */
  activity: "idle" | "working" | "waiting";
  mode: "ask" | "edit" | "sandbox" | "plan" | "auto";
  model: string | null;
  /** This is the reasoning effort that the session or the config sets. It is null if neither sets one. */
  effort: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
  queue: QueuedPrompt[];
  /** These are the subagents that have not ended yet, at any depth. */
  subagents: Subagent[];
  /** These calls wait for an answer: the one that is being asked about, those in line, and their subagents. */
  waitingCallIds: string[];
  changeCount: number;
  promptCount: number;
  isolated: boolean;
  /** This is the number of files in the session's copy that hold work which the project does not have. */
  unappliedCount: number;
  /** If a plan waits for approval, this is the mode in which `/approve` would carry out the plan. */
  planMode: "ask" | "edit" | "sandbox" | "plan" | "auto" | null;
  /** This is the model's plan, as a checklist. */
  todo: TodoItem[];
  /** This is the mode that was chosen for this session. It is null if `mode` comes from the config, or is the default. */
  chosenMode: "ask" | "edit" | "sandbox" | "plan" | "auto" | null;
  /** If work would go on after this client has left, these lines say so, and say how to come back and how to stop it. */
  leavingNote: string | null;
}

export interface SessionSummary {
  sessionId: string;
  title: string;
  /** This time is in ISO 8601 format, in UTC. */
  updatedAt: string;
  cwd: string | null;
  isolated: boolean;
  /** This is the first of the listed values that is true of the session. `unapplied` means that the session's copy holds work that the project lacks, and `unreviewed` that its changes in the project await review. A session whose last run ended with nobody looking is `failed` or `finished` until it is opened. One that is `serving` has a background process. */
  standing: "waiting" | "working" | "failed" | "unapplied" | "unreviewed" | "finished" | "serving" | "done";
  /** This describes `standing` in a few words. It is empty for `done`. */
  standingLabel: string;
}

export interface ShellParams {
  sessionId: string;
  command: string;
}

export interface SlashCommand {
  name: string;
  description: string;
  hint: string;
  /** The source `command` means a Markdown file. */
  source: "builtin" | "skill" | "command" | "mcp";
}

export interface StatusParams {
  /** This is the path of the folder to report on. The default is the first workspace folder. */
  cwd?: string | null;
}

export interface StatusResult {
  ready: boolean;
  problems: string[];
  provider: string | null;
  model: string | null;
  mode: "ask" | "edit" | "sandbox" | "plan" | "auto" | null;
  trusted: boolean;
  warnings: string[];
  /** These are the names of the folder's settings that wait for a yes to `trustQuestion`. */
  ignoredSettings: string[];
  mcpServers: McpServer[];
  mcpServersOff: string[];
  modes: ModeEntry[];
  efforts: EffortEntry[];
  /** If the folder or its new settings are not trusted, this is the question to ask the user. It lists everything that a yes would apply. */
  trustQuestion?: string | null;
  /** If the problem is a mistake in a config file, this is the URI of that file. */
  brokenFile?: string | null;
  /** This says why commands cannot be confined on this machine, and how to fix the problem. */
  sandboxProblem?: string | null;
}

export interface SteerParams {
  sessionId: string;
  text: string;
  attachments?: Attachment[];
  /** If this is true, the files that the text names with `@` are attached. */
  mentions?: boolean;
}

export interface Subagent {
  callId: string;
  name: string;
  /** A subagent that is `waiting` needs the user's answer, now or after earlier questions. */
  status: "working" | "waiting";
}

export interface Summary {
  summary: string;
}

export interface TodoItem {
  text: string;
  status: "pending" | "in_progress" | "completed";
}

export interface ToolCallEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "tool_call";
  callId: string;
  name: string;
  arguments: Record<string, JsonValue>;
  /** This is the word to show for the call, such as "Read". It is the tool's name if the tool declares no verb. */
  verb: string;
  kind: "read" | "edit" | "move" | "delete" | "search" | "execute" | "fetch" | "think" | "other";
  /** This sums up the arguments in one short line. */
  summary: string;
  /** This is the command, the code or the arguments in full, to show when the call is opened. It is cut if long. */
  inputText?: string | null;
  /** In the modes `sandbox` and `plan`, this is the access that a command is expected to run with. The `display` of the call's result says which access the command really had. */
  access?: "read" | "confined" | "network" | "full" | null;
  /** This describes `access` in a few words. */
  accessLabel?: string | null;
}

export interface ToolProgressEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "tool_progress";
  callId: string;
  text: string;
}

export interface ToolResultEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "tool_result";
  callId: string;
  name: string;
  output: string;
  isError: boolean;
  display?: Display | null;
  /** If the call was denied, this gives the reason in words meant for the user. */
  denial?: string | null;
}

export interface TrustParams {
  uri: string;
  trusted: boolean;
  /** This is the `trustQuestion` that the user has said yes to. The request fails if the settings have changed since. */
  question?: string | null;
  /** If this is true, the user is still asked about settings that changed since the folder was trusted. It is meant for a client that mirrors its editor's trust. */
  onlyIfNew?: boolean;
}

export interface UncertainFile {
  uri: string;
  label: string;
  /** Undoing these ids undoes the file's uncertain changes. */
  changeIds: string[];
}

export interface UndoParams {
  sessionId: string;
  /** These are the ids of the changes to keep or undo. If this is left out, the request is for all changes. */
  changeIds?: string[] | null;
  /** If this is true, the changes are undone even if somebody has edited them since. `orca/review/redo` brings back the text that such an undo replaces. */
  force?: boolean;
  /** If this is true, an undo without `changeIds` also takes the changes that only happened while a command ran. */
  includeUncertain?: boolean;
  /** This is the user's reason. It becomes a comment on the first of `changeIds`, and waits to be sent like any. */
  because?: string;
}

export interface UndoResult {
  conflicts: string[];
  /** This says what was undone. */
  summary: string;
  /** These sentences describe everything that was not taken back. */
  notUndone: string[];
  /** These files keep changes that only happened while a command ran. A client offers to undo each of them, or all. */
  uncertain: UncertainFile[];
  /** This is the question with which to offer the `uncertain` files, if there are any. */
  offer: string | null;
}

/** This is what one undo replaced in one file, which can be brought back until the session is deleted. */
export interface UndoneFile {
  undoneId: string;
  uri: string;
  /** This names the file, and says what the undo did to it. */
  label: string;
  undoneAt: string | null;
}

export interface UndoneFiles {
  /** The newest come first. */
  files: UndoneFile[];
}

export interface UnsavedNotebooks {
  /** These are the URIs of all notebooks with unsaved cells. */
  unsaved: string[];
}

export interface Usage {
  /** This count includes the cached tokens. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  /** This is the cost in US dollars, if the provider reports it. */
  cost?: number | null;
}

/** This event reports the usage of one model call. */
export interface UsageEvent {
  /** This count includes the cached tokens. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  /** This is the cost in US dollars, if the provider reports it. */
  cost?: number | null;
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "usage";
}

export interface UserEvent {
  seq: number;
  /** If a subagent produced the event, this is the id of the `subagent` call that started the subagent. */
  parentCallId?: string | null;
  type: "user";
  promptId: string;
  text: string;
  attachments: Attached[];
  steered: boolean;
  /** This is true if a command such as `/retry` has sent the text, so that it does not belong in the input's history. */
  isStock?: boolean | null;
}

export interface VersionedDocumentId {
  uri: string;
  version: number;
}

export interface Withdrawn {
  prompts: WithdrawnPrompt[];
}

export interface WithdrawnPrompt {
  promptId: string;
  text: string;
  attachments: Attachment[];
}

/** This is a part of a change, cut down to the words that differ. */
export interface Word {
  range: Range;
  oldText: string;
  /** This is `oldText` with hidden characters written out and with LF line endings. */
  shownOldText: string;
}

export type Event = UserEvent | AssistantDelta | ReasoningDelta | AssistantEvent | RetryEvent | ToolCallEvent | ToolProgressEvent | ToolResultEvent | FileChangedEvent | NoticeEvent | UsageEvent | ContextEvent | ResultEvent | ErrorEvent;

export interface ClientRequests {
  "orca/status": { params: StatusParams; result: StatusResult };
  "orca/provider/list": { params: Empty; result: ProviderList };
  "orca/model/list": { params: ModelListParams; result: ModelList };
  "orca/config/set": { params: ConfigParams; result: ConfigResult };
  "orca/auth/find": { params: Place; result: KeySource };
  "orca/auth/set": { params: AuthParams; result: null };
  "orca/workspace/trust": { params: TrustParams; result: null };
  "orca/mcp/control": { params: McpControlParams; result: McpControlled };
  "orca/command/list": { params: SessionRef; result: CommandList };
  "orca/file/search": { params: FileSearchParams; result: FileList };
  "orca/prompt/list": { params: Empty; result: PromptList };
  "orca/session/new": { params: NewSessionParams; result: SessionRef };
  "orca/session/prompt": { params: PromptParams; result: ResultEvent | ErrorEvent };
  "orca/session/steer": { params: SteerParams; result: null };
  "orca/session/send": { params: SendParams; result: Sent };
  "orca/session/withdraw": { params: QueueParams; result: Withdrawn };
  "orca/session/draft": { params: DraftParams; result: null };
  "orca/session/resume": { params: QueueParams; result: null };
  "orca/session/cancel": { params: SessionRef; result: null };
  "orca/subagent/stop": { params: CallRef; result: null };
  "orca/prompt/get": { params: PromptRef; result: WithdrawnPrompt };
  "orca/session/configure": { params: ConfigureParams; result: null };
  "orca/session/compact": { params: CompactParams; result: null };
  "orca/session/list": { params: ListParams; result: ListResult };
  "orca/session/open": { params: OpenParams; result: OpenResult };
  "orca/session/shell": { params: ShellParams; result: null };
  "orca/session/detach": { params: SessionRef; result: null };
  "orca/session/rewind": { params: RewindParams; result: Rewound };
  "orca/session/previewRewind": { params: RewindPreviewParams; result: RewindPreview };
  "orca/session/fork": { params: ForkParams; result: Forked };
  "orca/session/rename": { params: RenameParams; result: null };
  "orca/session/export": { params: SessionRef; result: Exported };
  "orca/session/close": { params: CloseParams; result: null };
  "orca/session/delete": { params: DeleteParams; result: null };
  "orca/session/apply": { params: ApplyParams; result: Applied };
  "orca/session/diff": { params: SessionRef; result: CopyDiff };
  "orca/session/branch": { params: BranchParams; result: Summary };
  "orca/session/discard": { params: SessionRef; result: null };
  "orca/review/list": { params: ReviewListParams; result: ReviewListResult };
  "orca/review/original": { params: OriginalParams; result: Original };
  "orca/review/keep": { params: ReviewParams; result: Conflicts };
  "orca/review/undo": { params: UndoParams; result: UndoResult };
  "orca/review/redo": { params: SessionRef; result: Redone };
  "orca/review/undone": { params: SessionRef; result: UndoneFiles };
  "orca/review/bringBack": { params: BringBackParams; result: BroughtBack };
  "orca/review/commitMessage": { params: SessionRef; result: CommitMessage };
  "orca/comment/add": { params: AddCommentParams; result: AddedComment };
  "orca/comment/list": { params: SessionRef; result: CommentList };
  "orca/comment/edit": { params: EditCommentParams; result: null };
  "orca/comment/remove": { params: RemoveCommentsParams; result: null };
  "orca/comment/send": { params: SendCommentsParams; result: Sent };
  "orca/process/list": { params: SessionRef; result: ProcessList };
  "orca/process/open": { params: SessionRef; result: Servers };
  "orca/process/output": { params: ProcessOutputParams; result: ProcessOutput };
  "orca/process/stop": { params: ProcessRef; result: null };
  "orca/grant/list": { params: SessionRef; result: RememberedList };
  "orca/grant/revoke": { params: ForgetParams; result: null };
  "orca/memory/list": { params: SessionRef; result: RememberedList };
  "orca/memory/forget": { params: ForgetParams; result: null };
  "orca/editor/willSave": { params: DocumentId; result: SaveAdvice };
}

export interface ClientNotifications {
  "orca/editor/state": { params: EditorState };
  "orca/editor/held": { params: HeldLines };
  "orca/editor/notebooks": { params: UnsavedNotebooks };
}

export interface DaemonRequests {
  "orca/approval": { params: ApprovalParams; result: ApprovalResult };
  "orca/editor/save": { params: VersionedDocumentId; result: SaveResult };
  "orca/editor/problems": { params: ProblemsParams; result: ProblemsResult };
  "orca/editor/language": { params: LanguageParams; result: LanguageResult };
  "orca/editor/diagnostics": { params: DocumentId; result: DiagnosticsResult };
}

export interface DaemonNotifications {
  "orca/event": { params: EventParams };
  "orca/session/state": { params: SessionState };
  "orca/session/rebuilt": { params: SessionRef };
  "orca/stopping": { params: Empty };
  "orca/review/changed": { params: SessionRef };
  "orca/comment/changed": { params: SessionRef };
  "orca/process/changed": { params: SessionRef };
  "orca/approval/withdrawn": { params: CallRef };
}
