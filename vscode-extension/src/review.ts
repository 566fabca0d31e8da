// The agent's pending changes: shows them, walks through them, keeps and undoes them.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Comparisons } from "./comparisons";
import type { Daemon } from "./daemon";
import { Highlights, rangeOf } from "./highlights";
import type { ChangedFile } from "./messages";
import { activeEditor, lastLine } from "./places";
import type { Change } from "./protocol";

const NOTES = { edit: "", create: "new", move: "moved", delete: "deleted" };

export class Review {
  private changes: Change[] = [];
  private shownSession: string | undefined;
  private readonly highlights = new Highlights();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly comparisons: Comparisons,
    subscriptions: vscode.ExtensionContext["subscriptions"],
  ) {
    const refresh = (): void => void this.refresh().catch(() => undefined); // the next notice tries again
    daemon.listen("orca/review/changed", refresh);
    subscriptions.push(
      this.highlights,
      chat.onPost(({ type }) => {
        if (type === "reset") refresh();
      }),
      vscode.window.onDidChangeActiveTextEditor(() => this.setContext()),
      vscode.window.onDidChangeVisibleTextEditors(() => {
        if (this.changes.length) refresh();
      }),
    );
  }

  get files(): ChangedFile[] {
    const files = new Map<string, ChangedFile>();
    for (const [at, change] of this.changes.entries()) {
      const { uri, kind, conflict } = change;
      const [added, removed] = lineCounts(change, this.changes[at - 1]);
      const label = vscode.workspace.asRelativePath(vscode.Uri.parse(uri));
      const file = files.get(uri) ?? { uri, label, added: 0, removed: 0, note: "" };
      file.added += added;
      file.removed += removed;
      file.note ||= conflict ? "typed over" : NOTES[kind];
      files.set(uri, file);
    }
    return [...files.values()];
  }

  async settle(verb: "keep" | "undo", scope: "cursor" | "file" | "all", file?: vscode.Uri): Promise<void> {
    await this.refresh();
    const editor = activeEditor();
    let chosen = scope === "all" ? this.changes : this.changesIn(file ?? editor?.document.uri);
    if (scope === "cursor" && editor) chosen = chosen.filter((change) => touches(change, editor.selection));
    if (!chosen.length) {
      vscode.window.setStatusBarMessage("Orca has no change here.", 3000);
      return;
    }
    const params = { ...(await this.chat.session()), changeIds: chosen.map((change) => change.changeId) };
    warnOfConflicts((await this.daemon.request(`orca/review/${verb}`, params)).conflicts);
  }

  /** Goes on into the next file, and round again. */
  async step(direction: 1 | -1): Promise<void> {
    await this.refresh();
    const stops = this.changes.filter((change) => change.kind !== "delete");
    if (direction < 0) stops.reverse();
    const editor = activeEditor();
    const here = this.changesIn(editor?.document.uri);
    const line = editor?.selection.active.line ?? 0;
    const target =
      stops.find((change) => here.includes(change) && direction * (change.range.start.line - line) > 0) ??
      stops[(stops.findLastIndex((change) => here.includes(change)) + 1) % stops.length];
    if (!target) return;
    const { start } = rangeOf(target);
    await vscode.window.showTextDocument(vscode.Uri.parse(target.uri), { selection: new vscode.Range(start, start) });
  }

  async compare(file = activeEditor()?.document.uri): Promise<void> {
    if (!file) return;
    const isDeleted = this.changesIn(file).some((change) => change.kind === "delete");
    await this.comparisons.showOriginal(file, await this.original(file), isDeleted);
  }

  private async original(file: vscode.Uri): Promise<string> {
    const params = { ...(await this.chat.session()), uri: file.toString() };
    const { text } = await this.daemon.request("orca/review/original", params);
    return text ?? (await vscode.workspace.openTextDocument(file)).getText();
  }

  private async refresh(): Promise<void> {
    const sessionId = (this.shownSession = this.chat.sessionId);
    if (!sessionId || !this.daemon.isReady) return;
    const { changes } = await this.daemon.request("orca/review/list", { sessionId });
    if (sessionId !== this.shownSession) return;
    this.changes = changes.map((change) => ({ ...change, uri: vscode.Uri.parse(change.uri).toString() }));
    for (const editor of vscode.window.visibleTextEditors) {
      this.highlights.draw(editor, this.changesIn(editor.document.uri));
    }
    this.setContext();
    this.changed.fire();
    await this.comparisons.refresh((file) => this.original(file));
  }

  private changesIn(file: vscode.Uri | undefined): Change[] {
    const uri = file?.toString();
    return this.changes.filter((change) => change.uri === uri);
  }

  private setContext(): void {
    const isHere = this.changesIn(activeEditor()?.document.uri).length > 0;
    void vscode.commands.executeCommand("setContext", "orca.hasChanges", this.changes.length > 0);
    void vscode.commands.executeCommand("setContext", "orca.fileHasChanges", isHere);
  }
}

export function warnOfConflicts({ length }: string[]): void {
  const what = length === 1 ? "one change" : `${length} changes`;
  if (length) void vscode.window.showWarningMessage(`Orca left ${what} that somebody has since edited.`);
}

function touches(change: Change, selection: vscode.Selection): boolean {
  return change.range.start.line <= lastLine(selection) && selection.start.line <= lastLine(rangeOf(change));
}

/** Added and removed, as a diff counts them: a line with changed words is both, once. */
function lineCounts({ uri, kind, range, oldText, newText }: Change, before: Change | undefined): [number, number] {
  const isInLine = kind === "edit" && (range.start.character > 0 || /[^\n]$/.test(oldText) || /[^\n]$/.test(newText));
  const isCounted = before?.uri === uri && before.range.end.line === range.start.line && before.range.end.character > 0;
  const count = (text: string): number =>
    text.split("\n").length - Number(isInLine ? isCounted : !text || text.endsWith("\n"));
  return [count(newText), count(oldText)];
}
