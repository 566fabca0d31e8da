// Keeps the cursor in its place when VS Code reloads a file that a command has changed.
import * as vscode from "vscode";
import { DisplacedCursor } from "./displaced_cursor";
import { followedLine, gapOf } from "./line_places";

const MAX_CHARS = 2_000_000;
/** A user who has typed this recently is taken to be in the middle of a line, and not to be watching the screen. */
const TYPING_MS = 3000;

/**
 * Keeps cursors with their text when a file is reloaded. VS Code reloads by one edit from the first changed line to the
 * last, and would throw a cursor in between to the end of that edit.
 */
export class Reloads implements vscode.Disposable {
  private readonly cleanTexts = new WeakMap<vscode.TextDocument, { version: number; text: string }>();
  private readonly typedAt = new WeakMap<vscode.TextDocument, number>();
  private displaced?: { editor: vscode.TextEditor; cursor: DisplacedCursor };
  private readonly listening: vscode.Disposable;

  constructor(private readonly isRunning: () => boolean) {
    vscode.workspace.textDocuments.forEach((document) => this.remember(document));
    this.listening = vscode.Disposable.from(
      vscode.workspace.onDidOpenTextDocument((document) => this.remember(document)),
      vscode.workspace.onDidSaveTextDocument((document) => this.remember(document)),
      vscode.workspace.onDidChangeTextDocument((event) => this.changed(event)),
      vscode.window.onDidChangeActiveTextEditor(() => (this.displaced = undefined)),
      vscode.window.onDidChangeTextEditorSelection(({ kind }) => this.selected(kind)),
    );
  }

  dispose(): void {
    this.listening.dispose();
  }

  private remember(document: vscode.TextDocument): void {
    const size = document.offsetAt(new vscode.Position(document.lineCount, 0));
    if (document.uri.scheme !== "file" || document.isDirty || size > MAX_CHARS) this.cleanTexts.delete(document);
    else this.cleanTexts.set(document, { version: document.version, text: document.getText() });
  }

  /** Lets go of a displaced cursor that the user has moved. A key moves it too, but has been replayed by then. */
  private selected(kind: vscode.TextEditorSelectionChangeKind | undefined): void {
    const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
    if (kind === Mouse || (kind === Keyboard && !this.displaced?.cursor.hasKeys)) this.displaced = undefined;
  }

  private changed({ document, contentChanges, reason }: vscode.TextDocumentChangeEvent): void {
    const [before, [change]] = [this.cleanTexts.get(document), contentChanges];
    this.remember(document);
    if (document.isDirty) this.typedAt.set(document, Date.now());
    if (!change) return;
    if (this.displaced?.editor.document === document && !this.displaced.cursor.follow(contentChanges)) {
      this.displaced = undefined;
    } else if (before?.version === document.version - 1 && !reason && contentChanges.length === 1) {
      if (!change.range.isSingleLine) this.reloaded(document, before.text, change);
    }
  }

  private reloaded(document: vscode.TextDocument, before: string, reload: vscode.TextDocumentContentChangeEvent): void {
    const { range } = reload;
    const isInside = ({ start, end }: vscode.Range): boolean => start.isAfter(range.start) && end.isBefore(range.end);
    for (const editor of vscode.window.visibleTextEditors) {
      if (editor.document !== document || !editor.selections.some(isInside)) continue;
      const [old, now] = [before.split(/\r?\n/), document.getText().split(/\r?\n/)];
      const [{ line, character }, isPlain] = [editor.selection.active, isPlainCursor(editor)];
      editor.selections = editor.selections.map(
        ({ anchor, active }) => new vscode.Selection(followed(anchor, old, now), followed(active, old, now)),
      );
      const text = old[line] ?? "";
      if (isPlain && !this.displaced && this.isRunning() && text !== now[editor.selection.active.line]) {
        const isTyping = Date.now() - (this.typedAt.get(document) ?? 0) < TYPING_MS;
        const gap = isTyping ? gapOf(line, old, now) : undefined;
        this.displaced = { editor, cursor: new DisplacedCursor(editor, text, character, reload, gap) };
      }
    }
  }
}

function isPlainCursor(editor: vscode.TextEditor): boolean {
  return editor === vscode.window.activeTextEditor && editor.selections.length === 1 && editor.selection.isEmpty;
}

function followed({ line, character }: vscode.Position, old: string[], now: string[]): vscode.Position {
  const found = followedLine(line, old, now);
  const [before = "", after = ""] = [old[line], now[found]];
  const rest = before.slice(character);
  return new vscode.Position(found, after.endsWith(rest) ? after.length - rest.length : character);
}
