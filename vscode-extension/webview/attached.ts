// What was attached to a prompt that has been sent. The data of an image is fetched only when it comes into view.
import type { Attached, Attachment } from "../src/protocol";
import { h, icon, pathLink } from "./dom";
import { post } from "./host";
import { baseName } from "./words";

const inView = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
    inView.unobserve(target);
    post({ type: "images", promptId: (target as HTMLElement).dataset.prompt ?? "" });
  }
});

export function attachedChips(promptId: string, attachments: Attached[]): HTMLElement {
  const row = h("div", "chips", ...attachments.map(chip));
  row.dataset.prompt = promptId;
  if (attachments.some(({ uri, text }) => !uri && !text)) inView.observe(row);
  return row;
}

/** Puts the images among a prompt's `attachments` into its chips. */
export function showImages(promptId: string, attachments: Attachment[]): void {
  const row = document.querySelector(`.chips[data-prompt="${CSS.escape(promptId)}"]`);
  attachments.forEach(({ mimeType, data }, at) => {
    if (data) row?.children[at]?.firstChild?.replaceWith(thumbnail(mimeType, data));
  });
}

export function thumbnail(mimeType: string | null | undefined, data: string): HTMLElement {
  return h("img", { src: `data:${mimeType ?? ""};base64,${data}`, alt: "" });
}

function chip({ uri, range, label, text }: Attached): HTMLElement {
  if (text) return h("span", { className: "chip", title: text.slice(0, 1000) }, icon("note"), label ?? "Text");
  if (!uri) return h("span", "chip", icon("file-media"), "Image");
  const name = new URLSearchParams(`=${baseName(uri).replace(/[+&]/g, encodeURIComponent)}`).get("") ?? "";
  if (!range) return h("span", "chip", icon("file"), pathLink(uri, name));
  const [first, last] = [range.start.line + 1, range.end.line + Number(range.end.character > 0)];
  return h(
    "span",
    "chip",
    icon("selection"),
    pathLink(`${uri}:${first}`, `${name}:${first}${last > first ? `-${last}` : ""}`),
  );
}
