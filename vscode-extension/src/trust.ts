// Makes the daemon trust what VS Code trusts.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { showingErrors } from "./errors";

export function followTrust(daemon: Daemon): vscode.Disposable {
  const tell = async (): Promise<void> => {
    const trusted = vscode.workspace.isTrusted;
    for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
      await daemon.request("orca/workspace/trust", { uri: uri.toString(), trusted, onlyIfNew: true });
    }
  };
  // A daemon that could not be told of distrust must not be used. One that missed trust only asks more.
  daemon.preparations.push(() => (vscode.workspace.isTrusted ? tell().catch(() => undefined) : tell()));
  const again = (): void => {
    if (daemon.isReady) showingErrors(tell());
  };
  return vscode.Disposable.from(
    vscode.workspace.onDidGrantWorkspaceTrust(again),
    vscode.workspace.onDidChangeWorkspaceFolders(again),
  );
}
