// Puts back the lines that a reload has taken from under the user's hands.
import * as vscode from "vscode";
import { CLOSING, PAIR } from "./auto_closed";

type ContentChange = vscode.TextDocumentContentChangeEvent;

const MAX_DELETED_CHARS = 80;
const LAST_WORD = /([\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+)?[ \t]{0,80}$/u;

/**
 * Gives a document the text that it should have, with the cursors in their places. Keys that are quicker than that edit land
 * somewhere else first, and are moved to where they were meant.
 */
export class HeldLines {
  /**
   * `wanted` is the text, split at each cursor. A key can arrive at any of `offsets`, which are where the reload may have
   * left a cursor.
   */
  constructor(
    private readonly editor: vscode.TextEditor,
    private wanted: string[],
    private offsets: number[],
  ) {}

  /** Follows a change of the document, and returns whether the lines are still to be put back. */
  follow(changes: readonly ContentChange[]): boolean {
    const [key] = changes;
    if (!key || this.editor.document.getText() === this.wanted.join("")) return false;
    const cursorOf = ({ rangeOffset, rangeLength }: ContentChange): number | undefined =>
      rangeLength > MAX_DELETED_CHARS
        ? undefined
        : this.offsets.find((each) => rangeOffset <= each && each <= rangeOffset + rangeLength);
    if (changes.some((each) => cursorOf(each) === undefined)) return false;
    this.wanted = withKey(this.wanted, key, key.rangeOffset < (cursorOf(key) ?? 0));
    for (const { rangeOffset, rangeLength, text } of changes) {
      this.offsets = this.offsets.map((each) =>
        each < rangeOffset ? each : Math.max(each - rangeLength, rangeOffset) + text.length,
      );
    }
    this.putBack();
    return true;
  }

  /** Replaces the text and sets the cursors in one step, as only a snippet can. That fails if a key gets in first. */
  putBack(): void {
    const { document } = this.editor;
    const [text, [before = "", ...between]] = [document.getText(), this.wanted];
    const after = between.pop() ?? "";
    let [head, tail] = [0, 0];
    while (head < before.length && text[head] === before[head]) head++;
    head &&= text.lastIndexOf("\n", head - 1) + 1;
    while (tail < Math.min(text.length - head, after.length) && text.at(-tail - 1) === after.at(-tail - 1)) tail++;
    const snippet = new vscode.SnippetString();
    // The stop is in braces, since a digit after a plain `$0` would be read as a part of its number.
    for (const part of [before.slice(head), ...between]) snippet.appendText(part).value += "${0}";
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
 * Returns the text with one more key at each cursor. What VS Code replaced, closed or indented along with the key was meant for
 * the wrong line, and is left out.
 */
function withKey(parts: string[], { text: typed, rangeLength }: ContentChange, isBackwards: boolean): string[] {
  const text = PAIR.test(typed) ? typed.slice(0, 1) : typed;
  const isTypedOver = text.length === 1 && CLOSING.test(text);
  return parts.map((whole, index) => {
    const part = index && isTypedOver && whole.startsWith(text) ? whole.slice(1) : whole;
    if (!text && !isBackwards) return index ? part.replace(/^(\r\n|.)/su, "") : part;
    if (index === parts.length - 1) return part;
    if (!text)
      return (
        part.slice(0, -MAX_DELETED_CHARS) +
        part.slice(-MAX_DELETED_CHARS).replace(rangeLength > 2 ? LAST_WORD : /(\r\n|.)$/su, "")
      );
    const indent = /^[ \t]*/.exec(part.slice(part.lastIndexOf("\n") + 1))?.[0] ?? "";
    return part + text.replace(/^(\r?\n)\s*$/, `$1${indent}`);
  });
}
