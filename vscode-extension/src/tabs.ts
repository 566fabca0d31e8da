// Finds the tab of a file, and has it follow the file when the agent moves it or that move is undone.
import * as fs from "node:fs";
import * as vscode from "vscode";
import { warn } from "./dialogs";
import { inert, showingErrors } from "./errors";
import { isChatFocused } from "./focus";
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
      const isLeft = tab.isDirty || fs.existsSync(uri.fsPath);
      // A new tab cannot inherit the focus, and VS Code does not say whether this one has it.
      const mayHaveFocus = tab.isActive && group.isActive && !isChatFocused();
      const isNew = !moves(before).some(([from]) => from === uri.toString());
      const isMoved = moves(now).some(([from]) => from === uri.toString());
      if (!isLeft && !mayHaveFocus) await replaceTab(group.viewColumn, uri, vscode.Uri.parse(target), true);
      else if (isLeft ? isNew && isMoved : isNew || !isMoved) {
        showingErrors(warnOfMove(group.viewColumn, uri, vscode.Uri.parse(target)));
      }
    }
  }
}

/** Opens `target` in place of the tab of `source`, with the same selection. */
async function replaceTab(
  viewColumn: vscode.ViewColumn,
  source: vscode.Uri,
  target: vscode.Uri,
  preserveFocus: boolean,
): Promise<void> {
  const own = (): vscode.Tab[] => tabsOf(source).filter(({ group }) => group.viewColumn === viewColumn);
  const selection = vscode.window.visibleTextEditors.find(
    ({ document }) => document.uri.path === source.path,
  )?.selection;
  const background = preserveFocus && !own().some(({ isActive }) => isActive);
  announceReturn(target);
  await vscode.commands.executeCommand("vscode.open", target, {
    viewColumn,
    preserveFocus,
    background,
    selection,
    preview: false,
  });
  // Opening one makes VS Code describe all tabs anew, and it closes none by an older description.
  await vscode.window.tabGroups.close(
    own().filter(({ isDirty }) => !isDirty),
    true,
  );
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

async function warnOfMove(viewColumn: vscode.ViewColumn, from: vscode.Uri, to: vscode.Uri): Promise<void> {
  const name = (uri: vscode.Uri): string => inert(vscode.workspace.asRelativePath(uri));
  const message = `Orca moved ${name(from)} to ${name(to)}. What you type goes on into the old file.`;
  const hasOwnText = (): boolean => fs.existsSync(from.fsPath) || tabsOf(from).some(({ isDirty }) => isDirty);
  if (!(await warn(message, hasOwnText() ? "Compare" : "Go to the New File"))) return;
  if (hasOwnText()) await vscode.commands.executeCommand("vscode.diff", from, to);
  else await replaceTab(viewColumn, from, to, false);
}
