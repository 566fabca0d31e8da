// Has a commit message drafted, and puts it into Source Control's box.
import * as fs from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import { inform } from "./dialogs";
import { inert, showingErrors } from "./errors";
import type { CommitMessage } from "./protocol";

/** These are the parts of the built-in Git extension's API that are used here. */
interface GitExtension {
  enabled: boolean;
  getAPI(version: 1): { repositories: Repository[] };
}

interface Repository {
  rootUri: vscode.Uri;
  inputBox: { value: string };
}

export class CommitMessages {
  /** This is the last draft. If the box still holds just that, the next draft may replace it. */
  private lastDraft = "";

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
  ) {}

  async draft(): Promise<void> {
    const drafted = await this.ask();
    if (!drafted) return;
    const { message, about, rootUri } = drafted;
    const box = (await repositoryOf(vscode.Uri.parse(rootUri)))?.inputBox;
    if (!box) {
      const document = await vscode.workspace.openTextDocument({ content: `${message}\n`, language: "git-commit" });
      await vscode.window.showTextDocument(document, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
      void vscode.window.showInformationMessage(`${inert(about)} Source Control has no repository to put it in.`);
    } else if (box.value.trim() && box.value !== this.lastDraft) {
      showingErrors(offer(drafted, box));
    } else {
      box.value = this.lastDraft = message;
      const isWanted = inform(inert(about), "Show Source Control");
      showingErrors(isWanted.then((yes) => yes && vscode.commands.executeCommand("workbench.view.scm")));
    }
  }

  /** Resolves to the draft, or to undefined if the user cancels it. */
  private ask(): Thenable<CommitMessage | undefined> {
    const title = "Orca is drafting a commit message";
    const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    return vscode.window.withProgress(options, async (_, token) => {
      await this.chat.followFolder();
      try {
        const drafted = await this.daemon.request("orca/review/commitMessage", await this.chat.session(), token);
        return token.isCancellationRequested ? undefined : drafted;
      } catch (error) {
        if (token.isCancellationRequested) return undefined;
        throw error;
      }
    });
  }
}

/** Offers a draft for a box that holds the user's own words. */
async function offer({ message, about }: CommitMessage, box: Repository["inputBox"]): Promise<void> {
  const [below, copy] = ["Add Below Mine", "Copy"];
  const text = `What you typed stays. Orca's draft is “${message.split("\n")[0] ?? ""}”. ${about}`;
  const choice = await inform(inert(text), below, copy);
  if (choice === below) box.value = [box.value.trimEnd(), message].filter(Boolean).join("\n\n");
  else if (choice === copy) await vscode.env.clipboard.writeText(message);
}

/** Resolves to the innermost repository that holds `folder`. Real paths are compared, as the daemon's are real. */
async function repositoryOf(folder: vscode.Uri): Promise<Repository | undefined> {
  const git = await vscode.extensions
    .getExtension<GitExtension>("vscode.git")
    ?.activate()
    .then(undefined, () => undefined);
  const repositories = git?.enabled ? git.getAPI(1).repositories : [];
  const byRoot = new Map(repositories.map((each) => [realPath(each.rootUri), each]));
  let root = realPath(folder);
  while (!byRoot.has(root) && root !== path.dirname(root)) root = path.dirname(root);
  return byRoot.get(root);
}

function realPath({ fsPath }: vscode.Uri): string {
  return fs.existsSync(fsPath) ? fs.realpathSync.native(fsPath) : fsPath;
}
