// Puts back the lines that a reload has taken from under the user's hands.
import * as vscode from "vscode";

type ContentChange = vscode.TextDocumentContentChangeEvent;

const MAX_DELETED_CHARS = 80;

/**
 * Gives a document the text that it should have, with the cursor in its place. Keys that are quicker than that edit land
 * somewhere else first, and are moved to where they were meant.
 */
export class HeldLines {
  /**
   * `wanted` is the text in two parts, before and after the cursor. A key can arrive at any of `offsets`, which are
   * where the reload may have left the cursor.
   */
  constructor(
    private readonly editor: vscode.TextEditor,
    private wanted: [string, string],
    private offsets: number[],
  ) {}

  /** Follows a change of the document, and returns whether the lines are still to be put back. */
  follow(changes: readonly ContentChange[]): boolean {
    const [change] = changes;
    if (!change || changes.length > 1 || this.editor.document.getText() === this.wanted.join("")) return false;
    const { rangeOffset, rangeLength, text } = change;
    const cursor = this.offsets.find((each) => rangeOffset <= each && each <= rangeOffset + rangeLength);
    if (cursor === undefined || rangeLength > MAX_DELETED_CHARS) return false;
    this.wanted = withKey(this.wanted, text, rangeOffset < cursor);
    this.offsets = this.offsets.map((each) =>
      each < rangeOffset ? each : Math.max(each - rangeLength, rangeOffset) + text.length,
    );
    this.putBack();
    return true;
  }

  /** Replaces the text and sets the cursor in one step, as only a snippet can. That fails if a key gets in first. */
  putBack(): void {
    const { document } = this.editor;
    const [text, [before, after]] = [document.getText(), this.wanted];
    let [head, tail] = [0, 0];
    while (head < before.length && text[head] === before[head]) head++;
    head &&= text.lastIndexOf("\n", head - 1) + 1;
    while (tail < Math.min(text.length - head, after.length) && text.at(-tail - 1) === after.at(-tail - 1)) tail++;
    const snippet = new vscode.SnippetString().appendText(before.slice(head)).appendTabstop(0);
    snippet.appendText(after.slice(0, after.length - tail));
    const range = new vscode.Range(document.positionAt(head), document.positionAt(text.length - tail));
    void this.editor.insertSnippet(snippet, range, {
      undoStopBefore: false,
      undoStopAfter: false,
      keepWhitespace: true,
    });
  }
}

/**
 * Returns the text with one more key. What VS Code replaced or indented along with the key was meant for the wrong line,
 * and is left out.
 */
function withKey([before, after]: [string, string], text: string, isBackwards: boolean): [string, string] {
  if (!text)
    return isBackwards ? [before.replace(/(\r\n|.)$/su, ""), after] : [before, after.replace(/^(\r\n|.)/su, "")];
  const indent = /^[ \t]*/.exec(before.slice(before.lastIndexOf("\n") + 1))?.[0] ?? "";
  return [before + text.replace(/^(\r?\n)\s*$/, `$1${indent}`), after];
}
