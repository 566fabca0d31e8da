// Types over a closing bracket that VS Code has added by itself, after it has forgotten that it did.
import * as vscode from "vscode";

export const PAIR = /^(\(\)|\[\]|\{\}|""|''|``)$/;
export const CLOSING = /^[)\]}"'`]+$/;
const MAX_TRIES = 200;

/** This is a line on both sides of the cursor, as it was when an opening bracket had just been typed. */
interface Opened {
  before: string;
  after: string;
  isForgotten: boolean;
}

/**
 * Follows the brackets and quotes that VS Code has closed in advance in the line that is being typed. It forgets them
 * when the line is replaced, and the user's own closing bracket would then come on top.
 */
export class AutoClosed {
  private opened: Opened[] = [];
  private removalCount = 0;

  noteLineReplaced(): void {
    for (const each of this.opened) each.isForgotten = true;
  }

  /** Follows one key, and removes the closing character that the key should have been typed over. */
  follow(editor: vscode.TextEditor, { text, rangeOffset, rangeLength }: vscode.TextDocumentContentChangeEvent): void {
    const cursor = editor.document.positionAt(rangeOffset + 1);
    const line = editor.document.lineAt(cursor.line).text;
    const [before, after] = [line.slice(0, cursor.character), line.slice(cursor.character)];
    this.opened = this.opened.filter((each) => before.startsWith(each.before));
    if (PAIR.test(text)) this.opened.push({ before, after, isForgotten: false });
    const last = this.opened.at(-1);
    if (text !== last?.after[0]) return;
    this.opened.pop();
    // Closing characters that earlier keys have made surplus may still be on their way out.
    const surplus = after.slice(0, after.length - last.after.length + 1);
    if (last.isForgotten && !rangeLength && after.endsWith(last.after) && CLOSING.test(surplus)) {
      void this.remove(editor, surplus, editor.document.getText().length - rangeOffset - 1);
    }
  }

  /** Removes `surplus`, which begins `fromEnd` characters before the end. Each key that gets in first fails a try. */
  private async remove(editor: vscode.TextEditor, surplus: string, fromEnd: number): Promise<void> {
    const [{ document }, number] = [editor, ++this.removalCount];
    for (let tries = 0; tries < MAX_TRIES && number === this.removalCount; tries++) {
      const offset = document.getText().length - fromEnd;
      const range = new vscode.Range(document.positionAt(offset), document.positionAt(offset + surplus.length));
      if (document.getText(range) !== surplus) return;
      if (await editor.edit((edit) => edit.delete(range), { undoStopBefore: false, undoStopAfter: false })) return;
    }
  }
}
