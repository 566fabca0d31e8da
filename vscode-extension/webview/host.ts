// The way to the extension.
import type { FromPanel, PanelCommand } from "../src/messages";
import { isCharacter } from "./dom";

const api = acquireVsCodeApi();
/** VS Code has passed the focus from its frame to the page by this time, if it is going to. */
const HANDOVER_MS = 120;

export function post(message: FromPanel): void {
  api.postMessage(message);
}

export function command(name: PanelCommand): () => void {
  return () => post({ type: "command", name });
}

/**
 * Takes the focus whenever it is left in the empty frame that VS Code puts around the page, where keys would go nowhere.
 * That happens if the focus comes back just as VS Code notices that it had left, which it checks four times a second.
 * A character that is typed before the handover is given to `type`.
 */
export function takeFocusFromFrame(type: (character: string) => void): void {
  const watch = ({ source }: MessageEvent): void => {
    const frame = source as Window; // VS Code hides `window.parent`, but its messages come from there
    const take = (): void => {
      if (frame.document.hasFocus() && !document.hasFocus()) window.focus();
    };
    frame.addEventListener("focus", () => setTimeout(take, HANDOVER_MS));
    frame.addEventListener("keydown", (event) => {
      if (!isCharacter(event)) return;
      event.preventDefault();
      window.focus();
      type(event.key);
    });
  };
  window.addEventListener("message", watch, { once: true });
}
