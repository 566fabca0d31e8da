// Hosts the chat's webview: gives it the state, and carries out what it asks for.
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { changeList } from "./changed_files";
import { complete } from "./completions";
import { confirm } from "./dialogs";
import { showingErrors } from "./errors";
import { ensureChatFocus, noteChatFocus, noteChatHidden } from "./focus";
import { PANEL_COMMANDS } from "./messages";
import type { ChangeList, FromPanel, ToPanel, ViewState } from "./messages";
import type { Parts } from "./parts";
import { chipFor, insert, openPath, selectionChip, workingFolder } from "./places";
import type { Preview } from "./protocol";

export class Panel implements vscode.WebviewViewProvider {
  private view: vscode.WebviewView | undefined;
  private isLoaded = false;
  private shownState = "";
  private shownQuestion: number | undefined;
  private timer: NodeJS.Timeout | undefined;
  private changes: ChangeList = { missing: [], certain: [], uncertain: [] };
  private readonly visibility = new vscode.EventEmitter<void>();
  readonly onVisibility = this.visibility.event;
  /** These messages, which are drafts and requests for the focus, wait until the page has loaded. */
  private readonly undelivered: ToPanel[] = [];

  constructor(
    private readonly parts: Parts,
    private readonly context: vscode.ExtensionContext,
  ) {
    const { daemon, chat, questions, pending, processes, otherChats, comments } = parts;
    const sources = [daemon.onPhase, chat.onChange, questions.onChange, pending.onChange, processes.onChange];
    sources.push(otherChats.onChange, comments.onChange);
    const { onDidChangeTextEditorSelection, onDidChangeActiveTextEditor } = vscode.window;
    for (const source of [...sources, onDidChangeTextEditorSelection, onDidChangeActiveTextEditor]) {
      context.subscriptions.push(source(() => (this.timer ??= setTimeout(() => this.update(), 10))));
    }
    pending.onChange(() => (this.changes = changeList(pending.all, pending.groups, chat.sessionId)));
    chat.onPost((message) => this.post(message));
    const options = { webviewOptions: { retainContextWhenHidden: true } };
    context.subscriptions.push(vscode.window.registerWebviewViewProvider("orca.chat", this, options));
  }

  get isVisible(): boolean {
    return this.view?.visible ?? false;
  }

  async show(): Promise<void> {
    await ensureChatFocus();
    this.post({ type: "focus" });
  }

