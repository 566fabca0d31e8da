// Keeps the cursor in its place when VS Code reloads a file that a command has changed.
import * as vscode from "vscode";

const MAX_CHARS = 2_000_000;

/**
 * Keeps cursors with their text when a file is reloaded. VS Code reloads by one edit from the first changed line to the
 * last, and would throw a cursor in between to the end of that edit.
 */
export function keepCursorsOnReload(): vscode.Disposable {
  const cleanTexts = new WeakMap<vscode.TextDocument, { version: number; text: string }>();
  const remember = (document: vscode.TextDocument): void => {
    const size = document.offsetAt(new vscode.Position(document.lineCount, 0));
    if (document.uri.scheme !== "file" || document.isDirty || size > MAX_CHARS) cleanTexts.delete(document);
    else cleanTexts.set(document, { version: document.version, text: document.getText() });
  };
  const changed = ({ document, contentChanges, reason }: vscode.TextDocumentChangeEvent): void => {
    const [before, range] = [cleanTexts.get(document), contentChanges[0]?.range];
    remember(document);
    if (before?.version !== document.version - 1 || reason || contentChanges.length !== 1) return;
    if (!range || range.isSingleLine) return;
    const isInside = ({ start, end }: vscode.Range): boolean => start.isAfter(range.start) && end.isBefore(range.end);
    for (const editor of vscode.window.visibleTextEditors) {
      if (editor.document !== document || !editor.selections.some(isInside)) continue;
      const [old, now] = [before.text.split(/\r?\n/), document.getText().split(/\r?\n/)];
      editor.selections = editor.selections.map(
        ({ anchor, active }) => new vscode.Selection(followed(anchor, old, now), followed(active, old, now)),
      );
    }
  };
  vscode.workspace.textDocuments.forEach(remember);
  return vscode.Disposable.from(
    vscode.workspace.onDidOpenTextDocument(remember),
    vscode.workspace.onDidSaveTextDocument(remember),
    vscode.workspace.onDidChangeTextDocument(changed),
  );
}

function followed({ line, character }: vscode.Position, old: string[], now: string[]): vscode.Position {
  const found = Math.max(0, Math.min(followedLine(line, old, now), now.length - 1));
  const [before = "", after = ""] = [old[line], now[found]];
  const rest = before.slice(character);
  return new vscode.Position(found, after.endsWith(rest) ? after.length - rest.length : character);
}

/**
 * Returns where `line` is in the new text. It keeps its distance from the nearest line that is in both texts just once.
 */
function followedLine(line: number, old: string[], now: string[]): number {
  const [inOld, inNow] = [uniqueLines(old), uniqueLines(now)];
  for (let distance = 0; distance < old.length; distance++) {
    for (const near of [line - distance, line + distance]) {
      const text = old[near]?.trim() ?? "";
      const moved = inOld.get(text) === near ? inNow.get(text) : undefined;
      if (text && moved !== undefined) return moved + line - near;
    }
  }
  return line;
}

/** Maps the text of each line, without indentation, to the line's number. A text that repeats maps to undefined. */
function uniqueLines(lines: string[]): Map<string, number | undefined> {
  const numbers = new Map<string, number | undefined>();
  lines.forEach((line, number) => numbers.set(line.trim(), numbers.has(line.trim()) ? undefined : number));
  return numbers;
}
