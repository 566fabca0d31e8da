// Builds elements. A string given as a child always becomes text.
export type Child = Node | string | false | null | undefined;

export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  props: string | Partial<HTMLElementTagNameMap[K]> = "",
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const element = document.createElement(tag);
  if (props) Object.assign(element, typeof props === "string" ? { className: props } : props);
  return fill(element, ...children);
}

export function fill<E extends Element>(element: E, ...children: Child[]): E {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}

export function icon(name: string): HTMLElement {
  const spin = name === "loading" ? " codicon-modifier-spin" : "";
  return h("span", { className: `codicon codicon-${name}${spin}`, ariaHidden: "true" });
}

export function button(className: string, onclick: () => void, ...children: Child[]): HTMLButtonElement {
  return h("button", { className, onclick }, ...children);
}

export function iconButton(name: string, label: string, onclick?: () => void): HTMLButtonElement {
  return h("button", { className: "icon", title: label, ariaLabel: label, onclick: onclick ?? null }, icon(name));
}

/** Returns a link that opens `path`. It has no handler, since the page has one click handler for all such links. */
export function pathLink(path: string, ...children: Child[]): HTMLElement {
  const link = h("a", { className: "path", role: "link", tabIndex: 0, title: `Open ${path}` }, ...children);
  link.dataset.path = path;
  return link;
}

/**
 * Makes the children of `parent`, from `start` on, equal to `fresh`. What is already equal stays, with its selection,
 * focus and scroll position. Use this only for nodes without handlers of their own.
 */
export function patch(parent: Node, fresh: Node[], start = 0): void {
  const old = [...parent.childNodes].slice(start);
  fresh.forEach((node, at) => {
    const before = old[at];
    if (!before) parent.appendChild(node);
    else if (before.isEqualNode(node)) return;
    else if (before instanceof Text && node instanceof Text && node.data.startsWith(before.data)) {
      before.appendData(node.data.slice(before.length));
    } else if (before.cloneNode().isEqualNode(node.cloneNode())) patch(before, [...node.childNodes]);
    else before.replaceWith(node);
  });
  for (const extra of old.slice(fresh.length)) extra.remove();
}

/**
 * Returns a function that runs `draw` only when its argument has changed, so that nothing is rebuilt under the user's
 * focus.
 */
export function onChange<T>(draw: (value: T) => void): (value: T) => void {
  let drawn: string | undefined;
  return (value) => {
    const now = JSON.stringify(value);
    if (now !== drawn) draw(value);
    drawn = now;
  };
}

/** Returns whether a key types a character, and is no shortcut. */
export function isCharacter({ key, ctrlKey, metaKey, altKey }: KeyboardEvent): boolean {
  return key.length === 1 && !ctrlKey && !metaKey && !altKey;
}
