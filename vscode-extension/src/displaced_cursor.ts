// Holds on to the line that a command has changed or removed under the cursor.
import * as vscode from "vscode";

type ContentChange = vscode.TextDocumentContentChangeEvent;

/**
 * A cursor is displaced from the moment that a reload takes its text away. If the text comes back, the cursor goes back
 * into it. If the whole line was removed and the user types on, the line comes back with those keys in it, so that they
 * do not end up in other code.
 */
export class DisplacedCursor {
  hasKeys = false;
  /** The next key arrives at one of these offsets: where we put the cursor or, if it is quicker, where VS Code did. */
  private offsets: number[];
  /** This is the document's text with the removed line back in, cut in two at the cursor. */
  private wanted?: [string, string];

  /** `gap` is the number of the line that the removed line stood before, if it is to come back at the next key. */
  constructor(
    private readonly editor: vscode.TextEditor,
    private readonly line: string,
    private readonly character: number,
    reload: ContentChange,
    gap?: number,
  ) {
    const { document } = editor;
    const start = gap === undefined ? editor.selection.active : document.validatePosition(new vscode.Position(gap, 0));
    const [offset, text] = [document.offsetAt(start), document.getText()];
    this.offsets = [offset, reload.rangeOffset, reload.rangeOffset + reload.text.length];
    if (gap === undefined) return;
    const ending = document.eol === vscode.EndOfLine.CRLF ? "\r\n" : "\n";
    const [before, after] = gap < document.lineCount ? ["", ending] : [ending, ""];
    this.wanted = [
      text.slice(0, offset) + before + line.slice(0, character),
      line.slice(character) + after + text.slice(offset),
    ];
    editor.selection = new vscode.Selection(start, start);
  }

  /** Follows a change of the document, and returns whether the cursor is still displaced. */
  follow(changes: readonly ContentChange[]): boolean {
    const [change] = changes;
    if (this.hasKeys && this.editor.document.getText() === this.wanted?.join("")) return false;
    const cursor = change && changes.length === 1 ? this.cursorOfKey(change) : undefined;
    if (change && cursor !== undefined) return this.replay(change, cursor);
    if (this.hasKeys) return false;
    this.wanted = undefined;
    return !this.goBack(changes);
  }

  /** Returns where the cursor was if the change is a key of the user's, and otherwise undefined. */
  private cursorOfKey({ rangeOffset, rangeLength, text, range }: ContentChange): number | undefined {
    const isSmall = text ? range.isSingleLine && text.trim().length <= 2 : rangeLength <= 2;
    return isSmall ? this.offsets.find((each) => rangeOffset <= each && each <= rangeOffset + rangeLength) : undefined;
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

  private replay({ rangeOffset, rangeLength, text }: ContentChange, cursor: number): boolean {
    if (!this.wanted) return false;
    const [head, tail] = this.wanted;
    const typed = head.slice(0, Math.max(0, head.length - (cursor - rangeOffset))) + text;
    [this.wanted, this.hasKeys] = [[typed, tail.slice(rangeOffset + rangeLength - cursor)], true];
    this.offsets = this.offsets.map((each) =>
      each < rangeOffset ? each : Math.max(each - rangeLength, rangeOffset) + text.length,
    );
    void replaceText(this.editor, this.wanted.join(""), typed.length); // a key that overtakes this starts the next try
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
