// The commands that the shown session has running in the background.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import type { Process } from "./protocol";

export class Processes {
  running: Process[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
  ) {
    const refresh = (): void => void this.refresh().catch(() => undefined); // the next notice tries again
    daemon.listen("orca/process/changed", refresh);
    daemon.onPhase(() => this.show([]));
    chat.onPost(({ type }) => {
      if (type === "reset") refresh();
    });
  }

  /** Stops a background process. Without an id, it asks the user which one. */
  async stop(processId?: number): Promise<void> {
    const session = await this.chat.session();
    const items = this.running.map((each) => ({ label: `${each.processId}`, description: each.command, each }));
    const placeHolder = items.length ? undefined : "Nothing is running in this chat.";
    processId ??= (await vscode.window.showQuickPick(items, { title: "Stop a Process", placeHolder }))?.each.processId;
    if (processId !== undefined) await this.daemon.request("orca/process/stop", { ...session, processId });
  }

  private async refresh(): Promise<void> {
    const { sessionId } = this.chat;
    if (!sessionId) return;
    const { processes } = await this.daemon.request("orca/process/list", { sessionId });
    if (sessionId === this.chat.sessionId) this.show(processes.filter((each) => each.running));
  }

  private show(running: Process[]): void {
    this.running = running;
    this.changed.fire();
  }
}
