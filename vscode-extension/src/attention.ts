// Says what the agent is doing while the panel is out of sight. Nothing here takes the focus.
import * as vscode from "vscode";
import { warn } from "./dialogs";
import { inert, showingErrors } from "./errors";
import type { Question } from "./messages";
import type { Panel } from "./panel";
import type { Parts } from "./parts";

const CLICK_COMMAND = "orca.status.show";
const UNSEEN_RUN = "hasUnseenRun";
const BUSY_OTHERS = "hasBusyChats";

interface Status {
  text: string;
  tooltip?: string;
  sessionId?: string;
  isUrgent?: boolean;
}

/** Returns whether a chat was at work, or had ended unseen, when this workspace was last open. */
export function wasWorkLeft(memory: vscode.Memento): boolean {
  return [UNSEEN_RUN, BUSY_OTHERS].some((key) => memory.get(key));
}

export function drawAttention(parts: Parts, panel: Panel, memory: vscode.Memento): vscode.Disposable {
  const { daemon, chat, questions, otherChats } = parts;
  const item = vscode.window.createStatusBarItem("orca.status", vscode.StatusBarAlignment.Right);
  let status: Status | undefined;
  // The command takes no arguments, since VS Code forgets those at each update, and a click that is on its way then fails.
  [item.name, item.command] = ["Orca", CLICK_COMMAND];
  const click = vscode.commands.registerCommand(CLICK_COMMAND, () =>
    vscode.commands.executeCommand("orca.chat.show", status?.sessionId),
  );
  const remember = (key: string, value: boolean): void => {
    if (memory.get(key, false) !== value) void memory.update(key, value);
  };
  const update = (): void => {
    const isKnown = daemon.isReady && chat.sessionId !== undefined;
    if (chat.isRunning || (isKnown && panel.isVisible)) remember(UNSEEN_RUN, chat.isRunning);
    status = statusOf(parts, isKnown && memory.get(UNSEEN_RUN, false));
    [item.text, item.tooltip] = [status?.text ?? "", status?.tooltip];
    item.backgroundColor = status?.isUrgent ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    if (status) item.show();
    else item.hide();
    void vscode.commands.executeCommand("setContext", "orca.hasModel", chat.status?.ready ?? false);
    const isShown = panel.isVisible && questions.all.some(({ sessionId }) => sessionId === chat.sessionId);
    void vscode.commands.executeCommand("setContext", "orca.showsQuestion", isShown);
    void vscode.commands.executeCommand("setContext", "orca.isRunning", chat.isRunning);
    void vscode.commands.executeCommand("setContext", "orca.isIsolated", chat.unapplied !== null);
  };
  const offer = async (message: string): Promise<void> => {
    const { sessionId } = chat;
    if (await warn(inert(message.slice(0, 300)), "Show"))
      await vscode.commands.executeCommand("orca.chat.show", sessionId);
  };
  chat.onChange(update);
  panel.onVisibility(update);
  otherChats.onChange(() => {
    remember(BUSY_OTHERS, !!otherChats.first("waiting", "working", "failed", "finished"));
    update();
  });
  questions.onChange((asked) => {
    update();
    if (asked) announce(asked, parts, panel);
  });
  chat.onEvent((event) => {
    if (event.type === "error" && !event.parentCallId && !panel.isVisible) {
      showingErrors(offer(`Orca: ${event.message}`));
    }
  });
  return vscode.Disposable.from(item, click);
}

/**
 * Shows a notification for as long as a question is open and out of sight. It has the form of progress, since an
 * extension can take no other kind away.
 */
function announce(question: Question, { chat, questions }: Parts, panel: Panel): void {
  const { sessionId, preview } = question;
  const isUnseen = (): boolean =>
    questions.all.includes(question) && !(panel.isVisible && sessionId === chat.sessionId);
  if (!isUnseen()) return;
  const link = `[Show](command:orca.chat.show?${encodeURIComponent(JSON.stringify([sessionId]))})`;
  const title = `Orca asks: ${inert(preview.title.slice(0, 300))} ${link}`;
  const seen = new Promise<void>((resolve) => {
    const check = (): void => {
      if (isUnseen()) return;
      listening.dispose();
      resolve();
    };
    const listening = vscode.Disposable.from(
      questions.onChange(check),
      panel.onVisibility(check),
      chat.onChange(check),
    );
  });
  void vscode.window.withProgress({ location: vscode.ProgressLocation.Notification, title }, () => seen);
}

/** Returns the most urgent thing to say in the status bar, if there is any. */
function statusOf({ chat, questions, otherChats }: Parts, hasUnseenRun: boolean): Status | undefined {
  const asking = questions.all[0] ?? otherChats.first("waiting");
  if (asking) return { text: "$(question) Orca needs your answer", sessionId: asking.sessionId, isUrgent: true };
  const failed = otherChats.first("failed");
  if (failed) return { text: "$(error) An Orca chat has failed", tooltip: failed.title, sessionId: failed.sessionId };
  if (chat.isRunning) return { text: "$(loading~spin) Orca", tooltip: chat.leavingNote?.split("\n")[0] };
  if (hasUnseenRun) return { text: "$(bell-dot) Orca's run has ended" };
  const finished = otherChats.first("finished");
  return (
    finished && { text: "$(bell-dot) An Orca chat is done", tooltip: finished.title, sessionId: finished.sessionId }
  );
}
