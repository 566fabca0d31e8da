// What the user does with pending changes: walks through them, compares, keeps and undoes them.
import * as vscode from "vscode";
import { labelOf } from "./changed_files";
import type { Chat } from "./chat";
import type { Comparisons, Original } from "./comparisons";
import type { Daemon } from "./daemon";
import type { NamedChanges, Verb } from "./messages";
import { hasPlace } from "./pending_changes";
import type { PendingChanges } from "./pending_changes";
import { activeEditor, goTo, rangeOf, touches } from "./places";
import type { Change } from "./protocol";
import type { Undoing } from "./undoing";

const MAX_COMPARED_FILES = 500;

export class Review {
  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly pending: PendingChanges,
    private readonly comparisons: Comparisons,
    private readonly undoing: Undoing,
  ) {
    const originalOf = (file: vscode.Uri, sessionId: string): Promise<string | null> => this.original(file, sessionId);
    pending.onChange(() => void comparisons.refresh(originalOf).catch(() => undefined));
  }

  /**
   * Keeps or undoes the changes at the cursor. It then goes to the next change, so that one key is enough for a whole
   * review.
   */
  async settleAtCursor(verb: Verb): Promise<void> {
    const named = this.meantAmong(await this.atCursor());
    if (!named || !(await this.settle(verb, named))) return;
    if (this.pending.stops.length) await this.step(1, true);
    else if (!this.pending.all.length) vscode.window.setStatusBarMessage("Orca: all reviewed.", 3000);
  }

  /** Undoes the changes at the cursor with a reason. The cursor stays, since the reason becomes a comment there. */
  async undoBecauseAtCursor(): Promise<void> {
    const named = this.meantAmong(await this.atCursor());
    if (named) await this.undoing.undoBecause(named);
  }

  async settleFile(verb: Verb, file = activeEditor()?.document.uri): Promise<void> {
    const named = this.meantAmong(await this.pending.nowIn(file));
    if (named) await this.settle(verb, named);
  }

  /** Keeps the changes of the shown chat. The user's missing text stays listed. */
  async keepAll(): Promise<void> {
    await this.daemon.request("orca/review/keep", await this.chat.session());
  }

  /** Keeps the listed changes of all chats but the shown one. The user's missing text stays listed. */
  async keepOthers(): Promise<void> {
    const others = this.pending.all.filter((each) => each.sessionId !== this.chat.sessionId && each.kind !== "typing");
    for (const sessionId of new Set(others.map((each) => each.sessionId))) {
      const changeIds = others.filter((each) => each.sessionId === sessionId).map((each) => each.changeId);
      await this.settle("keep", { sessionId, changeIds });
    }
  }

  /** Does what `verb` says to the `named` changes, and resolves to whether all of them were settled. */
  async settle(verb: Verb, named: NamedChanges): Promise<boolean> {
    if (verb !== "keep") return this.undoing.undo(named, { force: verb === "force", isReported: verb === "restore" });
    await this.daemon.request("orca/review/keep", { sessionId: named.sessionId, changeIds: named.changeIds });
    this.chat.release(named.sessionId);
    await this.pending.refresh();
    return true;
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

  /** Compares `file` with what it would be without the changes of one chat. */
  async compare(file = activeEditor()?.document.uri, sessionId?: string): Promise<void> {
    sessionId ??= this.chatAmong(this.pending.in(file));
    if (!file || !sessionId) return;
    const original = await this.described(file, sessionId);
    // Without a text it was only moved, or is binary.
    if (original.text !== null || original.isDeleted) await this.comparisons.showOriginal(original);
    else await vscode.commands.executeCommand("vscode.open", file);
  }

  /** Shows all changes in one editor. A file that several chats have changed is shown once for each. */
  async compareAll(): Promise<void> {
    const changes = this.pending.all.filter(hasPlace);
    const files = [...new Map(changes.map((each) => [`${each.sessionId} ${each.uri}`, each])).values()];
    const shown = files
      .slice(0, MAX_COMPARED_FILES)
      .map(({ uri, sessionId }) => this.described(vscode.Uri.parse(uri), sessionId));
    const part = files.length > shown.length ? `, the first ${shown.length} of ${files.length} files` : "";
    await this.comparisons.showOriginals(titleOf(changes) + part, await Promise.all(shown));
  }

  private async atCursor(): Promise<Change[]> {
    const editor = activeEditor();
    const here = await this.pending.nowIn(editor?.document.uri);
    return here.filter((change) => editor && touches(rangeOf(change), editor.selection));
  }

  /**
   * Returns the changes that the user means by pointing at a file or a place, or tells them that there are none. They
   * belong to one chat, and uncertain changes are meant only if that chat has no others there.
   */
  private meantAmong(changes: Change[]): NamedChanges | undefined {
    const sessionId = this.chatAmong(changes);
    if (!sessionId) {
      vscode.window.setStatusBarMessage("Orca has no change here.", 3000);
      return undefined;
    }
    const ofChat = changes.filter((change) => change.sessionId === sessionId);
    const certain = ofChat.filter(({ uncertain }) => !uncertain);
    const changeIds = (certain.length ? certain : ofChat).map(({ changeId }) => changeId);
    return { sessionId, changeIds };
  }

  /**
   * Returns the chat that the user means. That is the chat of the active comparison, or else the shown chat if it has
   * some of the `changes`, or else the one chat that has them. Throws if several other chats have them.
   */
  private chatAmong(changes: Change[]): string | undefined {
    const chats = [...new Set(changes.map(({ sessionId }) => sessionId))];
    const compared = this.comparisons.activeChat;
    if (compared) return chats.find((id) => id === compared);
    if (chats.some((id) => id === this.chat.sessionId)) return this.chat.sessionId;
    if (chats.length > 1) throw new Error("Several other chats have changes here. Each has a row in the Orca panel.");
    return chats[0];
  }

  private async described(file: vscode.Uri, sessionId: string): Promise<Original> {
    const here = this.pending.in(file).filter((change) => change.sessionId === sessionId);
    const source = here.find((change) => change.oldUri)?.oldUri;
    return {
      file,
      sessionId,
      title: titleOf(here) + (sessionId === this.chat.sessionId ? "" : ", another chat"),
      text: await this.original(file, sessionId),
      source: source ? labelOf(source) : null,
      note: here.find((change) => change.note)?.note ?? null,
      isNew: here.some(({ kind }) => kind === "create"),
      isDeleted: here.some(({ kind }) => kind === "delete"),
    };
  }

  private async original(file: vscode.Uri, sessionId: string): Promise<string | null> {
    if (!this.pending.in(file).some((change) => change.sessionId === sessionId)) return null;
    return (await this.daemon.request("orca/review/original", { sessionId, uri: file.toString() })).text;
  }
}

function titleOf(changes: Change[]): string {
  return changes.some(({ uncertain }) => uncertain) ? "Changes to review" : "Orca's changes";
}
