// The lists above the input: changed files, the model's plan, running processes, and what waits to be sent.
import type { ChangedFile } from "../src/messages";
import type { Process, QueuedPrompt, TodoItem } from "../src/protocol";
import { diffStat } from "./code";
import { button, fill, h, icon, iconButton, onChange } from "./dom";
import { Fold } from "./fold";
import { command, post } from "./host";
import { baseName, plural } from "./words";

export interface Tray<T> {
  element: HTMLElement;
  show: (items: T[]) => void;
}

const OPEN_UP_TO = 4;

export function changedFiles(): { element: HTMLElement; show: (now: [ChangedFile[], boolean]) => void } {
  const fold = new Fold("tray files", () => undefined);
  const opened = new Set<string>();
  const show = ([files, canRedo]: [ChangedFile[], boolean]): void => {
    fold.element.hidden = !files.length && !canRedo;
    const count = new Set(files.filter(({ undo }) => undo !== "no").map(({ uri }) => uri)).size;
    const title = files.length ? (count ? `${plural(count, "file")} changed` : "No file changed") : "Changes undone";
    const isUndoable = files.some(({ isOwn, undo }) => isOwn && undo !== "no");
    const settle = (kind: string, verb: "Keep" | "Undo", title: string): HTMLElement => {
      const made = button(kind, command(verb === "Keep" ? "review.keepAll" : "review.undoAll"), `${verb} All`);
      return Object.assign(made, { title, ariaLabel: `${verb} all changes` });
    };
    const actions = h(
      "span",
      "actions",
      canRedo && iconButton("redo", "Redo what was last undone", command("review.redo")),
      count > 0 && iconButton("diff-multiple", "Show all changes", command("review.diffAll")),
      files.length > 0 && settle("primary", "Keep", "Keep all the changes in this list"),
      isUndoable && settle("secondary", "Undo", "Undo all the changes of this chat"),
    );
    fold.label("chevron-right", title, title, actions);
    const rows = [...Map.groupBy(files, (file) => file.callId ?? file)];
    fill(fold.body, ...rows.map(([key, own]) => (typeof key === "string" ? groupRow(key, own, opened) : fileRow(key))));
    fold.suggest(rows.length <= OPEN_UP_TO);
  };
  return { element: fold.element, show: onChange(show) };
}

/**
 * Returns one row for the many files that one command changed. `opened` keeps the row open when the list is drawn
 * again.
 */
function groupRow(callId: string, files: ChangedFile[], opened: Set<string>): HTMLElement {
  const fold = new Fold("group", () => fill(fold.body, ...files.map(fileRow)));
  const [text, count] = [files[0]?.command ?? "", plural(files.length, "file")];
  const settle = (verb: "keep" | "undo") => () => post({ type: "settleGroup", verb, callId });
  fold.label(
    "chevron-right",
    count,
    `${count} changed by ${text}`,
    h("span", { className: "subject", title: text }, text),
    iconButton("check", `Keep what ${text} changed`, settle("keep")),
    iconButton("discard", `Undo what ${text} changed`, settle("undo")),
  );
  fold.row.addEventListener("click", () => (fold.isOpen ? opened.add(callId) : opened.delete(callId)));
  fold.suggest(opened.has(callId));
  return fold.element;
}

function fileRow({ uri, label, added, removed, note, command: origin, undo, callId, isOwn }: ChangedFile): HTMLElement {
  const name = baseName(label);
  const about = [label.slice(0, -name.length - 1), note, !isOwn && "another chat"].filter(Boolean).join(" · ");
  const where = h("span", "dim", about);
  const open = button(
    "name",
    undo === "no" ? () => undefined : command("review.diff", uri),
    h("span", "", name),
    where,
  );
  open.title =
    undo === "no" ? `${note}. Orca cannot undo that.` : `Show the changes in ${label}${origin ? `, by ${origin}` : ""}`;
  return h(
    "div",
    "item",
    open,
    added + removed > 0 && diffStat(added, removed),
    iconButton("check", `Keep ${name}`, command("review.keepFile", uri)),
    undo === "plain" && iconButton("discard", `Undo ${name}`, command("review.undoFile", uri)),
    undo === "forced" && iconButton("discard", `Undo ${name} anyway`, command("review.undoAnyway", uri)),
    origin && !callId && h("div", { className: "origin dim", title: origin }, `by ${origin}`),
  );
}

const MARKS = { pending: "circle-large-outline", in_progress: "arrow-right", completed: "pass-filled" } as const;
const OPEN_PLAN_UP_TO = 8;

export function checklist(): Tray<TodoItem> {
  const fold = new Fold("tray plan", () => undefined);
  const row = ({ text, status }: TodoItem): HTMLElement =>
    h(
      "div",
      { className: `item ${status}`, role: "listitem", ariaLabel: `${text}, ${status.replace("_", " ")}` },
      icon(MARKS[status]),
      h("span", { className: "name", title: text }, text),
    );
  const show = (items: TodoItem[]): void => {
    const done = items.filter(({ status }) => status === "completed").length;
    const title = `Plan: ${done} of ${items.length} done`;
    fold.element.hidden = !items.length;
    fold.label("chevron-right", title, title);
    fill(fold.body, h("div", { role: "list", ariaLabel: "Plan" }, ...items.map(row)));
    fold.suggest(done < items.length && items.length <= OPEN_PLAN_UP_TO);
  };
  return { element: fold.element, show: onChange(show) };
}

/** Returns the tray that offers to carry out the plan that the model has just made. */
export function planApproval(): { element: HTMLElement; show: (modeName: string | null) => void } {
  const element = h("div", { className: "tray plan-approval", role: "group", ariaLabel: "The plan is ready" });
  const show = (modeName: string | null): void => {
    const approve = button("primary", command("chat.approve"), "Approve the plan");
    fill(element, approve, h("span", "fine", `It goes on in ${modeName ?? ""} mode.`)).hidden = !modeName;
  };
  return { element, show: onChange(show) };
}

export function runningProcesses(): Tray<Process> {
  const element = h("div", { className: "tray waiting", role: "list", ariaLabel: "Running in the background" });
  const row = ({ processId, command: line }: Process): HTMLElement => {
    const text = line.slice(0, 200);
    return h(
      "div",
      { className: "item", role: "listitem" },
      icon("server-process"),
      h("span", { className: "name", title: text }, text),
      h("span", "dim", "running"),
      iconButton("debug-stop", `Stop ${text}`, () => post({ type: "stopProcess", id: processId })),
    );
  };
  return { element, show: onChange((all: Process[]) => (fill(element, ...all.map(row)).hidden = !all.length)) };
}

const WAITING = {
  starting: ["loading", "starting"],
  queued: ["list-ordered", "queued"],
  steering: ["indent", "next turn"],
  held: ["debug-pause", "not sent"],
} as const;

export function waitingPrompts(): Tray<QueuedPrompt> {
  const element = h("div", { className: "tray waiting", role: "list", ariaLabel: "Waiting to be sent" });
  const row = ({ promptId, text, status }: QueuedPrompt): HTMLElement =>
    h(
      "div",
      { className: "item", role: "listitem" },
      icon(WAITING[status][0]),
      h("span", "name", text.slice(0, 200)),
      h("span", "dim", WAITING[status][1]),
      status === "held" && iconButton("send", "Send now", () => post({ type: "resume", promptId })),
      iconButton("close", "Withdraw", () => post({ type: "withdraw", promptId })),
    );
  return { element, show: onChange((all: QueuedPrompt[]) => (fill(element, ...all.map(row)).hidden = !all.length)) };
}
