// Where the user is in the editor, and how to take them somewhere.
import * as fs from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { isBuffer } from "./buffers";
import { plainRange } from "./language";
import type { Chip, Draft } from "./messages";
import type { Attachment, Cursor, Range, WithdrawnPrompt } from "./protocol";

export function activeEditor(): vscode.TextEditor | undefined {
  const editor = vscode.window.activeTextEditor;
  return editor && isBuffer(editor.document.uri) ? editor : undefined;
}

export function cursor(): Cursor | undefined {
  const editor = activeEditor();
  return editor && { uri: editor.document.uri.toString(), position: plainRange(editor.selection).end };
}

/**
 * Returns the workspace folder of the active file, or else the first workspace folder. If no folder is open, it returns
 * the folder that the active file is in.
 */
export function workingFolder(): string | undefined {
  const uri = activeEditor()?.document.uri;
  const folder = (uri && vscode.workspace.getWorkspaceFolder(uri)) ?? vscode.workspace.workspaceFolders?.[0];
  const found = folder?.uri.fsPath ?? (uri?.scheme === "file" ? path.dirname(uri.fsPath) : undefined);
  return found && fs.existsSync(found) ? fs.realpathSync.native(found) : undefined;
}

export function chipFor(uri: vscode.Uri, range?: vscode.Range): Chip {
  const name = path.basename(uri.path);
  if (!range) return { label: name, attachment: { uri: uri.toString() } };
  const [first, last] = [range.start.line + 1, lastLine(range) + 1];
  const label = `${name}:${first}${last > first ? `-${last}` : ""}`;
  return { label, attachment: { uri: uri.toString(), range: plainRange(range) } };
}

export function draftOf({ text, attachments }: Pick<WithdrawnPrompt, "text" | "attachments">): Draft {
  return { text, chips: attachments.map(chipOf) };
}

function chipOf(attachment: Attachment): Chip {
  const { uri, range, label } = attachment;
  if (!uri) return { label: label ?? "image", attachment };
  return { ...chipFor(vscode.Uri.parse(uri), range ? rangeOf({ range }) : undefined), attachment };
}

/** Returns a selection's chip with the text of its lines, by which the daemon finds them again after they have moved. */
export function withLines(chip: Chip): Chip {
  const { uri, range, lines } = chip.attachment;
  const text = uri && range && typeof lines !== "string" ? textOf(vscode.Uri.parse(uri)) : undefined;
  if (!range || text === undefined) return chip;
  const selected = text.split(/\r?\n/).slice(range.start.line, lastLine(rangeOf({ range })) + 1);
  return { ...chip, attachment: { ...chip.attachment, lines: selected.join("\n") } };
}

/** Returns the text of a file's buffer, or else of the file, or undefined if that cannot be read. */
function textOf(uri: vscode.Uri): string | undefined {
  const document = vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri.toString());
  try {
    return document?.getText() ?? new TextDecoder().decode(fs.readFileSync(uri.fsPath));
  } catch {
    return undefined;
  }
}

export function rangeOf({ range: { start, end } }: { range: Range }): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

/** Returns whether two ranges share a line. */
export function touches(one: vscode.Range, other: vscode.Range): boolean {
  return one.start.line <= lastLine(other) && other.start.line <= lastLine(one);
}

/** Puts the cursor at the start of `range`. */
export function goTo(uri: vscode.Uri, { start }: vscode.Range): Thenable<vscode.TextEditor> {
  return vscode.window.showTextDocument(uri, { selection: new vscode.Range(start, start) });
}

/** Inserts `text` into the editor, in place of the selection. */
export async function insert(text: string): Promise<void> {
  const editor = activeEditor() ?? vscode.window.visibleTextEditors.find(({ document }) => isBuffer(document.uri));
  if (!editor) throw new Error("Open the file that the code should go into.");
  await editor.edit((builder) => builder.replace(editor.selection, text));
  await vscode.window.showTextDocument(editor.document, editor.viewColumn);
}

export function selectionChip(): Chip | null {
  const editor = activeEditor();
  return editor && !editor.selection.isEmpty ? chipFor(editor.document.uri, editor.selection) : null;
}

/** Returns the last line of a range. A range that ends at the start of a line does not include that line. */
export function lastLine({ start, end }: vscode.Range): number {
  return end.line - Number(end.character === 0 && end.line > start.line);
}

/**
 * Opens the file or folder `named`, which is a path as a model writes it, perhaps with `:line`, or the URI of a buffer.
 */
export async function openPath(folder: string, named: string): Promise<void> {
  const [, name = named, line] = /^(.*?)(?:(?::|#L)(\d+)(?:[-:]L?\d+)?)?$/s.exec(named) ?? [];
  // Merely looking at a network path would hand the user's Windows login to that host.
  if (/^(file:)?[/\\]{2}[^/]/.test(name)) return;
  const uri = /^(file|untitled):/.test(name) ? vscode.Uri.parse(name) : vscode.Uri.file(path.resolve(folder, name));
  const found = uri.scheme === "file" ? fs.statSync(uri.fsPath, { throwIfNoEntry: false }) : null;
  const place = line ? new vscode.Position(Math.max(0, Number(line) - 1), 0) : undefined;
  if (found === undefined) await vscode.commands.executeCommand("workbench.action.quickOpen", path.basename(named));
  else if (found?.isDirectory()) await vscode.commands.executeCommand("revealInExplorer", uri);
  else await vscode.commands.executeCommand("vscode.open", uri, { selection: place && new vscode.Range(place, place) });
}
