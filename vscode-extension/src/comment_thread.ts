// Shows one comment, with the model's reply, in one of VS Code's comment threads.
import * as vscode from "vscode";
import type { CommentRef, ListedComment } from "./comments";
import { rangeOf } from "./places";

const { Editing, Preview } = vscode.CommentMode;
const AUTHORS = { user: { name: "You" }, agent: { name: "Orca" } };

/**
 * VS Code tells comments apart by their objects, and builds the box of a new object anew. So the two objects here last
 * as long as the thread. Their bodies are plain strings, which VS Code never reads as Markdown.
 */
export class CommentThread {
  /** This is the comment as it was last shown. A thread that the user has just written has none yet. */
  comment: ListedComment | undefined;
  /** This is true if the shown chat no longer has the comment, and the thread stays only for what is typed in it. */
  isGone = false;
  readonly head: vscode.Comment = { author: AUTHORS.user, body: "", mode: Preview };
  private readonly reply: vscode.Comment = { author: AUTHORS.agent, body: "", mode: Preview };
  readonly widget: vscode.CommentThread;

  /** `place` is given the first comment, since VS Code opens the box of a thread that is made without one. */
  constructor(
    public ref: CommentRef,
    place: (head: vscode.Comment) => vscode.CommentThread,
  ) {
    this.widget = place(this.head);
  }

  get isEditing(): boolean {
    return this.head.mode === Editing;
  }

  /** Brings the thread up to date, and touches nothing that is as it was. */
  show(comment: ListedComment): void {
    const isAsBefore = !this.isGone && this.comment && wordsOf(this.comment) === wordsOf(comment);
    [this.comment, this.ref, this.isGone] = [comment, comment, false];
    this.widget.range = rangeOf(comment);
    if (!isAsBefore) this.draw();
  }

  markGone(): void {
    if (this.isGone) return;
    this.isGone = true;
    this.draw();
  }

  setEditing(isEditing: boolean): void {
    this.head.mode = isEditing ? Editing : Preview;
    if (isEditing) this.head.body = this.comment?.text ?? "";
    this.draw();
  }

  /** Draws the thread. An answered one is not marked as resolved, since VS Code would fold it and hide the reply. */
  private draw(): void {
    const { comment, widget, head, reply, isGone } = this;
    if (!comment) return;
    const { commentId, author, status, statusLabel, shownText } = comment;
    if (!this.isEditing) head.body = shownText;
    head.author = AUTHORS[author];
    head.contextValue = author === "user" && status !== "sent" ? "editable" : "fixed";
    reply.body = comment.reply ?? "";
    widget.comments = comment.reply ? [head, reply] : [head];
    widget.label = isGone ? "No longer in this chat" : `#${commentId} · ${statusLabel}`;
    widget.contextValue = isGone ? "gone" : kindOf(comment);
  }
}

/** Returns the word by which the menus in package.json choose a thread's buttons. */
function kindOf({ author, status }: ListedComment): string {
  if (status !== "waiting") return status;
  return author === "agent" ? "finding" : "unsent";
}

function wordsOf({ commentId, author, status, statusLabel, shownText, reply }: ListedComment): string {
  return JSON.stringify([commentId, author, status, statusLabel, shownText, reply]);
}
