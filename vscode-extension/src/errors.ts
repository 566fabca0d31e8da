// Reads and shows failures.
import * as vscode from "vscode";
import { ResponseError } from "vscode-languageclient/node";

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The daemon's reason for a request that could not be done. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof ResponseError ? (error.data as { code?: string } | undefined)?.code : undefined;
}

/** Notifications turn `[text](command:...)` into a link, and labels turn `$(name)` into an icon. */
export function inert(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

/** For work that nobody awaits. */
export function showingErrors(work: PromiseLike<unknown>): void {
  work.then(undefined, (error: unknown) => vscode.window.showErrorMessage(`Orca: ${inert(messageOf(error))}`));
}
