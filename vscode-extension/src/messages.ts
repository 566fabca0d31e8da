// What the extension and its panel say to each other.
import type {
  ApprovalParams,
  ApprovalResult,
  Attachment,
  ChangeGroup,
  Event,
  Process,
  QueuedPrompt,
  Remedy,
  SessionSummary,
  StatusResult,
  TodoItem,
  Usage,
} from "./protocol";

export type Effort = StatusResult["efforts"][number]["id"];
export type Mode = NonNullable<StatusResult["mode"]>;

export type Phase =
  | { kind: "starting" | "ready" }
  | { kind: "missing" | "outdated" | "installing" | "stopped"; message: string; detail?: string };

export interface Chip {
  label: string;
  attachment: Attachment;
  /** This is true for the editor's present selection, which the user has not attached themselves. */
  isLive?: boolean;
}

export interface Draft {
  text: string;
  chips: Chip[];
}

export interface Question extends ApprovalParams {
  id: number;
}

/** This names changes of one chat. An action on changes takes one of these, so that it cannot reach another chat's. */
export interface NamedChanges {
  sessionId: string;
  changeIds: string[];
}

/** `force` undoes changes even if they were edited since, and `restore` puts the user's missing text back. */
export type Verb = "keep" | "undo" | "force" | "restore";

/** This is all that waits for review, arranged as the panel shows it. */
export interface ChangeList {
  missing: MissingText[];
  certain: ChangeRow[];
  uncertain: ChangeRow[];
}

export type ChangeRow = ChangedFile | ChangedByCall;

/** This is typing of the user's that went missing while a command ran. */
export interface MissingText extends NamedChanges {
  label: string;
  text: string;
}

export interface ChangedByCall extends ChangeGroup {
  files: ChangedFile[];
  isOwn: boolean;
}

export interface ChangedFile extends NamedChanges {
  uri: string;
  label: string;
  added: number;
  removed: number;
  note: string;
  /** This says which command changed the file, unless a file tool did or the row's group says it. */
  origin: string | null;
  hasDiff: boolean;
  /**
   * This says how the file can be undone. It is `forced` if somebody has typed over a change, and `no` for what git
   * did.
   */
  undo: "plain" | "forced" | "no";
  /** This is false if the changes are another chat's. */
  isOwn: boolean;
}

export interface Completion {
  label: string;
  detail: string;
  insert: string;
  icon?: string;
  /** This chip is attached when the user chooses the completion. */
  chip?: Chip;
}

/** This counts the user's comments that wait, the findings that wait, and the comments that have been answered. */
export interface CommentCounts {
  unsent: number;
  findings: number;
  answered: number;
}

export interface ViewState {
  phase: Phase;
  status: StatusResult | null;
  hasFolder: boolean;
  mode: Mode;
  model: string | null;
  effort: Effort;
  isRunning: boolean;
  waiting: QueuedPrompt[];
  /** These calls wait for the user's answer. */
  waitingCallIds: string[];
  todo: TodoItem[];
  question: Question | null;
  /** If a plan waits to be approved, this is the mode that would carry it out. */
  planMode: Mode | null;
  changes: ChangeList;
  canRedo: boolean;
  comments: CommentCounts;
  /** This counts the files in the chat's copy that have work that the project lacks. It is null if there is no copy. */
  unapplied: number | null;
  otherChats: SessionSummary[];
  processes: Process[];
  selection: Chip | null;
}

export type ToPanel =
  | { type: "state"; state: ViewState }
  | { type: "reset"; events: Event[]; usage: Usage }
  | { type: "events"; events: Event[] }
  | { type: "draft"; draft: Draft }
  | { type: "completions"; word: string; items: Completion[] }
  | { type: "images"; promptId: string; attachments: Attachment[] }
  | { type: "answerKey"; position: number }
  | { type: "focus" };

/** These are the only commands that the panel can run. */
export const PANEL_COMMANDS = [
  "chat.approve",
  "chat.effort",
  "chat.mode",
  "chat.pick",
  "chat.retry",
  "chat.stop",
  "comment.closeAnswered",
  "comment.send",
  "comment.show",
  "copy.apply",
  "copy.branch",
  "copy.diff",
  "copy.discard",
  "daemon.install",
  "daemon.log",
  "daemon.restart",
  "daemon.settings",
  "process.open",
  "review.diffAll",
  "review.keepAll",
  "review.keepOthers",
  "review.redo",
  "review.undoAll",
  "review.undone",
  "setup.folder",
  "setup.local",
  "setup.mcp",
  "setup.mend",
  "setup.model",
  "setup.provider",
  "setup.trust",
  "setup.walkthrough",
] as const;

export type PanelCommand = (typeof PANEL_COMMANDS)[number];

export type FromPanel =
  | { type: "ready" }
  | { type: "focused"; hasFocus: boolean }
  | { type: "remedy"; remedy: Remedy }
  | { type: "stopSubagent"; callId: string }
  | { type: "send"; draft: Draft; queue: boolean; typingSeconds: number }
  | { type: "withdraw" | "resume" | "images"; promptId: string }
  | { type: "settle"; verb: Verb; named: NamedChanges }
  | { type: "compare"; uri: string; sessionId: string }
  | { type: "showChat"; sessionId: string }
  | { type: "showProcess" | "stopProcess"; id: number }
  | { type: "answer"; id: number; answer: ApprovalResult }
  | { type: "preview"; id: number }
  | { type: "complete"; word: string }
  | { type: "rewind" | "fork"; keepPrompts: number }
  | { type: "open"; path: string }
  | { type: "copy" | "insert"; text: string }
  | { type: "attach"; uris: string[] }
  | { type: "input"; text: string; chips?: Chip[] }
  | { type: "command"; name: PanelCommand };
