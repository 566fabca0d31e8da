// Draws Markdown as it streams. Elements are built from tokens, so no text is ever parsed as HTML.
import MarkdownIt from "markdown-it";
import type { Token } from "markdown-it";
import { codeBlock } from "./code";
import { h, icon, patch, pathLink } from "./dom";

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // setup.py is no address in Paraguay

const LINE = String.raw`(?::\d+(?:[-:]\d+)?)?$`;
const IN_FOLDER = new RegExp(String.raw`^[\p{L}\d_.@~/\\-]*[/\\][\p{L}\d_.@-]*\.[a-z]\w{0,9}${LINE}`, "u");
const KINDS =
  "py|pyi|[cm]?[jt]sx?|json|toml|ya?ml|md|txt|rs|go|java|kt|rb|php|lua|sh|c|h|cc|cpp|cs|swift|html|s?css|sql";
const BARE_NAME = new RegExp(String.raw`^[\p{L}\d_.-]+\.(?:${KINDS})${LINE}`, "u");

const PRODUCT = /^(?:node|next|nuxt|nest|vue|react|angular|ember|backbone|express|three|d3|p5|chart|moment)\.js$/i;
const TASK = /^\[([ xX])\] /;

export class Markdown {
  readonly element = h("div", "markdown");
  /** This is the text of the blocks that may still change. `settled` counts the nodes that come before theirs. */
  private tail = "";
  private settled = 0;

  append(text: string): void {
    this.tail = (this.tail + text).replace(/\r\n/g, "\n");
    const tokens = parser.parse(this.tail, {});
    const nodes = drawn(tokens, true);
    patch(this.element, nodes, this.settled);
    // Until its first line is whole, the last block may turn out to continue the one before.
    const first = tokens.findLast((token) => token.level === 0 && token.map)?.map?.[0];
    const lines = first ? this.tail.split("\n") : [];
    if (first && lines.length > first + 1) {
      this.tail = lines.slice(first).join("\n");
      this.settled += nodes.length - 1;
    }
  }

  finish(text: string): void {
    patch(this.element, drawn(parser.parse(text, {}), false));
  }
}

function drawn(tokens: Token[], isGrowing: boolean): Node[] {
  const root = h("div");
  const open: HTMLElement[] = [];
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    const parent = open.at(-1) ?? root;
    // Models mean a name such as __init__.py, and write bold text with asterisks.
    if (token.markup === "__") parent.append(token.markup);
    else if (token.nesting === -1) open.pop();
    else if (token.nesting === 1) open.push(parent.appendChild(container(token)));
    else if (token.type === "inline" && isTask(token, parent)) parent.append(...task(token));
    else parent.append(...leaf(token, isGrowing && token === tokens.at(-1)));
  }
  return [...root.childNodes];
}

function isTask({ content }: Token, parent: HTMLElement): boolean {
  return TASK.test(content) && parent.closest("li")?.textContent === "";
}

function task(token: Token): Node[] {
  const isDone = TASK.exec(token.content)?.[1] !== " ";
  const nodes = drawn(token.children ?? [], false);
  if (nodes[0] instanceof Text) nodes[0].data = nodes[0].data.replace(TASK, "");
  const box = { className: "task", role: "img", ariaLabel: isDone ? "Done" : "To do" };
  return [h("span", box, icon(isDone ? "pass-filled" : "circle-large-outline")), ...nodes];
}

function container(token: Token): HTMLElement {
  if (token.tag === "a") return link(String(token.attrGet("href")));
  const element = document.createElement(token.tag);
  const [start, style] = [token.attrGet("start"), token.attrGet("style")];
  if (start !== null) element.setAttribute("start", String(start));
  if (style) element.className = String(style).replace("text-align:", "align-");
  return element;
}

function leaf(token: Token, isGrowing: boolean): (Node | string)[] {
  const { type, content } = token;
  switch (type) {
    case "inline":
      return drawn(token.children ?? [], false);
    case "fence":
    case "code_block":
      return [codeBlock(content.replace(/\n$/, ""), /^[\w+#-]*/.exec(token.info.trim())?.[0] ?? "", isGrowing)];
    case "code_inline": {
      const isPath =
        content.length < 300 && !PRODUCT.test(content) && (IN_FOLDER.test(content) || BARE_NAME.test(content));
      return [isPath ? pathLink(content, h("code", "", content)) : h("code", "", content)];
    }
    case "image": {
      const source = link(String(token.attrGet("src")));
      source.append(`[image: ${content}]`);
      return [source];
    }
    case "softbreak":
    case "hardbreak":
    case "hr":
      return [document.createElement(token.tag)];
    default:
      // Models break the lines of a table's cell with this one tag.
      return content
        .split(/(<br ?\/?>)/i)
        .flatMap((part, at): (Node | string)[] => (at % 2 ? [h("br")] : part ? [part] : []));
  }
}

/** Returns a link to a web address or a file. For any other target, it returns an element that leads nowhere. */
function link(target: string): HTMLElement {
  if (/^https?:\/\//i.test(target)) return h("a", { href: target, title: target });
  return /^([a-z][\w+.-]+:(?!\d)|#|$)/i.test(target) ? h("span") : pathLink(parser.normalizeLinkText(target));
}
