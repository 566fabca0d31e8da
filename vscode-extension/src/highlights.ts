// Marks the agent's changes in an editor.
import * as vscode from "vscode";
import { lastLine } from "./places";
import type { Change } from "./protocol";

const MAX_HOVER_CHARS = 4000;

export class Highlights implements vscode.Disposable {
  private readonly added = decoration("diffEditor.insertedLineBackground", "editorOverviewRuler.addedForeground", {
    isWholeLine: true,
    borderWidth: "0 0 0 2px",
    borderStyle: "solid",
    borderColor: new vscode.ThemeColor("editorGutter.addedBackground"),
  });
  private readonly removed = decoration(undefined, "editorOverviewRuler.deletedForeground", {
    isWholeLine: true,
    borderWidth: "1px 0 0 0",
    borderStyle: "dashed",
    borderColor: new vscode.ThemeColor("editorGutter.deletedBackground"),
  });

  draw(editor: vscode.TextEditor, changes: Change[]): void {
    const mark = (change: Change): vscode.DecorationOptions => {
      const range = rangeOf(change);
      const end = editor.document.validatePosition(new vscode.Position(lastLine(range), Number.MAX_SAFE_INTEGER));
      return { range: range.with({ end: range.end.isBefore(end) ? range.end : end }), hoverMessage: before(change) };
    };
    const hunks = changes.filter((change) => change.kind === "edit" || change.kind === "create");
    editor.setDecorations(this.added, hunks.filter((change) => change.newText).map(mark));
    editor.setDecorations(this.removed, hunks.filter((change) => !change.newText && change.oldText).map(mark));
  }

  dispose(): void {
    this.added.dispose();
    this.removed.dispose();
  }
}

export function rangeOf({ range: { start, end } }: Change): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

function decoration(
  background: string | undefined,
  ruler: string,
  more: vscode.DecorationRenderOptions,
): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    backgroundColor: background && new vscode.ThemeColor(background),
    overviewRulerColor: new vscode.ThemeColor(ruler),
    overviewRulerLane: vscode.OverviewRulerLane.Left,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    ...more,
  });
}

function before({ oldText }: Change): vscode.MarkdownString | undefined {
  if (!oldText) return undefined;
  // Each line has a minus before it, so none can end the fence.
  const lines = oldText
    .slice(0, MAX_HOVER_CHARS)
    .trimEnd()
    .split(/\r\n|[\r\n\u2028\u2029]/);
  return new vscode.MarkdownString(
    ["Before Orca's change:", "```diff", ...lines.map((line) => `-${line}`), "```"].join("\n"),
  );
}
