// Answers with what the other language servers say of a file, once they have had their say.
import * as vscode from "vscode";
import { isBuffer } from "./buffers";
import type { Daemon } from "./daemon";
import type { DiagnosticsResult } from "./protocol";

const AFTER_CHANGE_MS = 1200;
const AFTER_OPEN_MS = 2500;
const QUIET_MS = 400;

export class Diagnostics {
  /** By URI, the time at which nothing more is expected. */
  private readonly settlesAt = new Map<string, number>();
  private readonly opening = new Map<string, Thenable<unknown>>();

  constructor(daemon: Daemon, subscriptions: vscode.ExtensionContext["subscriptions"]) {
    daemon.answer("orca/editor/diagnostics", ({ uri }) => this.settled(vscode.Uri.parse(uri)));
    subscriptions.push(
      vscode.workspace.onDidOpenTextDocument((document) => this.expect(document, AFTER_OPEN_MS)),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.settlesAt.delete(uri.toString())),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (contentChanges.length) this.expect(document, AFTER_CHANGE_MS);
      }),
      vscode.languages.onDidChangeDiagnostics(({ uris }) => {
        for (const uri of uris.filter((each) => vscode.languages.getDiagnostics(each).length)) {
          const at = this.settlesAt.get(uri.toString());
          if (at) this.settlesAt.set(uri.toString(), Math.min(at, Date.now() + QUIET_MS));
        }
      }),
    );
  }

  /** Gives a file that the agent has edited a tab, behind the others. */
  edited(uri: vscode.Uri): void {
    const key = uri.toString();
    if (hasTab(uri) || this.opening.has(key) || !vscode.workspace.getConfiguration("orca").get("openEditedFiles"))
      return;
    const open = async (): Promise<void> => {
      const document = await vscode.workspace.openTextDocument(uri);
      this.expect(document, AFTER_OPEN_MS);
      const options = { background: true, preserveFocus: true, preview: false };
      await vscode.commands.executeCommand("vscode.open", uri, options);
    };
    const done = (): boolean => this.opening.delete(key); // a deleted or binary file needs no tab
    this.opening.set(key, open().then(done, done));
  }

  private expect({ uri, languageId }: vscode.TextDocument, ms: number): void {
    if (isBuffer(uri) && languageId !== "plaintext") this.settlesAt.set(uri.toString(), Date.now() + ms);
  }

  private async settled(uri: vscode.Uri): Promise<DiagnosticsResult> {
    await this.opening.get(uri.toString());
    const due = (): number => this.settlesAt.get(uri.toString()) ?? 0;
    // Someone who keeps typing must not keep the agent waiting.
    for (const latest = due(); Date.now() < Math.min(latest, due());) {
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    const found = vscode.languages.getDiagnostics(uri);
    if (!found.length && !hasTab(uri)) return { diagnostics: null };
    return {
      diagnostics: found.map(({ range, message, severity, source }) => ({
        range: plainRange(range),
        message,
        severity: severity + 1,
        source,
      })),
    };
  }
}

export function plainRange({ start, end }: vscode.Range): Record<"start" | "end", { line: number; character: number }> {
  return { start: { line: start.line, character: start.character }, end: { line: end.line, character: end.character } };
}

function hasTab(uri: vscode.Uri): boolean {
  const inputs = vscode.window.tabGroups.all.flatMap((group) => group.tabs.map((tab) => tab.input));
  return inputs.some((input) => input instanceof vscode.TabInputText && input.uri.toString() === uri.toString());
}
