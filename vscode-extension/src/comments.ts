// The shown chat's comments on lines, as the daemon lists them, and the requests that change them.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import { plainRange } from "./language";
import type { CommentCounts } from "./messages";
import type { Comment } from "./protocol";

const WERE_LEFT = "hasComments";

/** This is a comment with the session that it belongs to, since each session counts its own ids. */
export interface ListedComment extends Comment {
  sessionId: string;
}

export type CommentRef = Pick<ListedComment, "sessionId" | "commentId">;

export class Comments {
  /** These are ordered by file and line. Typing may have moved them since they were listed. */
  all: ListedComment[] = [];
  private listing: Promise<unknown> = Promise.resolve();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly memory: vscode.Memento,
  ) {
    const refresh = (): void => void this.refresh().catch(() => undefined); // The next notice tries again.
    daemon.listen("orca/comment/changed", ({ sessionId }) => {
      if (sessionId === chat.sessionId) refresh();
    });
    chat.onShown(refresh);
  }

  /** Returns whether comments were waiting when this workspace was last open. */
  get wereLeft(): boolean {
    return this.memory.get(WERE_LEFT, false);
  }

  get counts(): CommentCounts {
    const waiting = this.all.filter(({ status }) => status === "waiting");
    const unsent = waiting.filter(({ author }) => author === "user").length;
    const answered = this.all.filter(({ status }) => status === "answered").length;
    return { unsent, findings: waiting.length - unsent, answered };
  }

  /** Lists the comments again, after any listing that is under way, so that an older list never replaces a newer one. */
  refresh(): Promise<void> {
    const done = this.listing.then(() => this.list());
    this.listing = done.catch(() => undefined);
    return done;
  }

  async add(file: vscode.Uri, range: vscode.Range, text: string): Promise<CommentRef> {
    const session = await this.chat.session();
    const params = { ...session, uri: file.toString(), range: plainRange(range), text };
    return { ...session, ...(await this.daemon.request("orca/comment/add", params)) };
  }

  async edit({ sessionId, commentId }: CommentRef, text: string): Promise<void> {
    await this.chat.session();
    await this.daemon.request("orca/comment/edit", { sessionId, commentId, text });
  }

  async remove({ sessionId, commentId }: CommentRef): Promise<void> {
    await this.chat.session();
    await this.daemon.request("orca/comment/remove", { sessionId, commentIds: [commentId] });
  }

  async closeAnswered(): Promise<void> {
    await this.daemon.request("orca/comment/remove", await this.chat.session());
  }

  /** Sends all of the user's comments that wait. */
  async send(): Promise<void> {
    await this.daemon.request("orca/comment/send", await this.chat.session());
  }

  async fix({ sessionId, commentId }: CommentRef): Promise<void> {
    await this.chat.session();
    await this.daemon.request("orca/comment/send", { sessionId, commentIds: [commentId] });
  }

  private async list(): Promise<void> {
    const { sessionId } = this.chat;
    if (!sessionId || !this.daemon.isReady) return;
    const { comments } = await this.daemon.request("orca/comment/list", { sessionId });
    if (sessionId !== this.chat.sessionId) return;
    this.all = comments.map((each) => ({ ...each, sessionId, uri: vscode.Uri.parse(each.uri).toString() }));
    const { unsent, findings, answered } = this.counts;
    void vscode.commands.executeCommand("setContext", "orca.hasComments", comments.length > 0);
    void vscode.commands.executeCommand("setContext", "orca.hasUnsentComments", unsent > 0);
    void vscode.commands.executeCommand("setContext", "orca.hasAnsweredComments", answered > 0);
    if (this.wereLeft !== unsent + findings > 0) void this.memory.update(WERE_LEFT, !this.wereLeft);
    this.changed.fire();
  }
}

export function isSame(one: CommentRef, other: CommentRef): boolean {
  return one.sessionId === other.sessionId && one.commentId === other.commentId;
}
