// Connects to the shared daemon, connects again when that dies, and gives the protocol its types.
import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { promisify } from "node:util";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  RevealOutputChannelOn,
  ShowMessageRequest,
} from "vscode-languageclient/node";
import type {
  MessageActionItem,
  ShowMessageRequestParams,
  Middleware,
  StaticFeature,
} from "vscode-languageclient/node";
import { confirm } from "./dialogs";
import { version as VERSION } from "../package.json";
import { messageOf } from "./errors";
import { Installation } from "./installation";
import type { Phase } from "./messages";
import type { ClientNotifications, ClientRequests, DaemonNotifications, DaemonRequests } from "./protocol";
import { SLASH_COMMANDS } from "./slash";

const OLDEST_DAEMON = VERSION;
const MAX_CRASHES = 3;
const CRASH_WINDOW_MS = 60_000;

type Answer<M extends keyof DaemonRequests> = (
  params: DaemonRequests[M]["params"],
  token: vscode.CancellationToken,
) => Promise<DaemonRequests[M]["result"]>;

export class Daemon {
  phase: Phase = { kind: "starting" };
  readonly middleware: Middleware = { provideCodeActions: () => [], provideCodeLenses: () => [] };
  /** Each of these functions runs after every start of the daemon, before anything else is sent. */
  readonly preparations: (() => Promise<void>)[] = [];
  readonly installation: Installation;
  private readonly changed = new vscode.EventEmitter<Phase>();
  readonly onPhase = this.changed.event;
  private readonly bindings: ((client: LanguageClient) => void)[] = [];
  private readonly notifications = new Map<string, vscode.EventEmitter<never>>();
  private client: LanguageClient | undefined;
  private starting: Promise<void> | undefined;
  private crashes: number[] = [];

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.installation = new Installation(context, log);
    this.listen("orca/stopping", () => {
      [this.client, this.starting] = [undefined, undefined]; // the next use starts another
      this.enter({ kind: "stopped", message: "The daemon was stopped. Your chats are stored." });
    });
  }

  get isReady(): boolean {
    return this.phase.kind === "ready";
  }

  /** Starts the daemon on first use, and resolves to whether it is ready. */
  async use(): Promise<boolean> {
    await (this.starting ??= this.start());
    return this.isReady;
  }

  restart(): Promise<void> {
    return (this.starting = Promise.resolve(this.starting).then(() => this.start()));
  }

  async install(...extras: string[]): Promise<void> {
    if (this.phase.kind === "installing") return;
    const report = (message: string): void => this.enter({ kind: "installing", message });
    report("Starting");
    await this.stop();
    const options = { location: vscode.ProgressLocation.Notification, title: "Installing Orca", cancellable: true };
    try {
      await vscode.window.withProgress(options, (bar, token) => {
        const both = (message: string): void => {
          bar.report({ message });
          report(message);
        };
        return this.installation.install(extras, both, token);
      });
    } catch (error) {
      if (!(error instanceof vscode.CancellationError)) {
        const [message = "", ...rest] = messageOf(error).split("\n");
        this.enter({ kind: "missing", message, detail: rest.join("\n") });
        return;
      }
    }
    await this.restart();
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    if (client?.isRunning()) await client.dispose(5000).catch((error: unknown) => this.log.warn(messageOf(error)));
  }

  request<M extends keyof ClientRequests>(
    method: M,
    params: ClientRequests[M]["params"],
    token?: vscode.CancellationToken,
  ): Promise<ClientRequests[M]["result"]> {
    if (!this.client) return Promise.reject(new Error("The daemon is not running."));
    return token ? this.client.sendRequest(method, params, token) : this.client.sendRequest(method, params);
  }

  notify<M extends keyof ClientNotifications>(method: M, params: ClientNotifications[M]["params"]): void {
    this.client?.sendNotification(method, params).catch((error: unknown) => this.log.warn(messageOf(error)));
  }

  answer<M extends keyof DaemonRequests>(method: M, handler: Answer<M>): void {
    this.bindings.push((client) => client.onRequest(method, handler));
  }

  listen<M extends keyof DaemonNotifications>(
    method: M,
    take: (params: DaemonNotifications[M]["params"]) => void,
  ): void {
    let heard = this.notifications.get(method);
    if (!heard) {
      const made = (heard = new vscode.EventEmitter<never>());
      this.notifications.set(method, made);
      this.bindings.push((client) => client.onNotification(method, (params) => made.fire(params as never)));
    }
    heard.event(take);
  }

  private async start(): Promise<void> {
    this.enter({ kind: "starting" });
    await this.stop();
    let command: string | Phase = "";
    try {
      command = this.installation.locate();
      if (typeof command !== "string") {
        this.enter(command);
        return;
      }
      this.client = this.makeClient(command);
      await this.client.start();
      if (isTooOld(this.client.initializeResult?.serverInfo?.version ?? "0")) throw new Error("It is too old.");
      for (const prepare of this.preparations) await prepare();
      this.enter({ kind: "ready" });
    } catch (error) {
      await this.stop();
      const tooOld = typeof command === "string" && (await phaseIfTooOld(command));
      const message = "The daemon did not start. The log says why; check the settings orca.path and orca.args.";
      this.enter(tooOld || { kind: "stopped", message, detail: messageOf(error) });
    }
  }

  private makeClient(command: string): LanguageClient {
    const args = ["serve", "--shared", ...vscode.workspace.getConfiguration("orca").get<string[]>("args", [])];
    // With no folder and no file open, this empty one is the workspace.
    const cwd = vscode.Uri.joinPath(this.context.globalStorageUri, "scratch").fsPath;
    fs.mkdirSync(cwd, { recursive: true });
    const client: LanguageClient = new QuietClient(
      "orca",
      "Orca",
      { command, args, options: { cwd } },
      {
        documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
        middleware: this.middleware,
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            if (client === this.client && this.isReady) this.crashed();
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
      },
    );
    client.registerFeature(ORCA_FEATURE);
    client.onRequest(ShowMessageRequest.type, askInDialog);
    for (const bind of this.bindings) bind(client);
    return client;
  }

  private crashed(): void {
    this.client = undefined;
    this.crashes = [...this.crashes.filter((at) => Date.now() - at < CRASH_WINDOW_MS), Date.now()];
    if (this.crashes.length > MAX_CRASHES) {
      this.enter({ kind: "stopped", message: "The daemon keeps ending. The log says why; your chats are stored." });
      return;
    }
    this.enter({ kind: "starting" });
    // The old client still has to give up its commands.
    this.starting = new Promise((resolve) => setTimeout(resolve, 200)).then(() => this.start());
  }

  private enter(phase: Phase): void {
    this.phase = phase;
    this.changed.fire(phase);
  }
}

