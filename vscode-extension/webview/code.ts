// Draws code and diffs.
import { common, createLowlight } from "lowlight";
import { button, fill, h, icon, iconButton } from "./dom";
import { post } from "./host";
import { plural } from "./words";

type Highlighted = ReturnType<typeof lowlight.highlight>["children"][number];

const MAX_HIGHLIGHTED_CHARS = 50_000;
const MAX_WHILE_STREAMING = 3000;
const DIFF_PAGE_LINES = 400;
const DIFF_CLASSES: Partial<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" };

const TOKEN = /[\p{L}\p{N}_]+|\s+|./gsu;

const lowlight = createLowlight(common);

export function codeBlock(text: string, language: string, isGrowing: boolean): HTMLElement {
  const fits = text.length <= (isGrowing ? MAX_WHILE_STREAMING : MAX_HIGHLIGHTED_CHARS);
  const code = h("code");
  if (fits && lowlight.registered(language)) code.append(...lowlight.highlight(language, text).children.map(drawn));
  else code.append(text);
  const [copy, insert] = [iconButton("copy", "Copy"), iconButton("insert", "Insert at the cursor")];
  [copy.dataset.code, insert.dataset.code] = ["copy", "insert"];
  const header = h("div", "bar", h("span", "gap dim", language), insert, copy);
  return h("div", "code", header, h("pre", { tabIndex: 0 }, code));
}

/** Carries out a button of a code block. Those have no handlers of their own, since streaming patches them. */
export function actOnCode(pressed: HTMLElement): void {
  const text = pressed.closest(".code")?.querySelector("pre")?.textContent ?? "";
  if (pressed.dataset.code === "copy") copyFrom(pressed, text);
  else post({ type: "insert", text });
}

export function copyFrom(pressed: HTMLElement, text: string): void {
  post({ type: "copy", text });
  fill(pressed, icon("check"));
  setTimeout(() => fill(pressed, icon("copy")), 1200);
}

function drawn(node: Highlighted): Node | string {
  if (node.type !== "element") return node.type === "text" ? node.value : "";
  return h("span", (node.properties.className as string[]).join(" "), ...node.children.map(drawn));
}

export function diffBlock(diff: string): HTMLElement {
  const lines = diff.split("\n");
  while (lines.at(-1)?.trim() === "") lines.pop();
  const [body, partners] = [h("div", "lines"), partnersIn(lines)];
  const showFrom = (first: number): void => {
    const end = first + DIFF_PAGE_LINES;
    body.append(...lines.slice(first, end).map((line, at) => diffLine(line, partners.get(first + at))));
    if (end >= lines.length) return;
    const more = button("link", () => showFrom(end), `${plural(lines.length - end, "more line")}…`);
    more.addEventListener("click", () => more.remove());
    body.append(more);
  };
  showFrom(0);
  return h("div", { className: "diff", tabIndex: 0, role: "group", ariaLabel: "Diff" }, body);
}

/** Maps the number of each line that replaces another, or is replaced, to the text of that other line. */
function partnersIn(lines: string[]): Map<number, string> {
  const partners = new Map<number, string>();
  let removed: number[] = [];
  for (const [at, line] of lines.entries()) {
    const old = line.startsWith("+") ? removed.shift() : undefined;
    if (old !== undefined) partners.set(old, line).set(at, lines[old] ?? "");
    else removed = line.startsWith("-") ? (lines[at - 1]?.startsWith("-") ? removed : []) : [];
    if (line.startsWith("-")) removed.push(at);
  }
  return partners;
}

function diffLine(line: string, partner: string | undefined): HTMLElement {
  const start = /^@@ -\S+ \+(\d+)/.exec(line)?.[1];
  const text = start ? `Line ${Math.max(1, Number(start))}` : line;
  const parts = partner === undefined ? [text || " "] : [text.charAt(0), ...marked(text.slice(1), partner.slice(1))];
  return h("div", DIFF_CLASSES[line.charAt(0)] ?? "", ...parts);
}

/**
 * Returns `text` with the part that differs from `other` marked. That part is all between the words that both begin
 * with and those that both end with. If they share no such words, nothing is marked.
 */
function marked(text: string, other: string): (HTMLElement | string)[] {
  const [own, theirs] = [text.match(TOKEN) ?? [], other.match(TOKEN) ?? []];
  const most = Math.min(own.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < most && own[head] === theirs[head]) head++;
  while (head + tail < most && own.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const [before, after] = [own.slice(0, head).join(""), own.slice(own.length - tail).join("")];
  const between = own.slice(head, own.length - tail).join("");
  return between && (before + after).trim() ? [before, h("mark", "", between), after] : [text];
}

export function diffStat(added: number, removed: number): HTMLElement {
  const label = `${plural(added, "line")} added, ${removed} removed`;
  const parts = [added > 0 && h("span", "plus", `+${added}`), removed > 0 && h("span", "minus", `−${removed}`)];
  return h("span", { className: "stat", role: "img", ariaLabel: label }, ...parts);
}
