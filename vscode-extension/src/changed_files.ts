// Arranges the pending changes into the rows that the panel shows.
import * as vscode from "vscode";
import type { ChangedByCall, ChangedFile, ChangeList } from "./messages";
import { hasPlace, keyOf, uncertainTitle } from "./pending_changes";
import type { Change, ChangeGroup } from "./protocol";

const NOTES: Partial<Record<Change["kind"], string>> = { create: "new", delete: "deleted" };

export function changeList(changes: Change[], groups: ChangeGroup[], shownChat: string | undefined): ChangeList {
  const list: ChangeList = { missing: [], certain: [], uncertain: [] };
  const calls = groups.map((group): ChangedByCall => ({ ...group, files: [], isOwn: group.sessionId === shownChat }));
  const callOf = new Map(
    calls.flatMap((call) => call.changeIds.map((changeId) => [keyOf({ ...call, changeId }), call] as const)),
  );
  for (const call of calls) (call.uncertain ? list.uncertain : list.certain).push(call);
  const rows = new Map<string, [Change, ...Change[]]>();
  for (const change of changes) {
    const { sessionId, uri, uncertain } = change;
    const callId = callOf.get(keyOf(change))?.callId;
    const key = hasPlace(change) ? JSON.stringify([sessionId, uri, uncertain, callId]) : keyOf(change);
    const row = rows.get(key);
    if (row) row.push(change);
    else rows.set(key, [change]);
  }
  const isOthers = ([{ sessionId }]: [Change, ...Change[]]): number => Number(sessionId !== shownChat);
  for (const row of [...rows.values()].sort((one, other) => isOthers(one) - isOthers(other))) {
    const [first] = row;
    const [file, call] = [changedFile(row, shownChat), callOf.get(keyOf(first))];
    const { sessionId, changeIds, label } = file;
    if (first.kind === "typing") list.missing.push({ sessionId, changeIds, label, text: first.oldText });
    else if (call) call.files.push({ ...file, origin: null });
    else (first.uncertain ? list.uncertain : list.certain).push(file);
  }
  return list;
}

export function labelOf(uri: string): string {
  return vscode.workspace.asRelativePath(vscode.Uri.parse(uri));
}

/** Sums up changes that one chat has made to one file. */
function changedFile(changes: [Change, ...Change[]], shownChat: string | undefined): ChangedFile {
  const [first] = changes;
  const { sessionId, uri, kind } = first;
  const counts = changes.map((change, at) => lineCounts(change, changes[at - 1]));
  const undo = changes.some(({ conflict }) => conflict) ? "forced" : "plain";
  return {
    sessionId,
    changeIds: changes.map(({ changeId }) => changeId),
    uri,
    label: kind === "git" ? "Git moved HEAD" : labelOf(uri),
    added: counts.reduce((sum, [added]) => sum + added, 0),
    removed: counts.reduce((sum, [, removed]) => sum + removed, 0),
    note: [...new Set(changes.flatMap(notesOf))].filter(Boolean).join(" · "),
    origin: originOf(changes),
    hasDiff: hasPlace(first),
    undo: kind === "git" ? "no" : undo,
    isOwn: sessionId === shownChat,
  };
}

function originOf(changes: [Change, ...Change[]]): string | null {
  if (changes[0].uncertain) return [...new Set(changes.map(uncertainTitle))].join(". ");
  if (!changes.some(({ command }) => command)) return null;
  return `by ${[...new Set(changes.map(({ command }) => command ?? "edits"))].join(", and ")}`;
}

function notesOf({ kind, conflict, note, oldUri }: Change): string[] {
  return [conflict ? "typed over" : (NOTES[kind] ?? ""), oldUri ? `from ${labelOf(oldUri)}` : "", note ?? ""];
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
