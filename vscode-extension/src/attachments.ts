// What can be attached to a prompt from the editor: files, problems, and a terminal's selection.
import * as vscode from "vscode";
import { isBuffer } from "./buffers";
import { askFiles, pick } from "./dialogs";
import { inert } from "./errors";
import type { Chip } from "./messages";
import { chipFor } from "./places";

const MAX_PROBLEMS = 100;

export async function pickAttachments(): Promise<Chip[]> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const open = tabs.flatMap(({ input }) => (input instanceof vscode.TabInputText ? [input.uri] : [])).filter(isBuffer);
  const problems = problemsChip();
  const items: (vscode.QuickPickItem & { take: () => Chip[] | PromiseLike<Chip[]> })[] = [
    { label: "$(folder-opened) Files or images…", take: browse },
    ...(problems ? [{ label: `$(warning) ${problems.label}`, take: () => [problems] }] : []),
    ...(vscode.window.activeTerminal ? [{ label: "$(terminal) The terminal's selection", take: terminalChips }] : []),
    ...open.map((uri) => ({
      label: `$(file) ${inert(vscode.workspace.asRelativePath(uri))}`,
      take: () => [chipFor(uri)],
    })),
  ];
  return (await (await pick(items, { title: "Attach" }))?.take()) ?? [];
}

/** Returns a chip with the errors and warnings of all files, errors first, or null if there are none. */
export function problemsChip(): Chip | null {
  const all = vscode.languages
    .getDiagnostics()
    .flatMap(([uri, found]) => found.map(({ range, severity, message }) => ({ uri, range, severity, message })));
  const lines = all
    .filter(({ uri, severity }) => isBuffer(uri) && severity <= vscode.DiagnosticSeverity.Warning)
    .sort((one, other) => one.severity - other.severity)
    .map(({ uri, range, message }) => `${vscode.workspace.asRelativePath(uri)}:${range.start.line + 1}: ${message}`);
  const more = lines.length > MAX_PROBLEMS ? [`and ${lines.length - MAX_PROBLEMS} more`] : [];
  const text = [...lines.slice(0, MAX_PROBLEMS), ...more].join("\n");
  return lines.length ? textChip(`Problems (${lines.length})`, text) : null;
}

/**
 * Returns a chip with the terminal's selection. VS Code hands that to extensions only through the clipboard, so the
 * clipboard's text is saved and put back.
 */
export async function terminalChips(): Promise<Chip[]> {
  const { clipboard } = vscode.env;
  const before = await clipboard.readText();
  await clipboard.writeText("");
  await vscode.commands.executeCommand("workbench.action.terminal.copySelection");
  const text = await clipboard.readText();
  await clipboard.writeText(before);
  if (!text.trim()) throw new Error("Select some text in the terminal first.");
  return [textChip("Terminal", text)];
}

async function browse(): Promise<Chip[]> {
  return (await askFiles({ canSelectMany: true, openLabel: "Attach" })).map((uri) => chipFor(uri));
}

function textChip(label: string, text: string): Chip {
  return { label, attachment: { label, text } };
}
