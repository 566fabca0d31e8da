// Brings the focus back to the chat. Left to itself, VS Code hands it to the editor, where a prompt would go into code.
import * as vscode from "vscode";

/** A click that ends this soon after the chat lost the focus has taken it from there. */
const CLICK_MS = 1000;
/** VS Code goes on passing the focus to the chat for at least this long after its command has ended, and at most that. */
const [LEAST_HANDOVER_MS, MOST_HANDOVER_MS] = [100, 1000];

/** While the focus is `returning`, VS Code takes it from the page for a moment, which does not count as leaving. */
let place: "chat" | "returning" | "elsewhere" = "elsewhere";
/** This counts the user's keys and clicks in editors. */
let editorActions = 0;
let leftAt = 0;
let askedAt = 0;

export function watchFocus(): vscode.Disposable {
  return vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
    const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
    if (kind === Keyboard || kind === Mouse) [place, leftAt, editorActions] = ["elsewhere", 0, editorActions + 1];
  });
}

export function noteChatFocus(hasFocus: boolean): void {
  leftAt = hasFocus || place === "elsewhere" ? 0 : Date.now(); // the user's keys in an editor may be heard of first
  if (hasFocus || place === "chat") place = hasFocus ? "chat" : "elsewhere";
}

export function noteChatHidden(): void {
  [place, leftAt] = ["elsewhere", 0];
}

export function isChatFocused(): boolean {
  return place !== "elsewhere";
}

/** Gives the chat the focus unless it has it, since focusing it again would drop the keys of that moment. */
export async function ensureChatFocus(): Promise<void> {
  if (place !== "chat") await focusChat();
}

async function focusChat(): Promise<void> {
  place = "returning";
  await vscode.commands.executeCommand("orca.chat.focus");
  askedAt = Date.now();
}

/** Waits while the focus is on its way to the chat, which would take it from a picker that opened meanwhile. */
async function handedOver(): Promise<void> {
  while (Date.now() - askedAt < (place === "returning" ? MOST_HANDOVER_MS : LEAST_HANDOVER_MS)) {
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

/** Runs `work`, which may take the focus. If the chat had it, it gets it back, unless the user has turned to an editor. */
export async function keepingFocus<T>(work: () => PromiseLike<T>): Promise<T> {
  const [wasInChat, actionsBefore] = [isChatFocused(), editorActions];
  await handedOver();
  const result = await work();
  if (wasInChat && editorActions === actionsBefore) await focusChat();
  return result;
}

/** Waits for the button that is clicked in a notification, and gives the focus back if that click took it from the chat. */
export async function afterClick(notification: PromiseLike<string | undefined>): Promise<string | undefined> {
  const clicked = await notification;
  if (clicked && Date.now() - leftAt < CLICK_MS) await focusChat().then(handedOver); // the button may open an editor
  return clicked;
}