  /** Presses the answer at `position` of the question that is shown, counted from 1. */
  pressAnswer(position: number): void {
    this.post({ type: "answerKey", position });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    [this.view, this.isLoaded] = [view, false];
    const root = vscode.Uri.joinPath(this.context.extensionUri, "out");
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [root] };
    view.webview.html = page(view.webview, root);
    view.webview.onDidReceiveMessage((message: FromPanel) => showingErrors(this.take(message)));
    view.onDidChangeVisibility(() => {
      if (!view.visible) noteChatHidden();
      this.visibility.fire();
    });
    view.onDidDispose(() => {
      if (this.view === view) [this.view, this.isLoaded] = [undefined, false];
    });
  }

  private post(message: ToPanel): void {
    if (this.isLoaded) void this.view?.webview.postMessage(message);
    else if (message.type === "draft" || message.type === "focus") this.undelivered.push(message);
  }

  private update(): void {
    this.timer = undefined;
    if (!this.view) return;
    const { daemon, chat, questions, undoing, processes, otherChats, comments } = this.parts;
    const question = questions.all.find(({ sessionId }) => sessionId === chat.sessionId) ?? null;
    const state: ViewState = {
      phase: daemon.phase,
      status: chat.status,
      hasFolder: workingFolder() !== undefined,
      mode: chat.mode,
      model: chat.model,
      effort: chat.effort,
      isRunning: chat.isRunning,
      waiting: chat.queue,
      waitingCallIds: chat.waitingCallIds,
      todo: chat.todo,
      // The panel draws the diff, and has no use for two whole files.
      question: question && { ...question, preview: withoutTexts(question.preview) },
      planMode: chat.planMode,
      changes: this.changes,
      canRedo: undoing.canRedo,
      comments: comments.counts,
      unapplied: chat.unapplied,
      otherChats: otherChats.all,
      processes: processes.running,
      selection: selectionChip(),
    };
    const now = JSON.stringify({ ...state, question: null });
    if (now === this.shownState && question?.id === this.shownQuestion) return;
    [this.shownState, this.shownQuestion] = [now, question?.id];
    const { length } = questions.all;
    this.view.badge = { value: length, tooltip: length ? "Orca is waiting for your answer" : "" };
    this.post({ type: "state", state });
  }

  private async loaded(): Promise<void> {
    const { daemon, chat, drafts } = this.parts;
    [this.isLoaded, this.shownState] = [true, ""];
    this.update();
    this.post({ type: "draft", draft: drafts.current });
    for (const message of this.undelivered.splice(0)) this.post(message);
    await (daemon.isReady ? chat.reopen() : daemon.use());
  }

  private async take(message: FromPanel): Promise<unknown> {
    const { daemon, chat, questions, history, comparisons, processes, review, drafts } = this.parts;
    switch (message.type) {
      case "ready":
        return this.loaded();
      case "focused":
        noteChatFocus(message.hasFocus);
        return undefined;
      case "remedy": {
        const { label, command, warning } = message.remedy;
        return (!warning || (await confirm(`${label}?`, warning, label))) && chat.run(command);
      }
      case "stopSubagent":
        return daemon.request("orca/subagent/stop", { ...(await chat.session()), callId: message.callId });
      case "images": {
        const asked = daemon.request("orca/prompt/get", { ...(await chat.session()), promptId: message.promptId });
        const found = await asked.catch(() => undefined); // a rewind may have taken the prompt
        if (found) this.post({ type: "images", promptId: found.promptId, attachments: found.attachments });
        return undefined;
      }
      case "send":
        return chat.send(message.draft, { queue: message.queue, typingSeconds: message.typingSeconds });
      case "withdraw":
        return chat.takeBack([message.promptId]);
      case "resume":
        return daemon.request("orca/session/resume", { ...(await chat.session()), promptIds: [message.promptId] });
      case "settle":
        return review.settle(message.verb, message.named);
      case "compare":
        return review.compare(vscode.Uri.parse(message.uri), message.sessionId);
      case "showChat":
        return chat.open(message.sessionId);
      case "showProcess":
        return processes.showOutput(message.id);
      case "stopProcess":
        return processes.stop(message.id);
      case "answer":
        questions.answer(message.id, message.answer);
        return undefined;
      case "preview": {
        const change = questions.all.find(({ id }) => id === message.id)?.preview.changes?.at(-1);
        return change && comparisons.showProposal(change);
      }
      case "complete": {
        const items = await complete(daemon, (await chat.session()).sessionId, message.word).catch(() => []);
        this.post({ type: "completions", word: message.word, items });
        return undefined;
      }
      case "rewind":
        return history.rewind(message.keepPrompts);
      case "fork":
        return history.forkBefore(message.keepPrompts);
      case "open":
        return openPath(chat.workingFolder, message.path);
      case "copy":
        return vscode.env.clipboard.writeText(message.text);
      case "insert":
        return insert(message.text);
      case "attach":
        chat.giveBack({ text: "", chips: message.uris.map((uri) => chipFor(localUri(uri))) });
        return undefined;
      case "input":
        drafts.note(message.text, message.chips);
        return undefined;
      case "command":
        return PANEL_COMMANDS.includes(message.name) && vscode.commands.executeCommand(`orca.${message.name}`);
    }
  }
}

/**
 * Returns the URI of a dragged file as the extension knows it. In a remote window, what is dragged from the explorer
 * has a remote URI, which names the machine that the extension runs on.
 */
function localUri(dragged: string): vscode.Uri {
  const uri = vscode.Uri.parse(dragged);
  return uri.scheme === "vscode-remote" ? uri.with({ scheme: "file", authority: "" }) : uri;
}

function withoutTexts(preview: Preview): Preview {
  return { ...preview, changes: preview.changes?.map((change) => ({ ...change, oldText: "", newText: "" })) };
}

function page(webview: vscode.Webview, root: vscode.Uri): string {
  const nonce = randomUUID();
  const file = (name: string): string => webview.asWebviewUri(vscode.Uri.joinPath(root, name)).toString();
  const own = webview.cspSource;
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${own}; font-src ${own}; img-src data:; base-uri 'none'; form-action 'none'`;
  return `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Orca</title>
<link rel="stylesheet" href="${file("panel.css")}">
</head>
<body><script nonce="${nonce}" src="${file("panel.js")}"></script></body>
</html>`;
}
