// Holds on to the line that a command has changed or removed under the cursor.
import * as vscode from "vscode";

type ContentChange = vscode.TextDocumentContentChangeEvent;

/**
 * A cursor is displaced from the moment that a reload takes its text away. If the text comes back, the cursor goes back
 * into it. If the whole line was removed and the user types on, the line comes back with those keys in it, so that they
 * do not end up in other code.
 */
export class DisplacedCursor {
  /** This is the cursor's offset in the document, and in `wanted` it is `shift` further on. */
  private offset: number;
  private shift = 0;
  /** This is the document's text with the removed line back in, and with all the keys typed since. */
  private wanted?: string;
  hasKeys = false;

  /** `gap` is the number of the line that the removed line stood before, if it is to come back at the next key. */
  constructor(
    private readonly editor: vscode.TextEditor,
    private readonly line: string,
    private readonly character: number,
    gap?: number,
  ) {
    const { document } = editor;
    const start = gap === undefined ? editor.selection.active : document.validatePosition(new vscode.Position(gap, 0));
    this.offset = document.offsetAt(start);
    if (gap === undefined) return;
    const [text, ending] = [document.getText(), document.eol === vscode.EndOfLine.CRLF ? "\r\n" : "\n"];
    const [before, after] = gap < document.lineCount ? ["", ending] : [ending, ""];
    this.wanted = text.slice(0, this.offset) + before + line + after + text.slice(this.offset);
    this.shift = before.length + character;
    editor.selection = new vscode.Selection(start, start);
  }

  /** Follows a change of the document, and returns whether the cursor is still displaced. */
  follow(changes: readonly ContentChange[]): boolean {
    const [change] = changes;
    if (this.hasKeys && this.editor.document.getText() === this.wanted) return false;
    if (change && changes.length === 1 && this.isKey(change)) return this.replay(change);
    if (this.hasKeys) return false;
    this.wanted = undefined;
    return !this.goBack(changes);
  }

  private isKey({ rangeOffset, rangeLength, text, range }: ContentChange): boolean {
    const isAtCursor = rangeOffset <= this.offset && this.offset <= rangeOffset + rangeLength;
    const isSmall = text ? range.isSingleLine && text.trim().length <= 2 : rangeLength <= 2;
    return isAtCursor && isSmall;
  }

  private goBack(changes: readonly ContentChange[]): boolean {
    const { document } = this.editor;
    const first = Math.min(...changes.map(({ range }) => range.start.line));
    const last = Math.max(...changes.map(({ range }) => range.end.line));
    const added = changes.reduce((count, { text }) => count + text.split("\n").length - 1, 0);
    const rows = document.getText(new vscode.Range(first, 0, last + added + 1, 0)).split(/\r?\n/);
    const row = rows.indexOf(this.line);
    if (row < 0 || row !== rows.lastIndexOf(this.line) || !this.line.trim()) return false;
    this.editor.selection = new vscode.Selection(first + row, this.character, first + row, this.character);
    return true;
  }

  private replay({ rangeOffset, rangeLength, text }: ContentChange): boolean {
    if (this.wanted === undefined) return false;
    const start = Math.max(0, rangeOffset + this.shift);
    const wanted = this.wanted.slice(0, start) + text + this.wanted.slice(start + rangeLength);
    [this.wanted, this.offset, this.hasKeys] = [wanted, rangeOffset + text.length, true];
    void replaceText(this.editor, wanted, this.offset + this.shift); // if a key overtakes this, it starts the next try
    return true;
  }
}

/** Gives the document the text `wanted`, and puts the cursor at `offset` in the same step, as only a snippet can. */
function replaceText(editor: vscode.TextEditor, wanted: string, offset: number): Thenable<boolean> {
  const { document } = editor;
  const text = document.getText();
  let [head, tail] = [0, 0];
  while (head < offset && text[head] === wanted[head]) head++;
  head = head && text.lastIndexOf("\n", head - 1) + 1;
  const most = Math.min(text.length - head, wanted.length - offset);
  while (tail < most && text.at(-tail - 1) === wanted.at(-tail - 1)) tail++;
  const snippet = new vscode.SnippetString().appendText(wanted.slice(head, offset)).appendTabstop(0);
  snippet.appendText(wanted.slice(offset, wanted.length - tail));
  const range = new vscode.Range(document.positionAt(head), document.positionAt(text.length - tail));
  return editor.insertSnippet(snippet, range, { undoStopBefore: false, undoStopAfter: false, keepWhitespace: true });
}
