// The commands that the shown session has running in the background.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import { pick } from "./dialogs";
import type { ProcessOutputs } from "./process_output";
import type { Process } from "./protocol";

export class Processes {
  /** These are all of the session's processes, with those that have ended. */
  private all: Process[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly outputs: ProcessOutputs,
  ) {
    const refresh = (): void => void this.refresh().catch(() => undefined); // the next notice tries again
    daemon.listen("orca/process/changed", refresh);
    daemon.onPhase(() => this.take([]));
    chat.onOpened(refresh);
  }

  get running(): Process[] {
    return this.all.filter((each) => each.running);
  }

  /** Stops a background process. Without an id, it asks the user which one. */
  async stop(processId?: number): Promise<void> {
    const session = await this.chat.session();
    processId ??= (await choose(this.running, "Stop a Process"))?.processId;
    if (processId !== undefined) await this.daemon.request("orca/process/stop", { ...session, processId });
  }

  /** Opens the session's dev server in the browser. If there are several, it asks the user which one. */
  async openInBrowser(): Promise<void> {
    const { urls } = await this.daemon.request("orca/process/open", await this.chat.session());
    const items = urls.map((label) => ({ label }));
    const url = (items.length > 1 ? await pick(items, { title: "Open in the Browser" }) : items[0])?.label;
    if (url) await vscode.env.openExternal(vscode.Uri.parse(url));
  }

  /** Shows the live output of a background process. Without an id, it asks the user which one, if there are several. */
  async showOutput(processId?: number): Promise<void> {
    const { sessionId } = await this.chat.session();
    const named = this.all.filter((each) => processId === undefined || each.processId === processId);
    const process = named.length === 1 ? named[0] : await choose(named.reverse(), "Show the Output of a Process");
    if (process) this.outputs.show(sessionId, process);
  }

  private async refresh(): Promise<void> {
    const { sessionId } = this.chat;
    if (!sessionId) return;
    const { processes } = await this.daemon.request("orca/process/list", { sessionId });
    if (sessionId === this.chat.sessionId) this.take(processes);
  }

  private take(all: Process[]): void {
    this.all = all;
    this.changed.fire();
  }
}

async function choose(processes: Process[], title: string): Promise<Process | undefined> {
  const items = processes.map((process) => ({
    label: `${process.processId}`,
    description: process.running ? process.command : `${process.command} · ended`,
    process,
  }));
  const placeHolder = items.length ? undefined : "Nothing is running in this chat.";
  return (await pick(items, { title, placeHolder, matchOnDescription: true }))?.process;
}
