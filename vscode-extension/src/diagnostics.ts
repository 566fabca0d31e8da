// Answers with the problems of all files, once the language servers of the changed ones have had their say.
import * as vscode from "vscode";
import { isBuffer } from "./buffers";
import type { Daemon } from "./daemon";
import { currentTsProblems, GoneScripts, isPassing, reloaded } from "./disk";
import { isScript, isServed, plainRange } from "./language";
import type { FileProblems, ProblemsParams, ProblemsResult } from "./protocol";
import { hasTab } from "./tabs";

const AFTER_CHANGE_MS = 1200;
const AFTER_OPEN_MS = 2500;
const QUIET_MS = 250;
const MAX_PULLED = 30;

export class Diagnostics {
  /** This maps a URI to the time after which no more diagnostics are expected for it. */
  private readonly settlesAt = new Map<string, number>();
  /** These are the languages with a server that has published diagnostics, and that cannot be asked for them. */
  private readonly publishing = new Set<string>();
  private readonly opening = new Map<string, Thenable<unknown>>();
  private readonly goneScripts: GoneScripts;

  constructor(daemon: Daemon, subscriptions: vscode.ExtensionContext["subscriptions"]) {
    this.goneScripts = new GoneScripts(subscriptions);
    daemon.answer("orca/editor/problems", (params) => this.problems(params));
    subscriptions.push(
      vscode.workspace.onDidOpenTextDocument((document) => this.expect(document, AFTER_OPEN_MS)),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.settlesAt.delete(uri.toString())),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (contentChanges.length) this.expect(document, AFTER_CHANGE_MS);
      }),
      vscode.languages.onDidChangeDiagnostics(({ uris }) => {
        for (const uri of uris.filter((each) => vscode.languages.getDiagnostics(each).length)) {
          const language = vscode.workspace.textDocuments.find(
            (each) => each.uri.toString() === uri.toString(),
          )?.languageId;
          if (language && vscode.languages.getDiagnostics(uri).some(isNotTs)) this.publishing.add(language);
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
      await vscode.workspace.fs.stat(uri); // VS Code may still hold the text of a deleted file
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

  private async problems({ uris, gone }: ProblemsParams): Promise<ProblemsResult> {
    await this.goneScripts.forget(gone.map((uri) => vscode.Uri.parse(uri)));
    const opened = await Promise.allSettled(
      uris.map((uri) => vscode.workspace.openTextDocument(vscode.Uri.parse(uri))),
    );
    const named = opened.flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
    const unserved = (await Promise.all(named.map((each) => this.settled(each)))).flat();
    // The files that were loaded for an earlier answer stay in it, so that their old problems never look new.
    const scripts = vscode.workspace.textDocuments.filter(
      ({ uri, languageId }) => isScript(languageId) && isBuffer(uri),
    );
    const others = [...scripts.filter(({ uri }) => !hasTab(uri)), ...scripts.filter(({ uri }) => hasTab(uri))];
    const asked = [...new Set([...named, ...others.slice(-MAX_PULLED)])];
    const pulled = await currentTsProblems(
      asked,
      named.map(({ uri }) => uri),
    );
    const found = new Map(vscode.languages.getDiagnostics().map(([uri, all]) => [uri.toString(), all]));
    for (const [at, { uri }] of asked.entries()) {
      const [published, own] = [found.get(uri.toString()) ?? [], pulled[at]];
      if (own) found.set(uri.toString(), [...own, ...published.filter(isNotTs)]);
      else if (published.length || hasTab(uri)) found.set(uri.toString(), published);
      else found.delete(uri.toString());
    }
    return { files: [...found].map(([uri, all]) => onWire(uri, all)), unserved };
  }

  /**
   * Waits for the document to follow its file, and for its servers that can only publish. Resolves to a list with the document's URI if no server
   * takes it, and otherwise to an empty list.
   */
  private async settled(document: vscode.TextDocument): Promise<string[]> {
    const [key, { languageId }] = [document.uri.toString(), document];
    const isPublished = this.publishing.has(languageId);
    if (!isPublished && !(await isServed(document, AFTER_OPEN_MS))) return [key];
    if (isPublished || isScript(languageId)) await reloaded(document);
    if (!isPublished && isScript(languageId)) return [];
    await this.opening.get(key);
    const due = (): number => (hasTab(document.uri) ? (this.settlesAt.get(key) ?? 0) : 0);
    // Someone who keeps typing must not keep the agent waiting.
    for (const latest = due(); Date.now() < Math.min(latest, due());) {
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
    return [];
  }
}

function isNotTs({ source }: vscode.Diagnostic): boolean {
  return source !== "ts";
}

function onWire(uri: string, found: vscode.Diagnostic[]): FileProblems {
  const serious = found.filter((each) => each.severity <= vscode.DiagnosticSeverity.Warning && !isPassing(each));
  const diagnostics = serious.map(({ range, message, severity, source }) => ({
    range: plainRange(range),
    message,
    severity: severity + 1,
    source,
  }));
  return { uri, diagnostics };
}
