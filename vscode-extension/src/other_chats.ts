// The chats that are out of sight, and still at work or in need of the user.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import type { SessionSummary } from "./protocol";

const URGENCY = ["waiting", "failed", "finished", "working", "unapplied", "unreviewed", "serving"];
const BATCH_MS = 100;

export class OtherChats {
  /** These are the other chats that are not done, with the most urgent first. */
  all: SessionSummary[] = [];
  private timer: NodeJS.Timeout | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
  ) {
    const soon = (): void => {
      this.timer ??= setTimeout(() => void this.refresh().catch(() => undefined), BATCH_MS); // the next one tries again
    };
    daemon.listen("orca/session/state", ({ sessionId }) => {
      if (sessionId !== chat.sessionId) soon();
    });
    chat.onOpened(soon);
  }

  /** Returns whether a run lasts in any chat, be it the one that is shown. */
  get isAnyAtWork(): boolean {
    return this.chat.isRunning || this.first("working", "waiting") !== undefined;
  }

  /** Returns the most urgent chat that has one of the `standings`. */
  first(...standings: SessionSummary["standing"][]): SessionSummary | undefined {
    return this.all.find(({ standing }) => standings.includes(standing));
  }

  async refresh(): Promise<void> {
    this.timer = undefined;
    const { sessions } = await this.daemon.request("orca/session/list", {});
    this.all = sessions
      .filter(({ sessionId, standing }) => sessionId !== this.chat.sessionId && standing !== "done")
      .sort((one, other) => URGENCY.indexOf(one.standing) - URGENCY.indexOf(other.standing));
    this.changed.fire();
  }
}
