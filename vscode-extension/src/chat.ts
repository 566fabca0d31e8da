// The session that the panel shows.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { codeOf, inert, messageOf, showingErrors } from "./errors";
import type { Draft, Mode, ToPanel, Waiting } from "./messages";
import { cursor, workingFolder } from "./places";
import type { Event, EventParams, OpenResult, StatusResult, UserEvent } from "./protocol";

const BATCH_MS = 25;
const LOCK_TRIES = 8;
const STATUS_POLL_MS = 1000;

interface Sent extends Waiting {
  withdrawal?: vscode.CancellationTokenSource;
}

export class Chat {
  sessionId: string | undefined;
  folder = "";
  mode: Mode = "ask";
  model: string | null = null;
  status: StatusResult | null = null;
  private waiting: Sent[] = [];
  private isInRun = false;
  private isEmpty = true;
  private sentCount = 0;
  private lastSeq = 0;
  private batch: Event[] = [];
  private opening: Promise<void> = Promise.resolve();
  private isOpening = false;
  private poll: NodeJS.Timeout | undefined;
  /** Sessions that were left in mid-run, to be closed when they end. */
  private readonly left = new Set<string>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly posted = new vscode.EventEmitter<ToPanel>();
  readonly onPost = this.posted.event;
  private readonly heard = new vscode.EventEmitter<Event>();
  /** Live events only. */
  readonly onEvent = this.heard.event;

  constructor(
    private readonly daemon: Daemon,
    private readonly memory: vscode.Memento,
  ) {
    daemon.listen("orca/event", (params) => this.take(params));
    daemon.onPhase(() => {
      this.isInRun = false;
      for (const sent of this.waiting.filter((each) => each.isSteering)) {
        if (this.drop(sent)) this.giveBack({ text: sent.text, chips: [] });
      }
      this.left.clear();
      if (daemon.isReady) showingErrors(this.reopen());
      this.changed.fire();
    });
  }

  get isRunning(): boolean {
    return this.isInRun || this.waiting.some((each) => !each.isSteering);
  }

  /** A prompt that is about to start its run is not shown as waiting. */
  get queue(): Waiting[] {
    return this.waiting.slice(this.isInRun ? 0 : 1).map(({ id, text, isSteering }) => ({ id, text, isSteering }));
  }

  /** The open session, starting the daemon if need be. */
  async session(): Promise<{ sessionId: string }> {
    const isReady = await this.daemon.use();
    await this.opening;
    if (!isReady || !this.sessionId) {
      await vscode.commands.executeCommand("orca.chat.show");
      throw new Error("The daemon is not running. The Orca panel says what to do.");
    }
    return { sessionId: this.sessionId };
  }

  /** Builds the view again from the daemon. */
  reopen(): Promise<void> {
    return this.inTurn(async () => {
      const id = this.sessionId ?? this.memory.get<string>("session");
      // A chat is stored from its first prompt on, so one that cannot be found was empty.
      await this.load(id).catch((error: unknown) => {
        if (codeOf(error)) showingErrors(this.explain(error, id));
        return this.load(undefined, this.sessionId && this.isEmpty ? this.mode : undefined);
      });
    });
  }

  /** Without an id, a new session. */
  async open(sessionId?: string): Promise<void> {
    await this.session();
    await this.inTurn(() => this.load(sessionId)).catch((error: unknown) => this.explain(error, sessionId));
  }

  async send(draft: Draft, options: { queue?: boolean; editInPlace?: boolean } = {}): Promise<void> {
    const sent: Sent = { id: ++this.sentCount, text: draft.text, isSteering: false };
    try {
      await this.followFolder();
      const params = { ...(await this.session()), text: draft.text };
      sent.isSteering = this.isInRun && !options.queue && !draft.chips.length && !draft.text.startsWith("/");
      sent.withdrawal = new vscode.CancellationTokenSource();
      this.waiting.push(sent);
      this.changed.fire();
      if (sent.isSteering) {
        await this.daemon.request("orca/session/steer", params);
        return;
      }
      const attachments = draft.chips.map((chip) => chip.attachment);
      const more = { attachments, active: cursor(), mentions: true, editInPlace: options.editInPlace };
      await this.daemon.request("orca/session/prompt", { ...params, ...more }, sent.withdrawal.token);
      if (this.drop(sent)) this.giveBack(draft);
    } catch (error) {
      if (this.drop(sent) || !sent.withdrawal) this.giveBack(draft);
      if (this.daemon.isReady || !sent.withdrawal) throw error;
    }
  }

  withdraw(id: number): void {
    const sent = this.waiting.find((each) => each.id === id);
    if (sent && !sent.isSteering && this.drop(sent)) sent.withdrawal?.cancel();
  }

  async setMode(mode: Mode): Promise<void> {
    await this.daemon.request("orca/session/configure", { ...(await this.session()), mode });
    this.mode = mode;
    this.changed.fire();
  }