function isTooOld(version: string): boolean {
  return version.localeCompare(OLDEST_DAEMON, "en", { numeric: true }) < 0;
}

/** Asks a daemon that did not start for its version, since an old one refuses our arguments. */
async function phaseIfTooOld(command: string): Promise<Phase | false> {
  const { stdout } = await promisify(execFile)(command, ["--version"], { timeout: 10_000 }).catch(() => ({
    stdout: "",
  }));
  const [, version] = /^orca-daemon (\S+)/.exec(stdout) ?? [];
  if (!version || !isTooOld(version)) return false;
  const message = `This extension needs orca-daemon ${OLDEST_DAEMON} or later, and found ${version}.`;
  const advice = "Upgrade it, or remove it and the setting orca.path, and the extension installs its own.";
  return { kind: "stopped", message: `${message} ${advice}`, detail: command };
}

/** This language client shows no pop-ups for errors, since the panel already says what went wrong. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

/** Asks what a prompt waits for before it can start. A notification would hide itself, and leave the prompt waiting. */
async function askInDialog({ message, actions = [] }: ShowMessageRequestParams): Promise<MessageActionItem | null> {
  const [question = "", ...details] = message.split("\n");
  const chosen = await confirm(question, details.join("\n"), ...actions.map(({ title }) => title));
  return actions.find(({ title }) => title === chosen) ?? null;
}

const ORCA_FEATURE: StaticFeature = {
  fillClientCapabilities(capabilities) {
    const commands = [...SLASH_COMMANDS.keys()];
    capabilities.experimental = {
      orca: {
        pluginVersion: VERSION,
        approval: true,
        save: true,
        language: true,
        reloads: true,
        questions: true,
        commands,
      },
    };
  },
  initialize() {},
  getState: () => ({ kind: "static" }),
  clear() {},
};
