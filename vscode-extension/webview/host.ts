// The way to the extension.
import type { Draft, FromPanel, PanelCommand } from "../src/messages";

const api = acquireVsCodeApi<Draft>();

export function post(message: FromPanel): void {
  api.postMessage(message);
}

export function command(name: PanelCommand): () => void {
  return () => post({ type: "command", name });
}

/** This stores what is in the input, so that it outlives a reload of the page. */
export const stored = { get: () => api.getState(), set: (draft: Draft) => api.setState(draft) };