  async refreshStatus(): Promise<void> {
    clearTimeout(this.poll);
    if (!this.daemon.isReady) return;
    this.status = await this.daemon.request("orca/status", {});
    if (this.status.mcpServers.some((server) => server.state === "starting")) {
      this.poll = setTimeout(() => void this.refreshStatus().catch(() => undefined), STATUS_POLL_MS);
    }
    this.changed.fire();
  }

  /** Puts what was never sent back into the input. */
  giveBack(draft: Draft): void {
    this.posted.fire({ type: "draft", draft });
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.opening.then(work);
    this.opening = done.catch(() => undefined);
    return done;
  }

  private async load(id: string | undefined, mode?: Mode): Promise<void> {
    const sessionId = id ?? (await this.daemon.request("orca/session/new", { cwd: workingFolder(), mode })).sessionId;
    const [previous, wasRunning] = [this.sessionId, this.isRunning];
    this.flush();
    [this.sessionId, this.isOpening] = [sessionId, true];
    try {
      const opened = await this.openWhenFree(sessionId);
      [this.folder, this.mode, this.model] = [opened.cwd, opened.mode ?? "ask", opened.model];
      [this.isInRun, this.isEmpty] = [opened.running, !opened.events.some((event) => event.type === "user")];
      this.lastSeq = opened.events.at(-1)?.seq ?? 0;
      this.posted.fire({ type: "reset", events: opened.events, usage: opened.usage });
      this.left.delete(sessionId);
    } catch (error) {
      this.sessionId = previous;
      throw error;
    } finally {
      this.isOpening = false;
      for (const event of this.batch.splice(0)) this.take({ sessionId, event });
    }
    if (previous && previous !== sessionId) this.leave(previous, wasRunning);
    await Promise.all([this.memory.update("session", sessionId), this.refreshStatus()]);
  }

  /** After a reload of the window, the last daemon may hold the session for a moment more. */
  private async openWhenFree(sessionId: string, tries = LOCK_TRIES): Promise<OpenResult> {
    try {
      return await this.daemon.request("orca/session/open", { sessionId });
    } catch (error) {
      if (codeOf(error) !== "locked" || !tries) throw error;
      await new Promise((resolve) => setTimeout(resolve, 250));
      return this.openWhenFree(sessionId, tries - 1);
    }
  }

  private async explain(error: unknown, sessionId: string | undefined): Promise<void> {
    if (codeOf(error) !== "locked" || !sessionId) throw error;
    if (await vscode.window.showWarningMessage(`Orca: ${inert(messageOf(error))}`, "Fork It")) {
      await this.open((await this.daemon.request("orca/session/fork", { sessionId })).sessionId);
    }
  }

  private leave(sessionId: string, isRunning: boolean): void {
    this.waiting = [];
    if (isRunning) this.left.add(sessionId);
    else this.daemon.request("orca/session/close", { sessionId }).catch(() => undefined); // it may be gone
  }

  /** A chat works where the user is when they first write in it. */
  private async followFolder(): Promise<void> {
    await this.session();
    const wanted = workingFolder();
    if (this.isEmpty && !this.isRunning && wanted && wanted !== this.folder) {
      await this.inTurn(() => this.load(undefined, this.mode));
    }
  }

  private take({ sessionId, event }: EventParams): void {
    const isEnd = (event.type === "result" || event.type === "error") && !event.parentCallId;
    if (sessionId !== this.sessionId) {
      if (isEnd && this.left.has(sessionId)) showingErrors(this.closeIfIdle(sessionId));
    } else if (this.isOpening) {
      this.batch.push(event);
    } else if (event.seq > this.lastSeq) {
      if (this.batch.push(event) === 1) setTimeout(() => this.flush(), BATCH_MS);
      if (event.type === "user" && !event.parentCallId) this.begun(event);
      if (isEnd) this.ended();
      this.heard.fire(event);
    }
  }

  private async closeIfIdle(sessionId: string): Promise<void> {
    const { running } = await this.daemon.request("orca/session/open", { sessionId });
    if (!running && this.left.delete(sessionId)) await this.daemon.request("orca/session/close", { sessionId });
  }

  private begun({ text, steered }: UserEvent): void {
    // Steering that a stopped run left behind is recorded too, and that starts nothing.
    this.isInRun ||= !steered;
    this.isEmpty = false;
    // The text differs if the daemon masked a key in it.
    this.drop(this.waiting.find((each) => each.text === text) ?? this.waiting[0]);
  }

  private ended(): void {
    this.isInRun = false;
    this.flush();
    this.changed.fire();
    this.refreshStatus().catch(() => undefined); // a daemon that has died says so itself
  }

  private drop(sent: Sent | undefined): boolean {
    const count = this.waiting.length;
    this.waiting = this.waiting.filter((each) => each !== sent);
    this.changed.fire();
    return this.waiting.length < count;
  }

  private flush(): void {
    if (this.batch.length && !this.isOpening) this.posted.fire({ type: "events", events: this.batch.splice(0) });
  }
}
