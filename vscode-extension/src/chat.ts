// The session that the panel shows.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { warn } from "./dialogs";
import { codeOf, inert, messageOf, showingErrors } from "./errors";
import type { Chip, Draft, Effort, Mode, ToPanel } from "./messages";
import { cursor, draftOf, withLines, workingFolder } from "./places";
import type {
  ErrorEvent,
  Event,
  EventParams,
  OpenResult,
  QueuedPrompt,
  ResultEvent,
  SessionState,
  StatusResult,
  TodoItem,
} from "./protocol";
import { SLASH_COMMANDS, TAKING_PROMPT } from "./slash";

const BATCH_MS = 25;
const LOCK_TRIES = 8;
const TITLE_CHARS = 200;
const STATUS_POLL_MS = 1000;

export class Chat {
  sessionId: string | undefined;
  folder = "";
  /** This is the folder that paths in the chat are relative to. It is in the chat's copy, if the chat has one. */
  workingFolder = "";
  status: StatusResult | null = null;
  /** These are the beginnings of the session's prompts, without the steering, oldest first. */
  prompts: string[] = [];
  private state: SessionState | undefined;
  private lastSeq = 0;
  private batch: Event[] = [];
  private opening: Promise<void> = Promise.resolve();
  private isOpening = false;
  private poll: NodeJS.Timeout | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly posted = new vscode.EventEmitter<ToPanel>();
  readonly onPost = this.posted.event;
  private readonly opened = new vscode.EventEmitter<OpenResult & { sessionId: string }>();
  /** This fires when a session is shown, and again whenever its view is rebuilt. */
  readonly onOpened = this.opened.event;
  private readonly shown = new vscode.EventEmitter<void>();
  /** This fires after `onOpened`, once the session that was shown before has been released. */
  readonly onShown = this.shown.event;
  private readonly heard = new vscode.EventEmitter<Event>();
  /** This fires for each live event of the session, and not for replayed events. */
  readonly onEvent = this.heard.event;

  constructor(
    private readonly daemon: Daemon,
    private readonly memory: vscode.Memento,
  ) {
    daemon.listen("orca/event", (params) => this.take(params));
    daemon.listen("orca/session/state", (state) => {
      if (state.sessionId !== this.sessionId) return;
      const { chosenMode } = state;
      if (chosenMode && !this.isOpening && chosenMode !== this.state?.chosenMode)
        void memory.update("mode", chosenMode);
      this.state = state;
      this.changed.fire();
    });
    daemon.listen("orca/session/rebuilt", ({ sessionId }) => {
      if (sessionId === this.sessionId) showingErrors(this.reopen());
    });
    daemon.onPhase(() => {
      this.state &&= { ...this.state, activity: "idle" };
      if (daemon.isReady) showingErrors(this.reopen());
      this.changed.fire();
    });
  }

  get mode(): Mode {
    return this.state?.mode ?? "ask";
  }

  private get chosenMode(): Mode | undefined {
    return this.state?.chosenMode ?? undefined;
  }

  get effort(): Effort {
    return this.state?.effort ?? "default";
  }

  get model(): string | null {
    return this.state?.model ?? null;
  }

  get isRunning(): boolean {
    return (this.state?.activity ?? "idle") !== "idle";
  }

  /** Returns what to tell a user who closes the window now, if work would go on without it. */
  get leavingNote(): string | undefined {
    return this.state?.leavingNote ?? undefined;
  }

  get planMode(): Mode | null {
    return this.state?.planMode ?? null;
  }

  get todo(): TodoItem[] {
    return this.state?.todo ?? [];
  }

  get waitingCallIds(): string[] {
    return this.state?.waitingCallIds ?? [];
  }

  get queue(): QueuedPrompt[] {
    return this.state?.queue.filter(({ status }) => status !== "starting") ?? [];
  }

  /** Returns how many files in the chat's copy have work that the project lacks, or null if it has no copy. */
  get unapplied(): number | null {
    return this.state?.isolated ? this.state.unappliedCount : null;
  }

  private get isEmpty(): boolean {
    return !this.state?.promptCount;
  }

