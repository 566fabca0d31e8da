// Sums up the agent's changes by file, for the panel.
import * as vscode from "vscode";
import type { ChangedFile } from "./messages";
import { keyOf } from "./pending_changes";
import type { Change, ChangeGroup } from "./protocol";

const NOTES = { edit: "", create: "new", move: "", delete: "deleted", git: "" };

export function changedFiles(changes: Change[], groups: ChangeGroup[], shownChat: string | undefined): ChangedFile[] {
  const callOf = new Map(
    groups.flatMap(({ sessionId, callId, changeIds }) =>
      changeIds.map((changeId) => [keyOf({ sessionId, changeId }), callId] as const),
    ),
  );
  const files = new Map<string, ChangedFile>();
  const sourcesOf = new Map<string, Set<string | null>>();
  for (const [at, change] of changes.entries()) {
    const { uri, kind } = change;
    const [added, removed] = lineCounts(change, changes[at - 1]);
    const callId = callOf.get(keyOf(change)) ?? null;
    const key = kind === "git" ? keyOf(change) : `${callId} ${uri}`;
    const label = kind === "git" ? "Git moved HEAD" : labelOf(uri);
    const undo = kind === "git" ? "no" : "plain";
    const fresh: ChangedFile = {
      uri,
      label,
      added: 0,
      removed: 0,
      note: "",
      command: null,
      undo,
      callId,
      isOwn: false,
    };
    const file = files.get(key) ?? fresh;
    file.isOwn ||= change.sessionId === shownChat;
    file.added += added;
    file.removed += removed;
    file.note = [...new Set([...file.note.split(" · "), ...notesOf(change)])].filter(Boolean).join(" · ");
    const sources = (sourcesOf.get(key) ?? new Set<string | null>()).add(change.command);
    sourcesOf.set(key, sources);
    file.command = sources.size > 1 ? [...sources].map((each) => each ?? "edits").join(", and ") : change.command;
    if (change.conflict) file.undo = "forced";
    files.set(key, file);
  }
  return [...files.values()];
}

export function labelOf(uri: string): string {
  return vscode.workspace.asRelativePath(vscode.Uri.parse(uri));
}

function notesOf({ kind, conflict, uncertain, note, oldUri }: Change): string[] {
  return [
    conflict ? "typed over" : NOTES[kind],
    oldUri ? `from ${labelOf(oldUri)}` : "",
    note ?? "",
    uncertain ? "maybe not Orca's" : "",
  ];
}

/**
 * Returns the numbers of added and removed lines, as a diff counts them. A line with changed words counts once as added
 * and once as removed.
 */
function lineCounts({ uri, kind, range, oldText, newText }: Change, before: Change | undefined): [number, number] {
  const isInLine = kind === "edit" && (range.start.character > 0 || /[^\n]$/.test(oldText) || /[^\n]$/.test(newText));
  const isCounted = before?.uri === uri && before.range.end.line === range.start.line && before.range.end.character > 0;
  const count = (text: string): number =>
    text.split("\n").length - Number(isInLine ? isCounted : !text || text.endsWith("\n"));
  return [count(newText), count(oldText)];
}
