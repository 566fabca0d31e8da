// Looks at a file at once, for the listeners of a document that cannot wait.
import * as fs from "node:fs";
import type * as vscode from "vscode";

/** Returns when a file was last changed in any way, or undefined if there is no such file. */
export function fileTime(uri: vscode.Uri): number | undefined {
  try {
    return uri.scheme === "file" ? fs.statSync(uri.fsPath).ctimeMs : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns whether a file holds anything but `text`. Only ASCII is compared, which reads the same in the usual encodings,
 * since VS Code's decoding would have to be awaited.
 */
export function differsFromFile(uri: vscode.Uri, text: string): boolean {
  const ascii = (whole: string): string => whole.replace(/[^\t\n -~]+/g, "");
  try {
    return ascii(fs.readFileSync(uri.fsPath, "latin1")) !== ascii(text);
  } catch {
    return true;
  }
}
