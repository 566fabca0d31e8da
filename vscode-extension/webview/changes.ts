// The trays of what waits for review: the user's missing text, the agent's changes, and the uncertain changes.
import type {
  ChangedByCall,
  ChangedFile,
  ChangeList,
  ChangeRow,
  MissingText,
  NamedChanges,
  Verb,
} from "../src/messages";
import { diffStat } from "./code";
import { button, fill, h, iconButton, onChange } from "./dom";
import { Fold } from "./fold";
import { command, post } from "./host";
import type { Tray } from "./trays";
import { baseName, plural } from "./words";

const OPEN_UP_TO = 6;
const MAX_TITLE_CHARS = 120;

/** This holds the groups that the user has opened or closed, so that they stay so when the list is drawn again. */
type Choices = Map<string, boolean>;

/** Returns the tray of the agent's own changes. Its first row has the actions on a whole chat. */
export function certainChanges(): { element: HTMLElement; show: (now: [ChangeList, boolean]) => void } {
  const fold = new Fold("tray files", () => undefined);
  const choices: Choices = new Map();
  const show = ([list, canRedo]: [ChangeList, boolean]): void => {
    const { certain, uncertain } = list;
    fold.element.hidden = !certain.length && !uncertain.length && !canRedo;
    const title = changesTitle(list);
    fold.label("chevron-right", title, title, chatActions(filesOf([...certain, ...uncertain]), canRedo));
    fill(fold.body, ...certain.map((each) => row(each, choices)));
    const shownRows = certain.flatMap((each): ChangeRow[] => ("files" in each && !each.folded ? each.files : [each]));
    fold.suggest(shownRows.length <= OPEN_UP_TO);
  };
  return { element: fold.element, show: onChange(show) };
}

/** Returns the tray of what changed while a command ran, which the user or another program may have done. */
export function uncertainChanges(): Tray<ChangeRow> {
  const element = h("div", { className: "tray uncertain", role: "group", ariaLabel: "Uncertain changes" });
  const choices: Choices = new Map();
  const show = (rows: ChangeRow[]): void => {
    fill(element, ...rows.map((each) => row(each, choices))).hidden = !rows.length;
  };
  return { element, show: onChange(show) };
}

/** Returns the tray of the user's typing that went missing while a command ran. */
export function missingText(): Tray<MissingText> {
  const element = h("div", { className: "tray missing", role: "group", ariaLabel: "Your text" });
  const entry = (missing: MissingText): HTMLElement => {
    const { label, text } = missing;
    const act = (kind: string, name: string, verb: Verb): HTMLElement =>
      Object.assign(button(kind, settle(verb, missing), name), { ariaLabel: `${name} your text in ${label}` });
    const name = h("span", { className: "name", title: label }, h("b", "", "Your text"), h("span", "dim", label));
    const actions = h("span", "actions", act("primary", "Restore", "restore"), act("secondary", "Dismiss", "keep"));
    return h("div", "", h("div", "item", name, actions), h("pre", "", text));
  };
  return { element, show: onChange((all: MissingText[]) => (fill(element, ...all.map(entry)).hidden = !all.length)) };
}

export function changesTitle({ certain, uncertain }: ChangeList): string {
  const files = filesOf(certain).filter(({ undo }) => undo !== "no");
  const count = new Set(files.filter(({ hasDiff }) => hasDiff).map(({ uri }) => uri)).size;
  const hasIgnored = files.some(({ hasDiff }) => !hasDiff);
  if (count) return `${plural(count, "file")} changed${hasIgnored ? ", and ignored ones" : ""}`;
  if (hasIgnored) return "Ignored files changed";
  if (uncertain.length) return "To review";
  return certain.length ? "No file changed" : "Nothing left to review";
}

