// The rows about whole chats: the others that are under way, and this one's copy of the project.
import type { SessionSummary } from "../src/protocol";
import { button, fill, h, icon, iconButton, onChange } from "./dom";
import { Fold } from "./fold";
import { command, post } from "./host";
import type { Tray } from "./trays";
import { plural } from "./words";

const MARKS = {
  waiting: "question",
  failed: "error",
  finished: "bell-dot",
  working: "loading",
  serving: "server-process",
  unapplied: "git-pull-request",
  unreviewed: "diff",
  done: "check",
} as const;
const OPEN_UP_TO = 2;

export function otherChats(): Tray<SessionSummary> {
  const fold = new Fold("tray chats", () => undefined);
  const row = ({ sessionId, title, standing, standingLabel }: SessionSummary): HTMLElement => {
    const show = (): void => post({ type: "showChat", sessionId });
    const open = button(
      "name",
      show,
      h("span", "", title),
      h("span", "dim", standingLabel.replace(/^done, (with|and) /, "")),
    );
    open.title = `${title}: ${standingLabel}`;
    return h("div", `item ${standing}`, icon(MARKS[standing]), open);
  };
  const show = (chats: SessionSummary[]): void => {
    const waiting = chats.filter(({ standing }) => standing === "waiting").length;
    const title = plural(chats.length, "other chat") + (waiting ? `, ${waiting} waiting for you` : "");
    fold.element.hidden = !chats.length;
    fold.label("chevron-right", title, title);
    fill(fold.body, ...chats.map(row));
    fold.suggest(chats.length <= OPEN_UP_TO || waiting > 0);
  };
  return { element: fold.element, show: onChange(show) };
}

export function ownCopy(): { element: HTMLElement; show: (now: [number | null, boolean]) => void } {
  const element = h("div", { className: "tray own-copy", role: "group", ariaLabel: "This chat's copy" });
  const show = ([count, isRunning]: [number | null, boolean]): void => {
    const diff = button("name", command("copy.diff"), h("span", "", `${plural(count ?? 0, "file")} to apply`));
    diff.title = "Show all that Apply would bring";
    const actions = [
      iconButton("git-branch", "Keep as a branch", command("copy.branch")),
      iconButton("trash", "Discard the copy", command("copy.discard")),
      button("primary", command("copy.apply"), "Apply"),
    ];
    const parts = count && !isRunning ? [diff, ...actions] : [h("span", "name dim", "Works in its own copy")];
    fill(element, h("div", "item", icon("repo-clone"), ...parts)).hidden = count === null;
  };
  return { element, show: onChange(show) };
}
