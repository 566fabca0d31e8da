// Reads and shows failures.
import { ResponseError } from "vscode-languageclient/node";
import { fail } from "./dialogs";

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns the daemon's code for why a request could not be done, if the error has one. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof ResponseError ? (error.data as { code?: string } | undefined)?.code : undefined;
}

/**
 * Returns `text` in a form that VS Code shows literally. Notifications would turn `[text](command:...)` into a link,
 * and labels would turn `$(name)` into an icon.
 */
export function inert(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

/** Shows an error message if `work` fails. Use this for work that nobody awaits. */
export function showingErrors(work: PromiseLike<unknown>): void {
  work.then(undefined, (error: unknown) => fail(`Orca: ${inert(messageOf(error))}`));
}