function chatActions(files: ChangedFile[], canRedo: boolean): HTMLElement {
  const own = files.filter(({ isOwn }) => isOwn);
  const settleAll = (kind: string, verb: "Keep" | "Undo"): HTMLElement => {
    const made = button(kind, command(verb === "Keep" ? "review.keepAll" : "review.undoAll"), `${verb} All`);
    return Object.assign(made, { title: `${verb} all the changes of this chat`, ariaLabel: `${verb} all changes` });
  };
  return h(
    "span",
    "actions",
    canRedo && iconButton("redo", "Redo what was last undone", command("review.redo")),
    canRedo && iconButton("history", "Bring back an undone file", command("review.undone")),
    files.some(({ hasDiff }) => hasDiff) && iconButton("diff-multiple", "Show all changes", command("review.diffAll")),
    own.length < files.length &&
      iconButton("check-all", "Keep the changes of other chats", command("review.keepOthers")),
    own.length > 0 && settleAll("primary", "Keep"),
    own.some(({ undo }) => undo !== "no") && settleAll("secondary", "Undo"),
  );
}

function filesOf(rows: ChangeRow[]): ChangedFile[] {
  return rows.flatMap((each) => ("files" in each ? each.files : [each]));
}

function row(shown: ChangeRow, choices: Choices): HTMLElement {
  return "files" in shown ? callRow(shown, choices) : fileRow(shown);
}

/** Returns the row of one call, with its files under it. It has none if all are listed under earlier calls. */
function callRow(call: ChangedByCall, choices: Choices): HTMLElement {
  const { sessionId, callId, title, fileCount, files, undoIds, folded, isOwn } = call;
  const fold = new Fold("group", () => fill(fold.body, ...files.map(fileRow)));
  const [key, count] = [`${sessionId} ${callId}`, plural(fileCount, "file")];
  const text = title.length > MAX_TITLE_CHARS ? `${title.slice(0, MAX_TITLE_CHARS - 30)}…${title.slice(-30)}` : title;
  fold.label(
    files.length ? "chevron-right" : "blank",
    text,
    `${text}: ${count}`,
    (fileCount > 1 || !isOwn) && h("span", "dim", isOwn ? count : "another chat"),
    files.length > 0 && iconButton("check", `Keep ${count}: ${text}`, settle("keep", call)),
    iconButton("discard", `Undo ${count}: ${text}`, settle("undo", { sessionId, changeIds: undoIds })),
  );
  fold.row.title = title;
  fold.row.addEventListener("click", () => choices.set(key, fold.isOpen));
  fold.suggest(choices.get(key) ?? !folded);
  return fold.element;
}

function fileRow(file: ChangedFile): HTMLElement {
  const { sessionId, uri, label, added, removed, note, origin, hasDiff, undo, isOwn } = file;
  const name = baseName(label);
  const about = [label.slice(0, -name.length - 1), hasDiff && note, !isOwn && "another chat"].filter(Boolean);
  const words = [h("span", "", name), h("span", "dim", about.join(" · "))];
  const compare = (): void => post({ type: "compare", uri, sessionId });
  const title = `Show the changes in ${label}${origin ? `, ${origin}` : ""}`;
  const whose = isOwn ? name : `${name} of another chat`;
  return h(
    "div",
    "item",
    hasDiff ? Object.assign(button("name", compare, ...words), { title }) : h("span", "name plain", ...words),
    added + removed > 0 && diffStat(added, removed),
    iconButton("check", `Keep ${whose}`, settle("keep", file)),
    undo === "plain" && iconButton("discard", `Undo ${whose}`, settle("undo", file)),
    undo === "forced" && iconButton("discard", `Undo ${whose} anyway`, settle("force", file)),
    !hasDiff && note && h("div", "origin whole dim", note),
    origin && h("div", { className: "origin dim", title: origin }, origin),
  );
}

function settle(verb: Verb, { sessionId, changeIds }: NamedChanges): () => void {
  return () => post({ type: "settle", verb, named: { sessionId, changeIds } });
}
