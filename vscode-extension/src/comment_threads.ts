// Keeps one comment thread for each comment of the shown chat, without disturbing a user who types.
import * as vscode from "vscode";
import { isBuffer } from "./buffers";
import { CommentThread, headOf } from "./comment_thread";
import { isSame } from "./comments";
import type { CommentRef, Comments, ListedComment } from "./comments";
import { rangeOf } from "./places";
import type { WorkViews } from "./work_views";

const CONTROLLER = "orca";
const PAUSE_MS = 1500;
/** VS Code has put the text back into the boxes of a file that it shows again within this time. */
const BOXES_MS = 1500;

const { Collapsed, Expanded } = vscode.CommentThreadCollapsibleState;

export class CommentThreads {
  private readonly controller = vscode.comments.createCommentController(CONTROLLER, "Orca");
  private readonly threads = new Set<CommentThread>();
  /** This is the file that the user is typing in. It is forgotten when they pause. */
  private typing: { uri: string; timer: NodeJS.Timeout } | undefined;
  private lookAtBoxes: NodeJS.Timeout | undefined;

  constructor(
    private readonly comments: Comments,
    private readonly views: WorkViews,
    subscriptions: vscode.ExtensionContext["subscriptions"],
  ) {
    this.controller.options = { prompt: "Add a comment on these lines…", placeHolder: "A comment for Orca" };
    this.controller.commentingRangeProvider = {
      provideCommentingRanges: (document) =>
        isBuffer(document.uri) || views.fileBehind(document) ? [new vscode.Range(0, 0, document.lineCount - 1, 0)] : [],
    };
    subscriptions.push(
      this.controller,
      comments.onChange(() => this.draw()),
      views.onChange(() => this.refresh()),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (isBox(document)) this.noteBoxes(document.getText().trim() !== "");
      }),
      vscode.window.onDidChangeVisibleTextEditors(() => {
        clearTimeout(this.lookAtBoxes);
        this.lookAtBoxes = setTimeout(() => this.noteBoxes(false), BOXES_MS);
      }),
      vscode.window.onDidChangeTextEditorSelection(({ kind, textEditor: { document } }) => {
        if (kind === vscode.TextEditorSelectionChangeKind.Keyboard && isBuffer(document.uri)) this.noteKey(document);
      }),
      { dispose: () => [this.typing?.timer, this.lookAtBoxes].forEach((timer) => clearTimeout(timer)) },
    );
  }

  /** Returns the thread that VS Code has named to a command, by its widget or by its first comment. */
  find(named: vscode.CommentThread | vscode.Comment): CommentThread | undefined {
    return [...this.threads].find(({ widget, head }) => named === widget || named === head);
  }

  /** Shows a comment that the user has just written: in the `widget` that they wrote it in, if that is a new one. */
  async showWritten(ref: CommentRef, widget: vscode.CommentThread): Promise<void> {
    const isNew = !this.find(widget);
    if (isNew && this.withRef(ref)) widget.dispose();
    else if (isNew) this.threads.add(new CommentThread(ref, widget));
    await this.unfold(ref);
  }

  /** Opens the thread of a comment, and resolves to its widget. */
  async unfold(ref: CommentRef): Promise<vscode.CommentThread | undefined> {
    this.endTyping();
    await this.comments.refresh();
    const widget = this.withRef(ref)?.widget;
    if (widget) widget.collapsibleState = Expanded;
    return widget;
  }

  get isAnyBeingEdited(): boolean {
    return [...this.threads].some(({ isEditing }) => isEditing);
  }

  close(thread: CommentThread): void {
    this.threads.delete(thread);
    thread.widget.dispose();
  }

  private withRef(ref: CommentRef): CommentThread | undefined {
    return [...this.threads].find((each) => !each.isGone && isSame(each.ref, ref));
  }

  private refresh(): void {
    this.comments.refresh().catch(() => undefined); // The next notice tries again.
  }

  /** Notes which threads may hold text. The boxes of a hidden file cannot be seen, so its threads stay as they were. */
  private noteBoxes(hasText: boolean): void {
    const shown = [...this.threads].filter(({ widget }) => editorsOf(widget.uri).length);
    const wereTypedIn = shown.filter(({ mayBeTypedIn }) => mayBeTypedIn);
    for (const thread of shown) {
      thread.mayBeTypedIn = thread.widget.collapsibleState === Expanded && (hasText || hasUnsentText());
    }
    if (shown.some((each) => (each.isGone || wereTypedIn.includes(each)) && !each.mayBeTypedIn)) this.refresh();
  }

  private noteKey({ uri }: vscode.TextDocument): void {
    this.endTyping();
    const timer = setTimeout(() => {
      this.endTyping();
      if (this.comments.all.length || this.threads.size) this.refresh();
    }, PAUSE_MS);
    this.typing = { uri: uri.toString(), timer };
  }

  private endTyping(): void {
    clearTimeout(this.typing?.timer);
    this.typing = undefined;
  }

  /** Makes the threads match the list. Those of the file that is being typed in wait for a pause, since they may grow. */
  private draw(): void {
    const unused = new Set([...this.threads].filter(({ widget }) => widget.uri.toString() !== this.typing?.uri));
    for (const comment of this.comments.all.filter(({ uri }) => uri !== this.typing?.uri)) {
      const uri = this.views.viewOf(vscode.Uri.parse(comment.uri));
      const here = [...unused].filter(({ widget }) => widget.uri.toString() === uri.toString());
      const thread =
        here.find(({ ref }) => isSame(ref, comment)) ??
        here.find((each) => wasTakenOver(each.comment, comment)) ??
        this.create(uri, comment);
      unused.delete(thread);
      thread.show(comment);
    }
    for (const thread of unused) {
      if (thread.isEditing || thread.mayBeTypedIn) thread.markGone();
      else if (thread.comment) this.close(thread);
    }
  }

  private create(uri: vscode.Uri, comment: ListedComment): CommentThread {
    // A thread is made with its comment, or VS Code would open its box and leave out the comment's buttons.
    const [range, head] = [rangeOf(comment), headOf(comment)];
    const thread = new CommentThread(comment, this.controller.createCommentThread(uri, range, [head]), head);
    const isFolded = comment.status === "answered" || (comment.author === "agent" && wouldPush(uri, range));
    thread.widget.collapsibleState = isFolded ? Collapsed : Expanded;
    this.threads.add(thread);
    return thread;
  }
}

/** Returns whether `now` is the comment `before`, which another chat has taken over under a new id. */
function wasTakenOver(before: ListedComment | undefined, now: ListedComment): boolean {
  return before !== undefined && before.sessionId !== now.sessionId && before.text === now.text;
}

/** Returns whether an open thread under `range` could push down the cursor's line, or a box that is being typed in. */
function wouldPush(uri: vscode.Uri, range: vscode.Range): boolean {
  return editorsOf(uri).some(({ selection }) => range.end.line < selection.active.line || hasUnsentText());
}

function editorsOf(uri: vscode.Uri): vscode.TextEditor[] {
  return vscode.window.visibleTextEditors.filter(({ document }) => document.uri.toString() === uri.toString());
}

/** Returns whether there is text in the box of any thread. VS Code does not say which thread a box belongs to. */
export function hasUnsentText(): boolean {
  return vscode.window.visibleTextEditors.some(({ document }) => isBox(document) && document.getText().trim() !== "");
}

function isBox({ uri }: vscode.TextDocument): boolean {
  return uri.scheme === "comment" && uri.authority === CONTROLLER;
}
