// What can follow `@` or `/` in the input.
import * as path from "node:path";
import * as vscode from "vscode";
import { problemsChip } from "./attachments";
import type { Daemon } from "./daemon";
import type { Completion } from "./messages";
import { chipFor, withLines } from "./places";

const SYMBOL_WAIT_MS = 250;
const MAX_SYMBOLS = 5;
const FILES_BEFORE_SYMBOLS = 4;

export async function complete(daemon: Daemon, sessionId: string, word: string): Promise<Completion[]> {
  const query = word.slice(1, 200);
  if (word.startsWith("/")) return commands(daemon, sessionId, query.toLowerCase());
  const [paths, names] = await Promise.all([files(daemon, sessionId, query), symbols(query)]);
  const chip = "problems".startsWith(query.toLowerCase()) && problemsChip();
  const problems = chip ? [{ label: chip.label, detail: "", insert: "the problems", icon: "warning", chip }] : [];
  return [...problems, ...paths.slice(0, FILES_BEFORE_SYMBOLS), ...names, ...paths.slice(FILES_BEFORE_SYMBOLS)];
}

async function files(daemon: Daemon, sessionId: string, query: string): Promise<Completion[]> {
  const { files: found } = await daemon.request("orca/file/search", { sessionId, query });
  return found.map(({ path: file, mention }) => ({
    label: path.basename(file),
    detail: path.dirname(file).replace(/^\.$/, ""),
    insert: mention,
    icon: file.endsWith("/") ? "folder" : "file",
  }));
}

/** Returns the symbols that match `query`, if the editor's language servers answer at once. */
async function symbols(query: string): Promise<Completion[]> {
  if (!/^\w{3,}$/.test(query)) return [];
  const found = await Promise.race([
    vscode.commands.executeCommand<vscode.SymbolInformation[]>("vscode.executeWorkspaceSymbolProvider", query),
    new Promise<[]>((resolve) => setTimeout(resolve, SYMBOL_WAIT_MS, [])),
  ]);
  return found.slice(0, MAX_SYMBOLS).map(({ name, location: { uri, range } }) => ({
    label: name,
    detail: vscode.workspace.asRelativePath(uri),
    insert: `\`${name}\``,
    icon: "symbol-method",
    chip: withLines(chipFor(uri, range)),
  }));
}

async function commands(daemon: Daemon, sessionId: string, typed: string): Promise<Completion[]> {
  const { commands: all } = await daemon.request("orca/command/list", { sessionId });
  return all
    .filter(({ name }) => name.toLowerCase().includes(typed))
    .sort((one, other) => Number(other.name.startsWith(typed)) - Number(one.name.startsWith(typed)))
    .map(({ name, hint, description }) => ({
      label: `/${name}`,
      detail: `${hint} ${description}`.trim(),
      insert: `/${name}`,
    }));
}
