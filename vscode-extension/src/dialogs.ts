// All pickers and dialogs. Each leaves the focus where it was, and the linter lets no other module open one.
import * as vscode from "vscode";
import { afterClick, isChatFocused, keepingFocus } from "./focus";

const ONE_LINE_CHARS = 55;

export function pick<T extends vscode.QuickPickItem>(
  items: T[],
  options: vscode.QuickPickOptions,
): Promise<T | undefined> {
  return keepingFocus(() => vscode.window.showQuickPick(items, staying(options)));
}

export function pickMany<T extends vscode.QuickPickItem>(
  items: T[],
  options: vscode.QuickPickOptions,
): Promise<T[] | undefined> {
  return keepingFocus(() => vscode.window.showQuickPick(items, { ...staying(options), canPickMany: true }));
}

/**
 * Shows a picker that `prepare` fills, and may go on changing. Resolves to what is passed to `finish`, or to undefined
 * if the user closes the picker.
 */
export function pickLive<Item extends vscode.QuickPickItem, Result>(
  prepare: (picker: vscode.QuickPick<Item>, finish: (result: Result | undefined) => void) => void,
): Promise<Result | undefined> {
  const picker = Object.assign(vscode.window.createQuickPick<Item>(), staying({}));
  return keepingFocus(() =>
    new Promise<Result | undefined>((resolve) => {
      picker.onDidHide(() => resolve(undefined));
      prepare(picker, resolve);
      picker.show();
    }).finally(() => picker.dispose()),
  );
}

export function askText(options: vscode.InputBoxOptions): Promise<string | undefined> {
  return keepingFocus(() => vscode.window.showInputBox(staying(options)));
}

export async function askFiles(options: vscode.OpenDialogOptions): Promise<vscode.Uri[]> {
  return (await keepingFocus(() => vscode.window.showOpenDialog(options))) ?? [];
}

/** Shows a dialog that the user must answer before they go on. */
export function confirm(question: string, detail: string, ...choices: string[]): Promise<string | undefined> {
  return keepingFocus(() => vscode.window.showWarningMessage(question, { modal: true, detail }, ...choices));
}

/** Shows a warning with buttons. It does not take the focus until one is clicked, so no typing can answer it. */
export function warn(message: string, ...choices: string[]): Promise<string | undefined> {
  return afterClick(vscode.window.showWarningMessage(message, ...choices));
}

/** Does what `warn` does, for a message that is no warning. */
export function inform(message: string, ...choices: string[]): Promise<string | undefined> {
  return afterClick(vscode.window.showInformationMessage(message, ...choices));
}

/** Shows an error. A long one gets a button, without which VS Code would show only its first line. */
export function fail(message: string): Promise<string | undefined> {
  return afterClick(vscode.window.showErrorMessage(message, ...(message.length > ONE_LINE_CHARS ? ["OK"] : [])));
}

/**
 * Keeps a picker that came from the chat open when the user clicks elsewhere. VS Code does not say why one has closed,
 * and the focus must not be pulled from what they clicked.
 */
function staying<T extends { ignoreFocusOut?: boolean }>(options: T): T {
  return { ignoreFocusOut: isChatFocused(), ...options };
}
