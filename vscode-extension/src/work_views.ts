// Relates the files of a chat's copy to the modified sides of "Orca's work to apply", which are texts in no file.
import * as fs from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Chat } from "./chat";
import { appliedFileOf } from "./comparisons";

export class WorkViews {
  private readonly changed = new vscode.EventEmitter<void>();
  /** This fires when such a side is opened or closed. */
  readonly onChange = this.changed.event;

  constructor(
    private readonly chat: Chat,
    subscriptions: vscode.ExtensionContext["subscriptions"],
  ) {
    const notice = ({ uri }: vscode.TextDocument): void => {
      if (appliedFileOf(uri)) this.changed.fire();
    };
    subscriptions.push(vscode.workspace.onDidOpenTextDocument(notice), vscode.workspace.onDidCloseTextDocument(notice));
  }

  /**
   * Returns the file of the copy that `document` shows. There is none if their texts differ, as when the side includes
   * later edits of the user's, since a line's number would then mean another line.
   */
  fileBehind(document: vscode.TextDocument): vscode.Uri | undefined {
    const file = this.inCopy(document.uri);
    return file && textOf(file) === document.getText() ? file : undefined;
  }

  /** Returns the newest open side that shows `file`, or else the file itself. */
  viewOf(file: vscode.Uri): vscode.Uri {
    const showsIt = (document: vscode.TextDocument): boolean =>
      this.inCopy(document.uri)?.toString() === file.toString() && this.fileBehind(document) !== undefined;
    return vscode.workspace.textDocuments.findLast(showsIt)?.uri ?? file;
  }

  private inCopy(side: vscode.Uri): vscode.Uri | undefined {
    const [real, { folder, workingFolder }] = [appliedFileOf(side), this.chat];
    if (!real || folder === workingFolder) return undefined;
    return vscode.Uri.file(path.join(workingFolder, path.relative(folder, real.fsPath)));
  }
}

function textOf({ fsPath }: vscode.Uri): string | undefined {
  try {
    return fs.readFileSync(fsPath, "utf8");
  } catch {
    return undefined;
  }
}
