// Undoes and redoes changes, says what came of it, and offers to undo what was left.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import { askText, confirm, inform, pickMany, warn } from "./dialogs";
import { inert, showingErrors } from "./errors";
import type { NamedChanges } from "./messages";
import type { PendingChanges } from "./pending_changes";
import type { UncertainFile, UndoResult } from "./protocol";

const MAX_NOTIFICATION_CHARS = 1000; // VS Code cuts off the rest

export class Undoing {
  /** These are the ids of the chats whose changes were undone while another chat was shown. */
  readonly otherChats = new Set<string>();
  /** If the last undo was of another chat's changes, this is the id of that chat. */
  private undoneElsewhere: string | undefined;
  /** This is the last reason that the daemon did not take. The input box offers it again. */
  private unsentReason = "";

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly pending: PendingChanges,
  ) {}

  get canRedo(): boolean {
    return this.pending.canRedo || this.undoneElsewhere !== undefined;
  }

  /** Undoes the changes that the shown chat has certainly made, and then offers the uncertain ones. */
  async undoAll(): Promise<void> {
    const session = await this.chat.session();
    await this.conclude(session.sessionId, await this.daemon.request("orca/review/undo", session));
  }

  /**
   * Undoes the `named` changes, and resolves to whether all of them were undone. Unless `isReported` is set, the user is
   * told only if something was left.
   */
  async undo(named: NamedChanges, { force = false, isReported = false, because = "" } = {}): Promise<boolean> {
    const { sessionId, changeIds } = named;
    const result = await this.daemon.request("orca/review/undo", { sessionId, changeIds, force, because });
    await this.afterUndo(sessionId);
    const isWhole = !result.conflicts.length && !result.notUndone.length;
    if (isReported || !isWhole) showingErrors(this.report(result, named, !force));
    return isWhole;
  }

  /** Asks for a reason, and then undoes the `named` changes. Resolves to whether all of them were undone. */
  async undoBecause(named: NamedChanges, force = false): Promise<boolean> {
    const because = await askText({
      title: "Undo, because…",
      placeHolder: "What is wrong with this change?",
      prompt: "Your reason stays there as a comment, until you send it.",
      value: this.unsentReason,
      ignoreFocusOut: true,
    });
    if (because === undefined) return false;
    this.unsentReason = because;
    const isWhole = await this.undo(named, { force, because });
    this.unsentReason = "";
    return isWhole;
  }

  /** Says what an Undo All or a rewind has done, and offers to undo the uncertain changes that it has left. */
  async conclude(sessionId: string, result: UndoResult): Promise<void> {
    await this.afterUndo(sessionId);
    showingErrors(this.report(result, { sessionId, changeIds: result.conflicts }, true));
    if (result.offer) showingErrors(this.offer(sessionId, result.offer, result.uncertain));
  }

  async redo(): Promise<void> {
    const sessionId = this.undoneElsewhere ?? (await this.chat.session()).sessionId;
    this.undoneElsewhere = undefined;
    const { left, summary } = await this.daemon.request("orca/review/redo", { sessionId });
    if (left.length && sessionId !== this.chat.sessionId) this.undoneElsewhere = sessionId;
    this.chat.release(sessionId);
    await this.pending.refresh();
    if (!left.length) void vscode.window.showInformationMessage(inert(summary));
    else if (await warn(inert(summary), "Show Undone Files")) {
      await vscode.commands.executeCommand("orca.review.undone");
    }
  }

  private async afterUndo(sessionId: string): Promise<void> {
    if (sessionId !== this.chat.sessionId) this.otherChats.add(sessionId);
    this.undoneElsewhere = sessionId === this.chat.sessionId ? undefined : sessionId;
    this.chat.release(sessionId);
    await this.pending.refresh();
  }

  /**
   * Shows what an undo has done and left. If it left changes that were edited since, and `mayForce` is true, the user
   * can have the `named` changes undone by force.
   */
  private async report(result: UndoResult, named: NamedChanges, mayForce: boolean): Promise<void> {
    const text = inert([result.summary, ...result.notUndone].join(" "));
    const isEdited = this.pending.all.some(
      ({ sessionId, changeId, conflict }) =>
        conflict && sessionId === named.sessionId && result.conflicts.includes(changeId),
    );
    if (mayForce && isEdited) {
      const warning = `${text} Undo Anyway removes the later edits too.`;
      const isForced = await warn(warning, "Undo Anyway");
      if (isForced) await this.undo(named, { force: true, isReported: true });
    } else {
      // Without a button, a notification shows only its first line.
      if (text.length > MAX_NOTIFICATION_CHARS) await confirm(inert(result.summary), result.notUndone.join("\n"));
      else await inform(text, ...(result.notUndone.length ? ["OK"] : []));
    }
  }

  /** Asks whether to undo uncertain changes. */
  private async offer(sessionId: string, question: string, files: UncertainFile[]): Promise<void> {
    const [all, some] = ["Undo Too", "Choose Files…"];
    const ways = files.length > 1 ? [all, some] : [all];
    const answer = await warn(inert(question), ...ways, "Leave");
    let chosen = answer === all ? files : [];
    if (answer === some) chosen = await pickFiles(question, files);
    const changeIds = chosen.flatMap((file) => file.changeIds);
    if (changeIds.length) await this.undo({ sessionId, changeIds }, { isReported: true });
  }
}

async function pickFiles(question: string, files: UncertainFile[]): Promise<UncertainFile[]> {
  const items = files.map((file) => ({ label: inert(file.label), file }));
  const options = { title: inert(question), placeHolder: "Tick the files to undo" };
  return (await pickMany(items, options))?.map(({ file }) => file) ?? [];
}