  /** Resolves to the id of the open session, and starts the daemon if need be. */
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
        return this.load(undefined, this.sessionId && this.isEmpty ? this.chosenMode : undefined);
      });
    });
  }

  /** Shows the session `sessionId`, or a new session if there is no id. */
  async open(sessionId?: string): Promise<void> {
    await this.session();
    await this.inTurn(() => this.load(sessionId)).catch((error: unknown) => this.explain(error, sessionId));
  }

  /** Shows a new session that works in its own copy of the project. */
  async openIsolated(): Promise<void> {
    await this.session();
    await this.inTurn(() => this.load(undefined, this.chosenMode, true));
  }

  /** Sends a draft to the session. Whatever is not sent goes back into the input. */
  async send(draft: Draft, options: { queue?: boolean; typingSeconds?: number } = {}): Promise<void> {
    const { text, chips } = draft;
    const attachments = chips.map((chip) => withLines(chip).attachment);
    const params = { text, attachments, active: cursor(), mentions: true };
    const { outcome, command, argument, message } = await this.followFolder()
      .then(async () => this.daemon.request("orca/session/send", { ...(await this.session()), ...params, ...options }))
      .catch((error: unknown) => {
        this.giveBack(draft);
        throw error;
      });
    if (outcome === "command") return this.carryOut(command ?? "", argument ?? "", draft);
    if (outcome === "unsent") this.giveBack(draft);
    else if (command) this.giveBackAttached(chips);
    if (message) throw new Error(message);
  }

  /** Runs a built-in command, such as `/retry`, and leaves the input as it is. */
  async run(text: string): Promise<void> {
    const { outcome, command, message } = await this.daemon.request("orca/session/send", {
      ...(await this.session()),
      text,
    });
    if (outcome === "command") await this.carryOut(command ?? "", "", { text: "", chips: [] });
    if (message) throw new Error(message);
  }

  /**
   * Asks for an edit in place, and resolves to the event that ends its run. The edit is for the project itself, so if
   * the chat works in a copy, a new chat is opened first.
   */
  async editInPlace(text: string, { attachment }: Chip): Promise<ResultEvent | ErrorEvent> {
    if (this.state?.isolated) await this.open();
    await this.followFolder();
    const params = { text, attachments: [attachment], active: cursor(), mentions: true, editInPlace: true };
    return this.daemon.request("orca/session/prompt", { ...(await this.session()), ...params });
  }

  /** Closes a session once its prompts and its processes have ended. The shown session stays open. */
  release(sessionId: string): void {
    void this.close(sessionId);
  }

  /** Moves the waiting prompts with these ids back into the input. Without ids, it moves all of them. */
  async takeBack(promptIds?: string[]): Promise<void> {
    const { prompts } = await this.daemon.request("orca/session/withdraw", { ...(await this.session()), promptIds });
    for (const prompt of prompts.reverse()) this.giveBack(draftOf(prompt));
  }

  async stop(): Promise<void> {
    await this.takeBack();
    await this.daemon.request("orca/session/cancel", await this.session());
  }

  async setEffort(effort: Effort): Promise<void> {
    await this.daemon.request("orca/session/configure", { ...(await this.session()), effort });
  }

  async setMode(mode: Mode): Promise<void> {
    await this.daemon.request("orca/session/configure", { ...(await this.session()), mode });
  }

  async refreshStatus(): Promise<void> {
    clearTimeout(this.poll);
    if (!this.daemon.isReady) return;
    const before = this.status;
    this.status = await this.daemon.request("orca/status", { cwd: this.folder || undefined });
    // Opening a chat makes it read the settings again, so that it names the model which its next prompt will get.
    if (before && before.model !== this.status.model && this.status.ready && !this.isRunning) {
      showingErrors(this.reopen());
    }
    if (this.status.brokenFile || this.status.mcpServers.some((server) => server.state === "starting")) {
      this.poll = setTimeout(() => void this.refreshStatus().catch(() => undefined), STATUS_POLL_MS);
    }
    this.changed.fire();
  }

  /** Puts what was never sent back into the input. */
  giveBack({ text, chips }: Draft): void {
    this.posted.fire({
      type: "draft",
      draft: { text, chips: chips.map((chip) => withLines({ ...chip, isLive: false })) },
    });
  }

  /** Moves a chat that is still empty to the user's current folder, so that it works where they first write in it. */
  async followFolder(): Promise<void> {
    await this.session();
    const wanted = workingFolder();
    if (this.isEmpty && !this.isRunning && wanted && wanted !== this.folder) {
      await this.inTurn(() => this.load(undefined, this.chosenMode, this.state?.isolated));
    }
  }

  /** Puts back what the user had attached when they sent a command that takes no attachments. */
  private giveBackAttached(chips: Chip[]): void {
    const attached = chips.filter(({ isLive }) => !isLive);
    if (attached.length) this.giveBack({ text: "", chips: attached });
  }

  /** Carries out a slash command that the daemon has left to us. No word of the `draft` that it came in is dropped. */
  private async carryOut(name: string, argument: string, draft: Draft): Promise<void> {
    if (!argument) {
      this.giveBackAttached(draft.chips);
      return vscode.commands.executeCommand(SLASH_COMMANDS.get(name) ?? "");
    }
    try {
      if (!TAKING_PROMPT.includes(name)) throw new Error(`/${name} takes no text here, so nothing was done.`);
      await (name === "isolated" ? this.openIsolated() : this.open());
    } catch (error) {
      this.giveBack(draft);
      throw error;
    }
    await this.send({ text: argument, chips: draft.chips });
  }

  private async close(sessionId: string | undefined): Promise<void> {
    if (!sessionId || sessionId === this.sessionId) return;
    await this.daemon.request("orca/session/close", { sessionId, whenIdle: true }).catch(() => undefined); // it may be gone
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.opening.then(work);
    this.opening = done.catch(() => undefined);
    return done;
  }

  /**
   * Shows the session `id`, or a new one. By default, a new session starts in the mode that the user last chose in this
   * workspace.
   */
  private async load(id: string | undefined, mode = this.memory.get<Mode>("mode"), isolated = false): Promise<void> {
    const wanted = { cwd: workingFolder(), mode, isolated };
    const sessionId = id ?? (await this.daemon.request("orca/session/new", wanted)).sessionId;
    const previous = this.sessionId;
    this.flush();
    [this.sessionId, this.isOpening] = [sessionId, true];
    try {
      const opened = await this.openWhenFree(sessionId);
      [this.folder, this.workingFolder, this.state] = [opened.cwd, opened.copyRoot ?? opened.cwd, opened.state];
      this.prompts = opened.events.flatMap(promptOf);
      this.lastSeq = opened.events.at(-1)?.seq ?? 0;
      this.posted.fire({ type: "reset", events: opened.events, usage: opened.usage });
      this.opened.fire({ ...opened, sessionId });
    } catch (error) {
      this.sessionId = previous;
      throw error;
    } finally {
      this.isOpening = false;
      for (const event of this.batch.splice(0)) this.take({ sessionId, event });
    }
    void this.close(previous).then(() => this.shown.fire());
    await Promise.all([this.memory.update("session", sessionId), this.refreshStatus()]);
  }

  /**
   * Opens a session, and tries again while it is locked. After a reload of the window, a private daemon may hold
   * the session for a moment more.
   */
  private async openWhenFree(sessionId: string, tries = LOCK_TRIES): Promise<OpenResult> {
    try {
      return await this.daemon.request("orca/session/open", { sessionId, summary: true });
    } catch (error) {
      if (codeOf(error) !== "locked" || !tries) throw error;
      await new Promise((resolve) => setTimeout(resolve, 250));
      return this.openWhenFree(sessionId, tries - 1);
    }
  }

  private async explain(error: unknown, sessionId: string | undefined): Promise<void> {
    if (codeOf(error) !== "locked" || !sessionId) throw error;
    if (await warn(`Orca: ${inert(messageOf(error))}`, "Fork It")) {
      await this.open((await this.daemon.request("orca/session/fork", { sessionId })).sessionId);
    }
  }

  private take({ sessionId, event }: EventParams): void {
    if (sessionId !== this.sessionId) return;
    if (this.isOpening) {
      this.batch.push(event);
    } else if (event.seq > this.lastSeq) {
      this.prompts.push(...promptOf(event));
      if (this.batch.push(event) === 1) setTimeout(() => this.flush(), BATCH_MS);
      if ((event.type === "result" || event.type === "error") && !event.parentCallId) {
        this.flush();
        this.refreshStatus().catch(() => undefined); // a daemon that has died says so itself
      }
      this.heard.fire(event);
    }
  }

  private flush(): void {
    if (this.batch.length && !this.isOpening) this.posted.fire({ type: "events", events: this.batch.splice(0) });
  }
}

function promptOf(event: Event): string[] {
  return event.type === "user" && !event.steered && !event.parentCallId ? [event.text.slice(0, TITLE_CHARS)] : [];
}
