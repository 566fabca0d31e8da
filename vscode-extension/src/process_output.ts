// Shows what a background process prints, as it prints it.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { messageOf } from "./errors";
import type { Process } from "./protocol";

const MAX_CHANNELS = 8;

/** This gives each process that the user looks at a channel in VS Code's Output view. */
export class ProcessOutputs implements vscode.Disposable {
  private readonly channels = new Map<string, vscode.OutputChannel>();

  constructor(private readonly daemon: Daemon) {
    daemon.onPhase(() => this.dispose()); // a new daemon numbers its processes anew
  }

  show(sessionId: string, { processId, command }: Process): void {
    const key = `${sessionId} ${processId}`;
    let channel = this.channels.get(key);
    if (!channel) {
      const name = `Orca: ${command.replace(/\s+/g, " ").slice(0, 60)} (${processId})`;
      this.channels.set(key, (channel = vscode.window.createOutputChannel(name)));
      void this.follow(key, channel, { sessionId, processId });
    }
    for (const [old, each] of [...this.channels].slice(0, -MAX_CHANNELS)) {
      this.channels.delete(old);
      each.dispose();
    }
    channel.show(true);
  }

  dispose(): void {
    for (const each of this.channels.values()) each.dispose();
    this.channels.clear();
  }

  private async follow(
    key: string,
    channel: vscode.OutputChannel,
    process: { sessionId: string; processId: number },
  ): Promise<void> {
    for (let after = 0; ;) {
      const { text, end, ending } = await this.daemon
        .request("orca/process/output", { ...process, after, wait: true })
        .catch((error: unknown) => ({ text: "", end: after, ending: messageOf(error) }));
      if (this.channels.get(key) !== channel) return;
      channel.append(ending ? `${text}\n${ending}\n` : text);
      if (ending) return;
      after = end;
    }
  }
}
