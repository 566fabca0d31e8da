// Finds the tab of a file, and has it follow the file when the agent moves it or that move is undone.
import * as fs from "node:fs";
import * as vscode from "vscode";
import { inert } from "./errors";
import type { Change } from "./protocol";

const WATCHER_MS = 500; // how long VS Code may take to watch a new folder

export async function followMoves(before: Change[], now: Change[]): Promise<void> {
  const moves = (changes: Change[]): [string, string][] =>
    changes.flatMap(({ uri, oldUri }) => (oldUri ? [[vscode.Uri.parse(oldUri).toString(), uri]] : []));
  const targets = new Map([...moves(before).map(([from, to]) => [to, from] as const), ...moves(now)]);
  for (const group of targets.size ? vscode.window.tabGroups.all : []) {
    for (const tab of group.tabs) {
      if (!(tab.input instanceof vscode.TabInputText)) continue;
      const { uri } = tab.input;
      const target = targets.get(uri.toString());
      if (!target || !fs.existsSync(vscode.Uri.parse(target).fsPath)) continue;
      if (tab.isDirty || fs.existsSync(uri.fsPath)) {
        const isNew = !moves(before).some(([from]) => from === uri.toString());
        if (isNew && moves(now).some(([from]) => from === uri.toString())) void warn(uri, vscode.Uri.parse(target));
        continue;
      }
      const selection = vscode.window.visibleTextEditors.find(
        ({ document }) => document.uri.path === uri.path,
      )?.selection;
      const options = { viewColumn: group.viewColumn, preserveFocus: true, background: !tab.isActive, selection };
      announceReturn(vscode.Uri.parse(target));
      await vscode.commands.executeCommand("vscode.open", vscode.Uri.parse(target), { ...options, preview: false });
      // Opening one makes VS Code describe all tabs anew, and it closes none by an older description.
      const tabs = vscode.window.tabGroups.all.find(({ viewColumn }) => viewColumn === group.viewColumn)?.tabs ?? [];
      const isDead = ({ input, isDirty }: vscode.Tab): boolean =>
        input instanceof vscode.TabInputText && input.uri.toString() === uri.toString() && !isDirty;
      await vscode.window.tabGroups.close(tabs.filter(isDead), true);
    }
  }
}

export function hasTab(uri: vscode.Uri): boolean {
  return tabsOf(uri).length > 0;
}

/** Returns whether a document has unsaved text. After a save, only its tab knows of keys that came during that save. */
export function isUnsaved(document: vscode.TextDocument): boolean {
  return document.isDirty || tabsOf(document.uri).some(({ isDirty }) => isDirty);
}

function tabsOf(uri: vscode.Uri): vscode.Tab[] {
  return vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .filter(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === uri.toString());
}

/**
 * Tells VS Code that a file which it still holds is there again. If the file came back with its folder, VS Code hears
 * only of the folder, and strikes out the tab until it is shown. No command rereads a background tab safely, so this
 * sets the file's mode to what it is, which changes nothing but wakes the watcher.
 */
function announceReturn({ fsPath }: vscode.Uri): void {
  if (!vscode.workspace.textDocuments.some(({ uri }) => uri.fsPath === fsPath)) return;
  const touch = async (): Promise<void> => fs.promises.chmod(fsPath, (await fs.promises.stat(fsPath)).mode);
  setTimeout(() => void touch().catch(() => undefined), WATCHER_MS); // it may have moved again
}

async function warn(from: vscode.Uri, to: vscode.Uri): Promise<void> {
  const name = (uri: vscode.Uri): string => inert(vscode.workspace.asRelativePath(uri));
  const message = `Orca moved ${name(from)} to ${name(to)}. What you type goes on into the old file.`;
  if (await vscode.window.showWarningMessage(message, "Compare")) {
    await vscode.commands.executeCommand("vscode.diff", from, to);
  }
}
