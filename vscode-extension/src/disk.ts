// Waits until VS Code and its TypeScript server see files as they are on disk. Their watchers tell them too late.
import * as fs from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { isScript, tsHasFile, tsProblems } from "./language";
import { hasTab } from "./tabs";

const WATCHER_MS = 1500;
const POLL_MS = 25;
const NO_SUCH_MODULE = 2307;
const SCRIPT_ENDING = /\.[cm]?[jt]sx?$/;
const ASIDE = "plaintext";

/**
 * TypeScript resolves imports to a deleted file for as long as VS Code holds its document, and no extension can close a
 * document. So this class makes such a document plain text, until its file is back.
 */
export class GoneScripts {
  /** This maps each document that was set aside to the language that it had. */
  private readonly languages = new Map<vscode.TextDocument, string>();

  constructor(subscriptions: vscode.ExtensionContext["subscriptions"]) {
    const watcher = vscode.workspace.createFileSystemWatcher("**", false, true, true);
    const restore = (): void => void this.restore();
    subscriptions.push(watcher, watcher.onDidCreate(restore), vscode.window.onDidChangeVisibleTextEditors(restore));
  }

  /** Resolves once TypeScript has let go of the files that are `gone`, and of any other deleted file without a tab. */
  async forget(gone: vscode.Uri[]): Promise<void> {
    await this.restore();
    const named = new Set(gone.map(String));
    const held = vscode.workspace.textDocuments.filter(
      ({ uri, languageId, isDirty }) =>
        isScript(languageId) && !isDirty && isMissing(uri) && (named.has(uri.toString()) || !hasTab(uri)),
    );
    for (const document of held) this.languages.set(document, document.languageId);
    await Promise.allSettled(held.map((document) => vscode.languages.setTextDocumentLanguage(document, ASIDE)));
    const scripts = gone.filter((uri) => SCRIPT_ENDING.test(uri.path) && isMissing(uri) && !hasUnsavedText(uri));
    await Promise.all(scripts.map((uri) => until(async () => !(await tsHasFile(uri)))));
  }

  private async restore(): Promise<void> {
    const due = [...this.languages].filter(([{ uri, isClosed }]) => isClosed || !isMissing(uri));
    for (const [document] of due) this.languages.delete(document);
    const back = due.filter(([{ isClosed, languageId }]) => !isClosed && languageId === ASIDE);
    await Promise.allSettled(back.map((each) => vscode.languages.setTextDocumentLanguage(...each)));
    if (back.length) await rereadProjects();
  }
}

/** Resolves once a document has the text of its file, unless it is unsaved. */
export function reloaded(document: vscode.TextDocument): Promise<void> {
  const withLf = (text: string): string => text.replace(/\r\n?/g, "\n");
  return until(async () => {
    if (document.isDirty || document.uri.scheme !== "file") return true;
    const bytes = await fs.promises.readFile(document.uri.fsPath);
    return withLf(await vscode.workspace.decode(bytes, { encoding: document.encoding })) === withLf(document.getText());
  });
}

/**
 * Resolves to TypeScript's problems for each of `documents`. If it misses one of the `named` files, it is made to read
 * its projects again.
 */
export async function currentTsProblems(
  documents: vscode.TextDocument[],
  named: vscode.Uri[],
): Promise<(vscode.Diagnostic[] | undefined)[]> {
  const present = named.filter((uri) => SCRIPT_ENDING.test(uri.path) && !isMissing(uri));
  const modules = new Set(present.map(({ fsPath }) => moduleOf(fsPath)));
  const found = await Promise.all(documents.map((each) => tsProblems(each)));
  const missed = documents.flatMap(({ uri }, at) => found[at]?.flatMap((each) => missedModules(uri, each)) ?? []);
  if (!missed.some((each) => modules.has(each))) return found;
  await rereadProjects();
  return Promise.all(documents.map((each) => tsProblems(each)));
}

/** Returns whether a problem only says that a project's `include` has not yet been matched again since a deletion. */
export function isPassing({ source, message }: vscode.Diagnostic): boolean {
  return source === "ts" && /^File '.*' not found\..*include pattern/s.test(message);
}

/** TypeScript overlooks a new file that is opened before its watcher speaks, and goes on missing it until this is done. */
async function rereadProjects(): Promise<void> {
  await vscode.commands.executeCommand("typescript.reloadProjects").then(undefined, () => undefined); // It may be off.
}

/** Returns a list with the module that a problem misses, if it is about a relative import, or else an empty list. */
function missedModules(importer: vscode.Uri, { code, message }: vscode.Diagnostic): string[] {
  const imported = code === NO_SUCH_MODULE ? /["'](\.[^"']*)["']/.exec(message)?.[1] : undefined;
  return imported ? [moduleOf(path.resolve(importer.fsPath, "..", imported))] : [];
}

function moduleOf(file: string): string {
  return file.replace(SCRIPT_ENDING, "").replace(/[\\/]index$/, "");
}

/** Resolves when `isDone` says so or fails, or when a watcher would long have spoken. */
async function until(isDone: () => Promise<boolean>): Promise<void> {
  for (const latest = Date.now() + WATCHER_MS; !(await isDone().catch(() => true)) && Date.now() < latest;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

function isMissing({ scheme, fsPath }: vscode.Uri): boolean {
  return scheme === "file" && !fs.existsSync(fsPath);
}

function hasUnsavedText(file: vscode.Uri): boolean {
  return vscode.workspace.textDocuments.some(({ uri, isDirty }) => isDirty && uri.toString() === file.toString());
}
