// Makes the daemon trust what VS Code trusts, and asks about the settings that a folder has gained since.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import { confirm } from "./dialogs";
import { showingErrors } from "./errors";

// A file that is made together with its folder may be reported only as that folder.
const SETTINGS_FILES = "**/{.mcp.json,.vscode,.vscode/mcp.json,.cursor,.cursor/mcp.json,.orca,.orca/config.toml}";

export function followTrust(daemon: Daemon, chat: Chat): vscode.Disposable {
  const tell = async (): Promise<void> => {
    const trusted = vscode.workspace.isTrusted;
    for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
      await daemon.request("orca/workspace/trust", { uri: uri.toString(), trusted, onlyIfNew: true });
    }
  };
  // A daemon that could not be told of distrust must not be used. One that missed trust only asks more.
  daemon.preparations.push(() => (vscode.workspace.isTrusted ? tell().catch(() => undefined) : tell()));
  const refresh = (): void => void chat.refreshStatus().catch(() => undefined); // the end of a run tries again
  const again = (): void => {
    if (daemon.isReady) showingErrors(tell().then(() => chat.reopen())); // trust may change the chat's mode too
  };
  const watcher = vscode.workspace.createFileSystemWatcher(SETTINGS_FILES);
  return vscode.Disposable.from(
    vscode.workspace.onDidGrantWorkspaceTrust(again),
    vscode.workspace.onDidChangeWorkspaceFolders(again),
    watcher,
    ...[watcher.onDidCreate, watcher.onDidChange, watcher.onDidDelete].map((source) => source(refresh)),
    vscode.workspace.onDidSaveTextDocument(({ uri }) => /(mcp\.json|config\.toml)$/.test(uri.path) && refresh()),
    chat.onEvent((event) => event.type === "notice" && event.remedy && refresh()),
  );
}

/** Shows the folder's settings that are not applied, and why. Those that wait for trust are applied on a yes. */
export async function reviewSettings(daemon: Daemon, chat: Chat): Promise<void> {
  if (!vscode.workspace.isTrusted) return vscode.commands.executeCommand("workbench.trust.manage");
  await chat.session();
  await chat.refreshStatus();
  if (chat.status?.brokenFile) return openBrokenFile(chat);
  const question = chat.status?.trustQuestion;
  const warnings = chat.status?.warnings.join("\n");
  const [heading = "", ...settings] = question?.split("\n") ?? [];
  if (!question && warnings) await confirm("Some of the settings do not apply.", warnings);
  else if (!question) void vscode.window.showInformationMessage("All of this folder's settings apply.");
  else if (await confirm(heading, settings.join("\n"), "Apply")) {
    const uri = vscode.Uri.file(chat.folder).toString();
    await daemon.request("orca/workspace/trust", { uri, trusted: true, question }).finally(() => chat.refreshStatus());
  }
}

/** Opens the config file that has a mistake, at the line that the problem names. */
export async function openBrokenFile({ status }: Chat): Promise<void> {
  if (!status?.brokenFile) return;
  const line = Number(/\(at line (\d+)/.exec(status.problems.join())?.[1] ?? 1) - 1;
  const selection = new vscode.Range(line, 0, line, 0);
  await vscode.window.showTextDocument(vscode.Uri.parse(status.brokenFile), { selection });
}
