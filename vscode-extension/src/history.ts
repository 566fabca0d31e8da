// Earlier chats, and going back within one.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import { askText, confirm, pick, pickLive } from "./dialogs";
import { inert } from "./errors";
import { keepingFocus } from "./focus";
import { draftOf } from "./places";
import type { SessionSummary } from "./protocol";
import type { Undoing } from "./undoing";

const FORK = { iconPath: new vscode.ThemeIcon("repo-forked"), tooltip: "Fork" };
const RENAME = { iconPath: new vscode.ThemeIcon("edit"), tooltip: "Rename" };
const DELETE = { iconPath: new vscode.ThemeIcon("trash"), tooltip: "Delete" };

type Entry = vscode.QuickPickItem & { session: SessionSummary };

export class History {
  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly undoing: Undoing,
  ) {}

  async show(): Promise<void> {
    const { sessionId: current } = await this.chat.session();
    const { sessions } = await this.daemon.request("orca/session/list", {});
    const chosen = await pickLive<Entry, { item: Entry; button?: vscode.QuickInputButton }>((picker, finish) => {
      picker.title = "Chat History";
      picker.placeholder = sessions.length ? "Pick a chat to go on with" : "There are no chats in this workspace yet.";
      picker.items = sessions.map((session) => entryOf(session, session.sessionId === current));
      picker.onDidAccept(() => finish(picker.selectedItems[0] && { item: picker.selectedItems[0] }));
      picker.onDidTriggerItemButton(finish);
    });
    if (!chosen) return;
    const { session } = chosen.item;
    if (!chosen.button) await this.resume(session.sessionId);
    else if (chosen.button === FORK) await this.fork(session.sessionId);
    else await (chosen.button === RENAME ? this.rename(session) : this.delete(session)).then(() => this.show());
  }

  /** Asks before which prompt to rewind the chat, and does that. */
  async chooseRewind(): Promise<void> {
    const items = await this.promptItems();
    const placeHolder = items.length ? "Go back to before which prompt?" : "This chat has no prompt yet.";
    const chosen = await pick(items, { title: "Rewind", placeHolder });
    if (chosen) await this.rewind(chosen.keepPrompts);
  }

  /** Asks how much of the chat a fork should have, and goes on in that fork. */
  async chooseFork(): Promise<void> {
    const items = await this.promptItems();
    if (!items.length) throw new Error("This chat has no prompt yet.");
    const whole = { label: "$(repo-forked) The whole chat", keepPrompts: items.length };
    const chosen = await pick([whole, ...items], { title: "Fork", placeHolder: "Fork it whole, or before a prompt" });
    if (chosen) await this.forkBefore(chosen.keepPrompts);
  }

  /** Asks the user to confirm, and rewinds the chat to before a prompt. That prompt goes back into the input. */
  async rewind(keepPrompts: number): Promise<void> {
    const [both, chatOnly] = ["Rewind and Undo Edits", "Rewind the Chat Only"];
    const place = { ...(await this.chat.session()), keepPrompts };
    const { uris, summary, notUndone: foreseen } = await this.daemon.request("orca/session/previewRewind", place);
    const { isRunning } = this.chat;
    const running = isRunning ? ["The run goes on until you choose, and may change more files."] : [];
    const detail = [`This prompt and all after it leave the chat. ${summary}`, ...running, ...foreseen].join("\n\n");
    // Uncertain changes are not in `uris`, and only an undo leads to the offer of them.
    const ways = uris.length || foreseen.length || isRunning ? [both, chatOnly] : [chatOnly];
    const choice = await confirm("Rewind to here?", detail, ...ways);
    if (!choice) return;
    const params = { ...place, undoFiles: choice === both };
    const rewound = await this.daemon.request("orca/session/rewind", params);
    if (rewound.prompt) this.chat.giveBack(draftOf(rewound.prompt));
    if (params.undoFiles) await this.undoing.conclude(place.sessionId, rewound);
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
    const chosen = await pick(items, { title: "Reuse an Earlier Prompt" });
    if (!chosen) return;
    this.chat.giveBack({ text: chosen.text, chips: [] });
    await vscode.commands.executeCommand("orca.chat.show");
  }

  async export(): Promise<void> {
    const { text: content } = await this.daemon.request("orca/session/export", await this.chat.session());
    const document = await vscode.workspace.openTextDocument({ content, language: "markdown" });
    await keepingFocus(() => vscode.window.showTextDocument(document));
  }

  /** Resolves to an item for each prompt of the chat, the newest first. */
  private async promptItems(): Promise<(vscode.QuickPickItem & { keepPrompts: number })[]> {
    await this.chat.session();
    return this.chat.prompts.map((text, at) => ({ label: inert(text) || "(attachments)", keepPrompts: at })).reverse();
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
    const title = await askText({ title: "Rename the Chat", value });
    if (title?.trim()) await this.daemon.request("orca/session/rename", { sessionId, title });
  }

  private async delete({ sessionId, title, isolated: discard }: SessionSummary): Promise<void> {
    const copy = discard ? " Its copy goes too, with any work and commits that you have not applied." : "";
    const detail = `Its changes to files stay, and can no longer be undone.${copy}`;
    if (await confirm(`Delete “${inert(title)}”?`, detail, "Delete")) {
      if (sessionId === this.chat.sessionId) await this.chat.open();
      await this.daemon.request("orca/session/delete", { sessionId, discard });
    }
  }
}

function entryOf(session: SessionSummary, isOpen: boolean): Entry {
  const facts = [session.standingLabel, when(session.updatedAt), isOpen && "open"].filter(Boolean).join(" · ");
  return { label: inert(session.title) || "Untitled", detail: facts, buttons: [FORK, RENAME, DELETE], session };
}

export function when(iso: string): string {
  return new Date(iso).toLocaleString(vscode.env.language, { dateStyle: "medium", timeStyle: "short" });
}
