// The way to the extension.
import type { FromPanel, PanelCommand } from "../src/messages";

const api = acquireVsCodeApi();

export function post(message: FromPanel): void {
  api.postMessage(message);
}

export function command(name: PanelCommand): () => void {
  return () => post({ type: "command", name });
}
