// Marks the agent's changes in the editors: their lines, the words that are new, and the old ones struck out.
// An uncertain change gets only a dotted line beside it.
import * as vscode from "vscode";
import type { PendingChanges } from "./pending_changes";
import { lastLine, rangeOf } from "./places";
import type { Change, Word } from "./protocol";

const MAX_HOVER_CHARS = 4000;
const MAX_INLINE_CHARS = 60;

const colour = (name: string): vscode.ThemeColor => new vscode.ThemeColor(name);

export class Highlights implements vscode.Disposable {
  private readonly added = decoration({
    isWholeLine: true,
    backgroundColor: colour("diffEditor.insertedLineBackground"),
    overviewRulerColor: colour("editorOverviewRuler.addedForeground"),
    borderWidth: "0 0 0 2px",
    borderStyle: "solid",
    borderColor: colour("editorGutter.addedBackground"),
  });
  private readonly removed = decoration({
    isWholeLine: true,
    overviewRulerColor: colour("editorOverviewRuler.deletedForeground"),
    borderWidth: "1px 0 0 0",
    borderStyle: "dashed",
    borderColor: colour("editorGutter.deletedBackground"),
  });
  private readonly uncertain = decoration({
    isWholeLine: true,
    borderWidth: "0 0 0 2px",
    borderStyle: "dotted",
    borderColor: colour("descriptionForeground"),
  });
  private readonly newWords = decoration({
    backgroundColor: colour("diffEditor.insertedTextBackground"),
    outlineColor: colour("diffEditor.insertedTextBorder"),
    outlineStyle: "dashed",
    outlineWidth: "1px",
  });
  private readonly oldWords = decoration({
    before: {
      color: colour("descriptionForeground"),
      backgroundColor: colour("diffEditor.removedTextBackground"),
      textDecoration: "line-through",
      margin: "0 0.4em 0 0",
    },
  });
  private readonly following: vscode.Disposable[];

  constructor(private readonly pending: PendingChanges) {
    this.following = [
      pending.onChange(() => {
        for (const editor of vscode.window.visibleTextEditors) this.draw(editor, pending.in(editor.document.uri));
      }),
      vscode.window.onDidChangeVisibleTextEditors((editors) => {
        for (const editor of editors) this.drawAnew(editor).catch(() => undefined); // the next notice tries again
      }),
    ];
  }

  dispose(): void {
    const kinds = [this.added, this.removed, this.uncertain, this.newWords, this.oldWords];
    vscode.Disposable.from(...kinds, ...this.following).dispose();
  }

  private async drawAnew(editor: vscode.TextEditor): Promise<void> {
    this.draw(editor, await this.pending.nowIn(editor.document.uri));
  }

  private draw(editor: vscode.TextEditor, changes: Change[]): void {
    const mark = (change: Change): vscode.DecorationOptions => {
      const range = rangeOf(change);
      const end = editor.document.validatePosition(new vscode.Position(lastLine(range), Number.MAX_SAFE_INTEGER));
      const title = change.uncertain ? this.pending.titleOf(change) : "Orca's change";
      return {
        range: range.with({ end: range.end.isBefore(end) ? range.end : end }),
        hoverMessage: before(change, title),
      };
    };
    // The side of a diff editor has the old text beside it already.
    const drawn = changes.filter(({ kind }) => editor.viewColumn && (kind === "edit" || kind === "create"));
    const hunks = drawn.filter(({ uncertain }) => !uncertain);
    const words = hunks.flatMap((change) => change.words ?? []);
    const isWholeLines = ({ range }: Word): boolean => !range.start.character && !range.end.character;
    editor.setDecorations(this.added, hunks.filter((change) => change.newText).map(mark));
    editor.setDecorations(this.removed, hunks.filter((change) => !change.newText && change.oldText).map(mark));
    editor.setDecorations(this.uncertain, drawn.filter(({ uncertain }) => uncertain).map(mark));
    editor.setDecorations(this.newWords, words.filter((word) => !isWholeLines(word)).map(rangeOf));
    const struck = words.filter(({ oldText }) => oldText.trim()).map((word) => struckOut(editor.document, word));
    editor.setDecorations(this.oldWords, struck);
  }
}

function decoration(options: vscode.DecorationRenderOptions): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    overviewRulerLane: vscode.OverviewRulerLane.Left,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    ...options,
  });
}

/**
 * Returns the decoration that shows a word's old text struck out. VS Code lets no extension add lines, so whole lines
 * that are gone stand at the end of the line before.
 */
function struckOut(document: vscode.TextDocument, word: Word): vscode.DecorationOptions {
  const { start, isEmpty } = rangeOf(word);
  const isLines = isEmpty && word.oldText.endsWith("\n") && !start.character && start.line > 0;
  const place = isLines
    ? document.validatePosition(new vscode.Position(start.line - 1, Number.MAX_SAFE_INTEGER))
    : start;
  const text = (isLines ? `\n${word.shownOldText.trim()}` : word.shownOldText)
    .slice(0, 400)
    .replace(/\s*\n\s*/g, " ⏎ ");
  const contentText = text.length > MAX_INLINE_CHARS ? `${text.slice(0, MAX_INLINE_CHARS)}…` : text;
  return { range: new vscode.Range(place, place), renderOptions: { before: { contentText } } };
}

function before({ diff, oldText }: Change, title: string): vscode.MarkdownString | undefined {
  if (!oldText || !diff) return undefined;
  // Each line has a sign before it, so none can end the fence.
  const lines = diff
    .slice(0, MAX_HOVER_CHARS)
    .trimEnd()
    .split(/\r\n|[\r\n\u2028\u2029]/)
    .map((line) => (/^[-+]/.test(line) ? line : `-${line}`));
  return new vscode.MarkdownString()
    .appendText(`${title}:`)
    .appendMarkdown(["", "```diff", ...lines, "```"].join("\n"));
}
