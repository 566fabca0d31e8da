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
  /** This is true if the thread was open while a box had text, when its file was last in sight. */
  mayBeTypedIn = false;
  private readonly reply: vscode.Comment = { author: AUTHORS.agent, body: "", mode: Preview };

  constructor(
    public ref: CommentRef,
    readonly widget: vscode.CommentThread,
    readonly head: vscode.Comment = { author: AUTHORS.user, body: "", mode: Preview },
  ) {}

  get isEditing(): boolean {
    return this.head.mode === Editing;
  }

  /** Brings the thread up to date, and touches nothing that is as it was. */
  show(comment: ListedComment): void {
    const isAsBefore = !this.isGone && this.comment && wordsOf(this.comment) === wordsOf(comment);
    [this.comment, this.ref, this.isGone] = [comment, comment, false];
    if (!this.mayBeTypedIn) this.widget.range = rangeOf(comment); // VS Code takes the focus from a box that it moves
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
    if (!this.isEditing) Object.assign(head, headOf(comment));
    reply.body = comment.reply ?? "";
    widget.comments = comment.reply ? [head, reply] : [head];
    widget.label = isGone ? "No longer in this chat" : `#${comment.commentId} · ${comment.statusLabel}`;
    widget.contextValue = isGone ? "gone" : kindOf(comment);
  }
}

export function headOf({ author, shownText }: ListedComment): vscode.Comment {
  return { author: AUTHORS[author], body: shownText, mode: Preview, contextValue: author };
}

/** Returns the word by which the menus in package.json choose a thread's buttons. */
function kindOf({ author, status }: ListedComment): string {
  if (status !== "waiting") return status;
  return author === "agent" ? "finding" : "unsent";
}

function wordsOf({ commentId, author, status, statusLabel, shownText, reply }: ListedComment): string {
  return JSON.stringify([commentId, author, status, statusLabel, shownText, reply]);
}
