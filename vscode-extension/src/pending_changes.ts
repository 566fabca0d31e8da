// The changes that wait for review, whichever chat made them.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import { activeEditor } from "./places";
import type { Change, ChangeGroup, ReviewListResult } from "./protocol";
import { followMoves } from "./tabs";

const WAS_LEFT = "hasChanges";

export class PendingChanges {
  /** These are all pending changes, ordered by file, and within a file from the top. */
  all: Change[] = [];
  groups: ChangeGroup[] = [];
  canRedo = false;
  private requests = 0;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly context: vscode.ExtensionContext,
  ) {
    const refresh = (): void => void this.refresh().catch(() => undefined); // the next notice tries again
    daemon.listen("orca/review/changed", refresh);
    context.subscriptions.push(
      chat.onOpened(refresh),
      vscode.window.onDidChangeActiveTextEditor(() => this.setContext()),
      vscode.workspace.onDidCloseTextDocument(({ uri, isUntitled }) => {
        if (isUntitled && this.in(uri).length) setTimeout(refresh); // once the daemon has been told
      }),
    );
  }

  /** Returns whether there were pending changes when this workspace was last open. */
  get wereLeft(): boolean {
    return this.context.workspaceState.get(WAS_LEFT, false);
  }

  /** Returns the agent's own changes that the cursor can go to. Uncertain changes are not among them. */
  get stops(): Change[] {
    return this.all.filter((change) => hasPlace(change) && change.kind !== "delete" && !change.uncertain);
  }

  /** Returns the changes that have a place in `file`. */
  in(file: vscode.Uri | undefined): Change[] {
    const uri = file?.toString();
    return this.all.filter((change) => change.uri === uri && hasPlace(change));
  }

  /** Returns the title that an uncertain change stands under. */
  titleOf(change: Change): string {
    const isItsGroup = ({ sessionId, callId, uncertain }: ChangeGroup): boolean =>
      uncertain && sessionId === change.sessionId && callId === change.callId;
    return this.groups.find(isItsGroup)?.title ?? uncertainTitle(change);
  }

  async refresh(): Promise<void> {
    const [number, listed] = [++this.requests, await this.list()];
    if (!listed || number !== this.requests) return;
    const before = this.all;
    [this.all, this.groups, this.canRedo] = [listed.changes, listed.groups, listed.canRedo];
    this.setContext();
    this.changed.fire();
    if (this.wereLeft !== this.all.length > 0) await this.context.workspaceState.update(WAS_LEFT, !this.wereLeft);
    await followMoves(before, this.all);
  }

  /** Resolves to the changes in `file`, at the places that typing has moved them to. */
  async nowIn(file: vscode.Uri | undefined): Promise<Change[]> {
    if (!file || !this.in(file).length) return [];
    const moved = new Map((await this.list(file))?.changes.map((change) => [keyOf(change), change]));
    this.all = this.all.map((change) => (hasPlace(change) ? (moved.get(keyOf(change)) ?? change) : change));
    return this.in(file);
  }

  private async list(file?: vscode.Uri): Promise<ReviewListResult | undefined> {
    const { sessionId } = this.chat;
    if (!sessionId || !this.daemon.isReady) return undefined;
    const params = { sessionId, all: true, diffs: true, summary: true, uri: file?.toString() };
    const listed = await this.daemon.request("orca/review/list", params);
    const spelled = listed.changes.map((change) => ({ ...change, uri: vscode.Uri.parse(change.uri).toString() }));
    const order = new Map([...new Set(spelled.map(({ uri }) => uri))].map((uri, at) => [uri, at]));
    const place = ({ uri }: Change): number => order.get(uri) ?? 0;
    spelled.sort((one, other) => place(one) - place(other) || one.range.start.line - other.range.start.line);
    return { ...listed, changes: spelled };
  }

  private setContext(): void {
    const isHere = this.in(activeEditor()?.document.uri).length > 0;
    void vscode.commands.executeCommand("setContext", "orca.hasChanges", this.all.length > 0);
    void vscode.commands.executeCommand("setContext", "orca.fileHasChanges", isHere);
  }
}

/** Returns false for what git did, for a folder's ignored files and for missing text, none of which has a diff. */
export function hasPlace({ kind }: Change): boolean {
  return kind !== "git" && kind !== "ignored" && kind !== "typing";
}

/** Returns a title for an uncertain change that the daemon lists in no group. */
export function uncertainTitle({ command }: Change): string {
  return `Changed while ${command ? `\`${command}\`` : "a command"} ran`;
}

/** Returns a key that is unique to a change. Its id alone is not, since each session counts its own ids. */
export function keyOf({ sessionId, changeId }: Pick<Change, "sessionId" | "changeId">): string {
  return `${sessionId} ${changeId}`;
}
