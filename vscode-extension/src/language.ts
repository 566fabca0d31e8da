// Passes the daemon's questions about names on to VS Code's providers, and gives their answers the form of LSP.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import type { LanguageParams, LanguageResult } from "./protocol";

type Outline = vscode.DocumentSymbol[] | undefined;
type Places = (vscode.Location | vscode.LocationLink)[];

const START_MS = 10_000;
const run = vscode.commands.executeCommand;

export function relayLanguage(daemon: Daemon): void {
  daemon.answer("orca/editor/language", async (params): Promise<LanguageResult> => {
    const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(params.uri));
    if (!(await isServed(document))) return { isServed: false };
    if (params.method === "references" || params.method === "rename") {
      const opening = params.related.map((uri) => vscode.workspace.openTextDocument(vscode.Uri.parse(uri)));
      await Promise.allSettled(opening.map(async (each) => tsProblems(await each, ["syntactic"])));
    }
    return { isServed: true, result: await ask(document.uri, params) };
  });
}

const served = new Set<string>();
const waitedFor = new Set<string>();

/**
 * Resolves to whether a language server takes the document. VS Code cannot be asked that outright, but any server of a
 * language gives an outline.
 */
export async function isServed({ uri, languageId }: vscode.TextDocument, ms = START_MS): Promise<boolean> {
  const latest = Date.now() + (!waitedFor.has(languageId) && hasExtension(languageId) ? ms : 0);
  while (!served.has(languageId)) {
    if (await run<Outline>("vscode.executeDocumentSymbolProvider", uri)) served.add(languageId);
    else if (Date.now() < latest) await new Promise((resolve) => setTimeout(resolve, 100));
    else break;
  }
  waitedFor.add(languageId);
  return served.has(languageId) || isScript(languageId);
}

/** Returns whether an extension starts for this language, and so may not be ready yet. */
function hasExtension(languageId: string): boolean {
  return vscode.extensions.all.some(({ packageJSON }) =>
    (packageJSON as { activationEvents?: string[] }).activationEvents?.includes(`onLanguage:${languageId}`),
  );
}

export function isScript(languageId: string): boolean {
  return /^(java|type)script(react)?$/.test(languageId);
}

interface TsProblem {
  start: { line: number; offset: number };
  text: string;
  category: string;
  code: number;
}

/**
 * Asks the built-in TypeScript server for a document's problems. Left to itself, that server publishes only for tabs,
 * and only after a delay.
 */
export async function tsProblems(
  { uri, languageId }: vscode.TextDocument,
  kinds = ["syntactic", "semantic"],
): Promise<vscode.Diagnostic[] | undefined> {
  if (!isScript(languageId)) return undefined;
  const ask = async (kind: string): Promise<TsProblem[] | undefined> =>
    (
      await run<{ body?: TsProblem[] } | undefined>("typescript.tsserverRequest", `${kind}DiagnosticsSync`, {
        file: uri,
      })
    )?.body;
  const answers = await Promise.all(kinds.map(ask)).catch(() => [undefined]);
  if (answers.includes(undefined)) return undefined;
  return answers
    .flatMap((each) => each ?? [])
    .filter(({ category }) => category === "error" || category === "warning")
    .map(({ start: { line, offset }, text, category, code }) => {
      const range = new vscode.Range(line - 1, offset - 1, line - 1, offset - 1);
      return Object.assign(
        new vscode.Diagnostic(range, text, vscode.DiagnosticSeverity[category === "error" ? "Error" : "Warning"]),
        { source: "ts", code },
      );
    });
}

/** Resolves to whether the TypeScript server has `file` in a project. It is false if that server is not running. */
export async function tsHasFile({ fsPath }: vscode.Uri): Promise<boolean> {
  if (!vscode.extensions.getExtension("vscode.typescript-language-features")?.isActive) return false;
  // A path, unlike a URI, may name a file that is not open. The server fails for a file that it does not have.
  const asking = run<{ body?: unknown } | undefined>("typescript.tsserverRequest", "semanticDiagnosticsSync", {
    file: fsPath,
  });
  return (await asking.then(undefined, () => undefined))?.body !== undefined;
}

async function ask(uri: vscode.Uri, { method, line, characters, newName }: LanguageParams): Promise<unknown> {
  const place = new vscode.Position(line, characters["utf-16"] ?? 0);
  switch (method) {
    case "documentSymbol":
      return outline(await run<Outline>("vscode.executeDocumentSymbolProvider", uri));
    case "definition":
      return places(await run<Places>("vscode.executeDefinitionProvider", uri, place));
    case "references":
      return places(await run<Places>("vscode.executeReferenceProvider", uri, place));
    case "hover": {
      const hovers = await run<vscode.Hover[]>("vscode.executeHoverProvider", uri, place);
      const pieces = hovers.flatMap(({ contents }) => contents as (string | { value: string })[]);
      return { contents: pieces.map((each) => (typeof each === "string" ? each : each.value)) };
    }
    case "rename": {
      const edit = await run<vscode.WorkspaceEdit | undefined>(
        "vscode.executeDocumentRenameProvider",
        uri,
        place,
        newName,
      );
      const changes = (edit?.entries() ?? []).map(([file, edits]) => [
        file.toString(),
        edits.map(({ range, newText }) => ({ range: plainRange(range), newText })),
      ]);
      return { changes: Object.fromEntries(changes) as unknown };
    }
  }
}

function outline(symbols: Outline): unknown[] {
  return (symbols ?? []).map(({ name, kind, range, selectionRange, children }) => ({
    name,
    kind: kind + 1,
    range: plainRange(range),
    selectionRange: plainRange(selectionRange),
    children: outline(children),
  }));
}

function places(found: Places): unknown[] {
  return found.map((each) =>
    "uri" in each
      ? { uri: each.uri.toString(), range: plainRange(each.range) }
      : { uri: each.targetUri.toString(), range: plainRange(each.targetSelectionRange ?? each.targetRange) },
  );
}

export function plainRange({ start, end }: vscode.Range): Record<"start" | "end", { line: number; character: number }> {
  return { start: { line: start.line, character: start.character }, end: { line: end.line, character: end.character } };
}
