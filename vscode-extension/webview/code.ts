// Draws code and diffs.
import { common, createLowlight } from "lowlight";
import { button, h, iconButton } from "./dom";
import { plural, visible } from "./words";

type Highlighted = ReturnType<typeof lowlight.highlight>["children"][number];

const MAX_HIGHLIGHTED_CHARS = 50_000;
const MAX_WHILE_STREAMING = 3000;
const DIFF_PAGE_LINES = 400;
const DIFF_CLASSES: Partial<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" };

const lowlight = createLowlight(common);

export function codeBlock(text: string, language: string, isGrowing: boolean): HTMLElement {
  const fits = text.length <= (isGrowing ? MAX_WHILE_STREAMING : MAX_HIGHLIGHTED_CHARS);
  const code = h("code");
  if (fits && lowlight.registered(language)) code.append(...lowlight.highlight(language, text).children.map(drawn));
  else code.append(text);
  const copy = iconButton("copy", "Copy");
  copy.classList.add("copy");
  return h("div", "code", h("pre", { tabIndex: 0 }, code), copy);
}

function drawn(node: Highlighted): Node | string {
  if (node.type !== "element") return node.type === "text" ? node.value : "";
  return h("span", (node.properties.className as string[]).join(" "), ...node.children.map(drawn));
}

export function diffBlock(diff: string): HTMLElement {
  const lines = diff.split("\n");
  while (lines.at(-1)?.trim() === "") lines.pop();
  const body = h("div", "lines");
  const showFrom = (first: number): void => {
    const end = first + DIFF_PAGE_LINES;
    body.append(...lines.slice(first, end).map(diffLine));
    if (end >= lines.length) return;
    const more = button("link", () => showFrom(end), `${plural(lines.length - end, "more line")}…`);
    more.addEventListener("click", () => more.remove());
    body.append(more);
  };
  showFrom(0);
  return h("div", { className: "diff", tabIndex: 0, role: "group", ariaLabel: "Diff" }, body);
}

function diffLine(line: string): HTMLElement {
  const start = /^@@ -\S+ \+(\d+)/.exec(line)?.[1];
  const text = start ? `Line ${Math.max(1, Number(start))}` : visible(line);
  return h("div", DIFF_CLASSES[line.charAt(0)] ?? "", text || " ");
}

export function diffStat(added: number, removed: number): HTMLElement {
  const label = `${plural(added, "line")} added, ${removed} removed`;
  const parts = [added > 0 && h("span", "plus", `+${added}`), removed > 0 && h("span", "minus", `−${removed}`)];
  return h("span", { className: "stat", role: "img", ariaLabel: label }, ...parts);
}
