// What the user does with pending changes: walks through them, compares, keeps and undoes them.
import * as vscode from "vscode";
import { labelOf } from "./changed_files";
import type { Chat } from "./chat";
import type { Comparisons, Original } from "./comparisons";
import type { Daemon } from "./daemon";
import { inert, showingErrors } from "./errors";
import type { PendingChanges } from "./pending_changes";
import { activeEditor, goTo, rangeOf, touches } from "./places";
import type { Change } from "./protocol";

type Verb = "keep" | "undo";
type Ref = Pick<Change, "sessionId" | "changeId">;

const MAX_COMPARED_FILES = 500;

export class Review {
  /** If the last change to be undone was another chat's, this is the id of that chat. */
  private undoneElsewhere: string | undefined;

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly pending: PendingChanges,
    private readonly comparisons: Comparisons,
  ) {
    pending.onChange(() => void comparisons.refresh((file) => this.original(file)).catch(() => undefined));
  }

  get canRedo(): boolean {
    return this.pending.canRedo || this.undoneElsewhere !== undefined;
  }

  /**
   * Keeps or undoes the changes at the cursor. It then goes to the next change, so that one key is enough for a whole
   * review.
   */
  async settleAtCursor(verb: Verb): Promise<void> {
    const editor = activeEditor();
    const here = await this.pending.nowIn(editor?.document.uri);
    const chosen = here.filter((change) => editor && touches(rangeOf(change), editor.selection));
    if (!(await this.settle(verb, chosen))) return;
    await this.pending.refresh();
    if (this.pending.stops.length) await this.step(1, true);
    else if (!this.pending.all.length) vscode.window.setStatusBarMessage("Orca: all reviewed.", 3000);
  }

  async settleFile(verb: Verb, file = activeEditor()?.document.uri): Promise<void> {
    await this.settle(verb, await this.pending.nowIn(file));
  }

  /** Keeps all pending changes, or undoes all those that this chat has certainly made. */
  async settleAll(verb: Verb): Promise<void> {
    await this.pending.refresh();
    const isOwn = (change: Change): boolean => change.undoneWithAll && change.sessionId === this.chat.sessionId;
    await this.settle(verb, verb === "keep" ? this.pending.all : this.pending.all.filter(isOwn));
  }

  async settleGroup(verb: Verb, callId: string): Promise<void> {
    const groups = this.pending.groups.filter((group) => group.callId === callId);
    const refs = groups.flatMap(({ sessionId, changeIds }) => changeIds.map((changeId) => ({ sessionId, changeId })));
    await this.settle(verb, refs);
  }

  /** Keeps or undoes the `chosen` changes, and resolves to whether there were any and all of them were settled. */
  async settle(verb: Verb, chosen: Ref[]): Promise<boolean> {
    if (!chosen.length) vscode.window.setStatusBarMessage("Orca has no change here.", 3000);
    const conflicts = await this.send(verb, chosen, false);
    if (conflicts.length) showingErrors(this.offerForce(conflicts));
    return chosen.length > 0 && !conflicts.length;
  }

  async undoAnyway(chosen: Ref[]): Promise<void> {
    if ((await this.send("undo", chosen, true)).length) {
      throw new Error("Some changes cannot be undone: their file is gone, or has unsaved text.");
    }
  }

  async redo(): Promise<void> {
    const sessionId = this.undoneElsewhere ?? (await this.chat.session()).sessionId;
    this.undoneElsewhere = undefined;
    const { left } = await this.daemon.request("orca/review/redo", { sessionId });
    this.chat.release(sessionId);
    await this.pending.refresh();
    const names = inert(left.slice(0, 5).map(labelOf).join(", "));
    if (left.length) void vscode.window.showWarningMessage(`Orca left ${names}, which changed after the undo.`);
  }

  /** Goes to the next or the previous change. It goes on into the next file, and from the last change to the first. */
  async step(direction: 1 | -1, mayStay = false): Promise<void> {
    const editor = activeEditor();
    const here = await this.pending.nowIn(editor?.document.uri);
    const stops = direction < 0 ? this.pending.stops.reverse() : this.pending.stops;
    const line = editor?.selection.active.line ?? 0;
    const isAhead = (change: Change): boolean => direction * (change.range.start.line - line) >= Number(!mayStay);
    const target =
      stops.find((change) => here.includes(change) && isAhead(change)) ??
      stops[(stops.findLastIndex((change) => here.includes(change)) + 1) % stops.length];
    if (target) await goTo(vscode.Uri.parse(target.uri), rangeOf(target));
  }

  async compare(file = activeEditor()?.document.uri): Promise<void> {
    if (!file) return;
    const original = await this.described(file);
    // Without a text it was only moved, or is binary.
    if (original.text !== null || original.isDeleted) await this.comparisons.showOriginal(original);
    else await vscode.commands.executeCommand("vscode.open", file);
  }

  async compareAll(): Promise<void> {
    const uris = [...new Set(this.pending.all.filter(({ kind }) => kind !== "git").map(({ uri }) => uri))];
    const shown = uris.slice(0, MAX_COMPARED_FILES).map((uri) => this.described(vscode.Uri.parse(uri)));
    const part = uris.length > shown.length ? `, the first ${shown.length} of ${uris.length} files` : "";
    await this.comparisons.showOriginals(`Orca's changes${part}`, await Promise.all(shown));
  }

  private async described(file: vscode.Uri): Promise<Original> {
    const here = this.pending.in(file);
    const source = here.find((change) => change.oldUri)?.oldUri;
    return {
      file,
      text: await this.original(file),
      source: source ? labelOf(source) : null,
      note: here.find((change) => change.note)?.note ?? null,
      isNew: here.some(({ kind }) => kind === "create"),
      isDeleted: here.some(({ kind }) => kind === "delete"),
    };
  }

  /** Has the daemon keep or undo the `chosen` changes, and resolves to those that could not be undone. */
  private async send(verb: Verb, chosen: Ref[], force: boolean): Promise<Ref[]> {
    const left: Ref[] = [];
    for (const sessionId of new Set(chosen.map((each) => each.sessionId))) {
      const changeIds = chosen.filter((each) => each.sessionId === sessionId).map((each) => each.changeId);
      if (verb === "undo") this.undoneElsewhere = sessionId === this.chat.sessionId ? undefined : sessionId;
      const { conflicts } = await (verb === "keep"
        ? this.daemon.request("orca/review/keep", { sessionId, changeIds })
        : this.daemon.request("orca/review/undo", { sessionId, changeIds, force }));
      this.chat.release(sessionId);
      left.push(...conflicts.map((changeId) => ({ sessionId, changeId })));
    }
    if (chosen.some(({ sessionId }) => sessionId !== this.chat.sessionId)) await this.pending.refresh();
    return left;
  }

  private async offerForce(conflicts: Ref[]): Promise<void> {
    const what = conflicts.length === 1 ? "one change" : `${conflicts.length} changes`;
    const left = new Set(conflicts.map(({ changeId }) => changeId));
    const [first, ...rest] = new Set(this.pending.all.filter((each) => left.has(each.changeId)).map(({ uri }) => uri));
    const where = first ? ` in ${inert(labelOf(first))}${rest.length ? " and elsewhere" : ""}` : "";
    const message = `Orca left ${what}${where}, where the text was edited since. Undo Anyway removes those edits too.`;
    if (await vscode.window.showWarningMessage(message, "Undo Anyway")) await this.undoAnyway(conflicts);
  }

  private async original(file: vscode.Uri): Promise<string | null> {
    const sessionId = this.pending.in(file)[0]?.sessionId;
    if (!sessionId) return null;
    return (await this.daemon.request("orca/review/original", { sessionId, uri: file.toString() })).text;
  }
}
