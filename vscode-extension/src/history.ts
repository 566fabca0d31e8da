// Earlier chats, and going back within one.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import { inert, showingErrors } from "./errors";
import { draftOf } from "./places";
import type { SessionSummary } from "./protocol";
import type { Undoing } from "./undoing";

const FORK = { iconPath: new vscode.ThemeIcon("repo-forked"), tooltip: "Fork" };
const RENAME = { iconPath: new vscode.ThemeIcon("edit"), tooltip: "Rename" };
const DELETE = { iconPath: new vscode.ThemeIcon("trash"), tooltip: "Delete" };

export class History {
  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly undoing: Undoing,
  ) {}

  async show(): Promise<void> {
    const { sessionId: current } = await this.chat.session();
    const { sessions } = await this.daemon.request("orca/session/list", {});
    const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { session: SessionSummary }>();
    picker.title = "Chat History";
    picker.placeholder = sessions.length ? "Pick a chat to go on with" : "There are no chats in this workspace yet.";
    picker.items = sessions.map((session) => ({
      label: inert(session.title) || "Untitled",
      description: [session.standingLabel, when(session.updatedAt), session.sessionId === current && "open"]
        .filter(Boolean)
        .join(" · "),
      buttons: [FORK, RENAME, DELETE],
      session,
    }));
    picker.onDidAccept(() => {
      const [item] = picker.selectedItems;
      picker.hide();
      if (item) showingErrors(this.resume(item.session.sessionId));
    });
    picker.onDidTriggerItemButton(({ button, item: { session } }) => {
      picker.hide();
      if (button === FORK) showingErrors(this.fork(session.sessionId));
      else showingErrors((button === RENAME ? this.rename(session) : this.delete(session)).then(() => this.show()));
    });
    picker.onDidHide(() => picker.dispose());
    picker.show();
  }

  /** Asks the user to confirm, and rewinds the chat to before a prompt. That prompt goes back into the input. */
  async rewind(keepPrompts: number): Promise<void> {
    const [both, chatOnly] = ["Rewind and Undo Edits", "Rewind the Chat Only"];
    const place = { ...(await this.chat.session()), keepPrompts };
    const { uris, summary, notUndone: foreseen } = await this.daemon.request("orca/session/previewRewind", place);
    const detail = [`This prompt and all after it leave the chat. ${summary}`, ...foreseen].join("\n\n");
    // Uncertain changes are not in `uris`, and only an undo leads to the offer of them.
    const ways = uris.length || foreseen.length ? [both, chatOnly] : [chatOnly];
    const choice = await vscode.window.showWarningMessage("Rewind to here?", { modal: true, detail }, ...ways);
    if (!choice) return;
    const params = { ...place, undoFiles: choice === both };
    const rewound = await this.daemon.request("orca/session/rewind", params);
    if (rewound.prompt) this.chat.giveBack(draftOf(rewound.prompt));
    await this.undoing.conclude(place.sessionId, rewound);
    await this.chat.reopen();
    await vscode.commands.executeCommand("orca.chat.show");
  }

  async forkBefore(keepPrompts: number): Promise<void> {
    await this.fork((await this.chat.session()).sessionId, keepPrompts);
  }

  async reusePrompt(): Promise<void> {
    await this.chat.session();
    const { prompts } = await this.daemon.request("orca/prompt/list", {});
    const items = prompts.map((text) => ({ label: inert(text.slice(0, 200)), text }));
    const chosen = await vscode.window.showQuickPick(items, { title: "Reuse an Earlier Prompt" });
    if (!chosen) return;
    this.chat.giveBack({ text: chosen.text, chips: [] });
    await vscode.commands.executeCommand("orca.chat.show");
  }

  async export(): Promise<void> {
    const { text: content } = await this.daemon.request("orca/session/export", await this.chat.session());
    await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content, language: "markdown" }));
  }

  private async resume(sessionId: string): Promise<void> {
    await vscode.commands.executeCommand("orca.chat.show");
    await this.chat.open(sessionId);
  }

  private async fork(sessionId: string, keepPrompts?: number): Promise<void> {
    const made = await this.daemon.request("orca/session/fork", { sessionId, keepPrompts });
    await this.resume(made.sessionId);
    if (made.prompt) this.chat.giveBack(draftOf(made.prompt));
  }

  private async rename({ sessionId, title: value }: SessionSummary): Promise<void> {
    const title = await vscode.window.showInputBox({ title: "Rename the Chat", value });
    if (title?.trim()) await this.daemon.request("orca/session/rename", { sessionId, title });
  }

  private async delete({ sessionId, title, standing }: SessionSummary): Promise<void> {
    const discard = standing === "unapplied";
    const detail = discard
      ? "Its copy has work that you have not applied, which will be lost."
      : "Its changes to files stay, and can no longer be undone.";
    if (await vscode.window.showWarningMessage(`Delete “${inert(title)}”?`, { modal: true, detail }, "Delete")) {
      if (sessionId === this.chat.sessionId) await this.chat.open();
      await this.daemon.request("orca/session/delete", { sessionId, discard });
    }
  }
}

export function when(iso: string): string {
  return new Date(iso).toLocaleString(vscode.env.language, { dateStyle: "medium", timeStyle: "short" });
}
