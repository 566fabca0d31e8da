// What can follow `@` or `/` in the input.
import * as path from "node:path";
import type { Daemon } from "./daemon";
import type { Completion } from "./messages";

/** The slash commands that the extension carries out itself. */
export const BUILT_IN = new Map([
  ["/new", { command: "orca.chat.new", detail: "Start a new chat" }],
  ["/history", { command: "orca.chat.history", detail: "Go on with an earlier chat" }],
  ["/compact", { command: "orca.chat.compact", detail: "Summarise the conversation, to free the context" }],
  ["/mode", { command: "orca.chat.mode", detail: "Choose what asks first" }],
  ["/model", { command: "orca.setup.model", detail: "Choose the model" }],
  ["/mcp", { command: "orca.setup.mcp", detail: "Show the MCP servers" }],
]);

export async function complete(daemon: Daemon, sessionId: string, word: string): Promise<Completion[]> {
  if (word.startsWith("@")) {
    const { files } = await daemon.request("orca/file/search", { sessionId, query: word.slice(1, 200) });
    return files.map(({ path: file, mention }) => ({
      label: path.basename(file),
      detail: path.dirname(file).replace(/^\.$/, ""),
      insert: mention,
    }));
  }
  const { commands } = await daemon.request("orca/command/list", { sessionId });
  const all = [
    ...[...BUILT_IN].map(([label, { detail }]) => ({ label, detail })),
    ...commands.map(({ name, hint, description }) => ({ label: `/${name}`, detail: `${hint} ${description}`.trim() })),
  ];
  const typed = word.slice(1).toLowerCase();
  return all
    .filter(({ label }) => label.toLowerCase().includes(typed))
    .map((each) => ({ ...each, insert: each.label }));
}
