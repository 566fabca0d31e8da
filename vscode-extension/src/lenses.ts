// The row of actions above each change, and the count in the status bar.
import * as vscode from "vscode";
import { inert } from "./errors";
import type { PendingChanges } from "./pending_changes";
import { activeEditor, rangeOf, touches } from "./places";
import type { Change } from "./protocol";

const MAX_COMMAND_CHARS = 40;
const MAX_TITLE_CHARS = 60;

export function showLenses(pending: PendingChanges): vscode.Disposable {
  const provideCodeLenses = async ({ uri }: vscode.TextDocument): Promise<vscode.CodeLens[]> => {
    const here = await pending.nowIn(uri);
    const { stops } = pending;
    const numbers = new Map(stops.map((change, at) => [change, `${at + 1} of ${stops.length}`]));
    return here.flatMap((change) => {
      if (change.kind === "delete") return [];
      const commands = change.uncertain
        ? uncertainActions(change, pending.titleOf(change))
        : actions(change, numbers.get(change) ?? "");
      return commands.map((command) => new vscode.CodeLens(rangeOf(change), command));
    });
  };
  const provider = { provideCodeLenses, onDidChangeCodeLenses: pending.onChange };
  return vscode.languages.registerCodeLensProvider([{ scheme: "file" }, { scheme: "untitled" }], provider);
}

export function showCount(pending: PendingChanges): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("orca.review", vscode.StatusBarAlignment.Right);
  item.name = "Orca's Changes";
  const update = (): void => {
    const [{ stops, all }, editor] = [pending, activeEditor()];
    const uri = editor?.document.uri.toString();
    const at = stops.findIndex((change) => editor && change.uri === uri && touches(rangeOf(change), editor.selection));
    item.text = `$(diff) ${at < 0 ? counted(all) : `Change ${at + 1} of ${stops.length}`}`;
    item.command = stops.length ? "orca.review.next" : "orca.chat.show";
    item.tooltip = stops.length ? "Go to Orca's next change" : "Show the changes to review";
    if (all.length) item.show();
    else item.hide();
  };
  const { onDidChangeActiveTextEditor, onDidChangeTextEditorSelection } = vscode.window;
  const sources = [pending.onChange, onDidChangeActiveTextEditor, onDidChangeTextEditorSelection];
  return vscode.Disposable.from(item, ...sources.map((source) => source(update)));
}

function counted(changes: Change[]): string {
  const own = changes.filter(({ kind, uncertain }) => kind !== "typing" && !uncertain).length;
  const unsure = changes.filter(({ uncertain }) => uncertain).length;
  const isMissing = changes.some(({ kind }) => kind === "typing");
  const parts = [isMissing && "Your text", own > 0 && `${own} to review`, unsure > 0 && `${unsure} uncertain`];
  return parts.filter(Boolean).join(" · ");
}

function actions(change: Change, place: string): vscode.Command[] {
  const { sessionId, changeId, conflict, kind, command, oldText } = change;
  const hasLines = kind === "edit" || kind === "create";
  const uri = vscode.Uri.parse(change.uri);
  const removed = oldText.trimEnd().split("\n").length;
  const origin = command && shortened(command, MAX_COMMAND_CHARS);
  const what = { create: "New file", move: "Moved file" }[kind as string];
  return [
    { ...act(place, "review.nextAfter", uri, rangeOf(change)), tooltip: "Go to the next change" },
    ...keepAndUndo(change),
    hasLines && act("Undo, because…", "review.settleBecause", { sessionId, changeIds: [changeId] }, conflict),
    kind === "edit" && act("Refine", "chat.refine", uri, rangeOf(change)),
    kind === "edit" && removed > 1 && act(`${removed} old lines`, "review.old", uri, rangeOf(change)),
    (what ?? origin) &&
      act([what, origin && `by ${origin}`].filter(Boolean).join(" "), "review.diffOfChat", uri, sessionId),
  ].filter((each) => typeof each === "object" && each !== null);
}

function uncertainActions(change: Change, title: string): vscode.Command[] {
  const uri = vscode.Uri.parse(change.uri);
  const compare = act(`$(question) ${shortened(title, MAX_TITLE_CHARS)}`, "review.diffOfChat", uri, change.sessionId);
  return [{ ...compare, tooltip: title }, ...keepAndUndo(change)];
}

function keepAndUndo({ sessionId, changeId, conflict }: Change): vscode.Command[] {
  const named = { sessionId, changeIds: [changeId] };
  return [
    act("$(check) Keep", "review.settle", "keep", named),
    act(`$(discard) Undo${conflict ? " anyway" : ""}`, "review.settle", conflict ? "force" : "undo", named),
  ];
}

function act(title: string, name: string, ...rest: unknown[]): vscode.Command {
  return { title, command: `orca.${name}`, arguments: rest };
}

function shortened(text: string, length: number): string {
  return inert(text.length > length ? `${text.slice(0, length)}…` : text);
}
