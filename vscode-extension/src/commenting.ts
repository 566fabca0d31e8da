// What the user does with comments: writes, edits and removes them, has findings fixed, and goes to them.
import * as vscode from "vscode";
import { isBuffer } from "./buffers";
import { hasUnsentText } from "./comment_threads";
import type { CommentThreads } from "./comment_threads";
import { isSame } from "./comments";
import type { Comments } from "./comments";
import { pick } from "./dialogs";
import { inert } from "./errors";
import { goTo, rangeOf } from "./places";
import type { WorkViews } from "./work_views";

const MAX_LABEL_CHARS = 200;

export class Commenting {
  constructor(
    private readonly comments: Comments,
    private readonly threads: CommentThreads,
    private readonly views: WorkViews,
  ) {}

  /** Adds what was typed into a thread's box. In a thread that has a comment, it is a new comment on the same lines. */
  async add({ thread: widget, text }: vscode.CommentReply): Promise<void> {
    await vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
    const file = isBuffer(widget.uri)
      ? widget.uri
      : this.views.fileBehind(await vscode.workspace.openTextDocument(widget.uri));
    if (!file) throw new Error("The file has changed since this comparison was opened. Open it again.");
    await this.comments.refresh(); // Typing may have moved the thread's lines.
    const ref = this.threads.find(widget)?.ref;
    const listed = this.comments.all.find((each) => ref && isSame(each, ref));
    const range = listed ? rangeOf(listed) : (widget.range ?? new vscode.Range(0, 0, 0, 0));
    await this.threads.showWritten(await this.comments.add(file, range, text), widget);
  }

  /** Sends the comments that wait, and says so if one that is still being written has stayed behind. */
  async send(): Promise<void> {
    if (this.threads.isAnyBeingEdited) throw new Error("A comment is being edited. Save it or cancel, and send again.");
    await this.comments.send();
    if (hasUnsentText()) {
      void vscode.window.showWarningMessage("Orca: a comment is still open in its box. Add it, and send again.");
    }
  }

  setEditing(head: vscode.Comment, isEditing: boolean): Promise<void> {
    this.threads.find(head)?.setEditing(isEditing);
    return this.comments.refresh();
  }

  /** Saves an edit, which VS Code has put into the comment's body. If that fails, the box stays open. */
  async save(head: vscode.Comment): Promise<void> {
    const thread = this.threads.find(head);
    if (!thread) return;
    const text = typeof head.body === "string" ? head.body : head.body.value;
    if (thread.isGone) await this.add({ thread: thread.widget, text });
    else await this.comments.edit(thread.ref, text);
    await this.comments.refresh();
    await this.setEditing(head, false);
  }

  /** Removes a thread's comment. A thread that has none yet is only closed. */
  async remove(widget: vscode.CommentThread): Promise<void> {
    const thread = this.threads.find(widget);
    if (thread && !thread.isGone) await this.comments.remove(thread.ref);
    await this.comments.refresh();
    if (thread) this.threads.close(thread);
    else widget.dispose();
  }

  async fix(widget: vscode.CommentThread): Promise<void> {
    const thread = this.threads.find(widget);
    if (thread) await this.comments.fix(thread.ref);
  }

  /** Goes to a comment and opens its thread. If there are several, the user picks one. */
  async show(): Promise<void> {
    await this.comments.refresh();
    const items = this.comments.all.map((comment) => ({
      label: inert(comment.shownText.replace(/\s+/g, " ").slice(0, MAX_LABEL_CHARS)),
      detail: inert(`${comment.place} · ${comment.statusLabel}`),
      comment,
    }));
    const options = { title: "Go to a Comment", matchOnDetail: true };
    const chosen = items.length > 1 ? await pick(items, options) : items[0];
    const widget = chosen && (await this.threads.unfold(chosen.comment));
    if (widget?.range) await goTo(widget.uri, widget.range);
  }
}
