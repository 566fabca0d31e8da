// The lists above the input: the model's plan, running processes, and what waits to be sent.
import type { Process, QueuedPrompt, TodoItem } from "../src/protocol";
import { button, fill, h, icon, iconButton, onChange } from "./dom";
import { Fold } from "./fold";
import { command, post } from "./host";

export interface Tray<T> {
  element: HTMLElement;
  show: (items: T[]) => void;
}

const MARKS = { pending: "circle-large-outline", in_progress: "arrow-right", completed: "pass-filled" } as const;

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
    const step = items.find(({ status }) => status === "in_progress")?.text;
    fold.element.hidden = !items.length;
    fold.label("chevron-right", title, title, step && h("span", { className: "subject", title: step }, step));
    fill(fold.body, h("div", { role: "list", ariaLabel: "Plan" }, ...items.map(row)));
  };
  return { element: fold.element, show: onChange(show) };
}

/** Returns the tray that offers to carry out the plan that the model has just made. */
export function planApproval(): { element: HTMLElement; show: (modeName: string | null) => void } {
  const element = h("div", { className: "plan-approval", role: "group", ariaLabel: "The plan is ready" });
  const show = (modeName: string | null): void => {
    const approve = button("primary", command("chat.approve"), "Approve the plan");
    fill(element, approve, h("span", "fine", `It goes on in ${modeName ?? ""} mode.`)).hidden = !modeName;
  };
  return { element, show: onChange(show) };
}

/** Returns the row that leads to the folder's settings that wait for the user's yes. */
export function newSettings(): Tray<string> {
  const element = h("div", { className: "item settings-row", role: "group", ariaLabel: "New settings", hidden: true });
  const show = (names: string[]): void => {
    const text = `Settings not applied: ${names.join(", ")}`;
    const review = button("secondary", command("setup.trust"), "Review…");
    fill(element, icon("shield"), h("span", { className: "name", title: text }, text), review).hidden = !names.length;
  };
  return { element, show: onChange(show) };
}

/** Returns the row that leads to a settings file with a mistake. An empty chat shows a whole screen about it instead. */
export function brokenSettings(): { element: HTMLElement; show: (isBroken: boolean) => void } {
  const element = h(
    "div",
    { className: "item settings-row", role: "group", ariaLabel: "Broken settings", hidden: true },
    icon("warning"),
    h("span", "name", "A settings file has a mistake"),
    button("secondary", command("setup.mend"), "Open the file"),
  );
  return { element, show: (isBroken) => void (element.hidden = !isBroken) };
}

export function runningProcesses(): Tray<Process> {
  const element = h("div", { className: "tray", role: "list", ariaLabel: "Running in the background" });
  const row = ({ processId, command: line }: Process): HTMLElement => {
    const text = line.slice(0, 200);
    const open = button("name", () => post({ type: "showProcess", id: processId }), h("span", "", text));
    open.title = `Show the output of ${text}`;
    return h(
      "div",
      { className: "item", role: "listitem" },
      icon("server-process"),
      open,
      iconButton("globe", "Open in the browser", command("process.open")),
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
  const element = h("div", { className: "unsent", role: "list", ariaLabel: "Waiting to be sent" });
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
