// The work of a chat that has its own copy of the project.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Comparisons } from "./comparisons";
import type { Daemon } from "./daemon";
import { askText, confirm, pick, warn } from "./dialogs";
import { inert, showingErrors } from "./errors";
import type { ProposedFile } from "./protocol";

export class CopyWork {
  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly comparisons: Comparisons,
  ) {}

  async apply(): Promise<void> {
    const session = await this.chat.session();
    const { conflicts } = await this.daemon.request("orca/session/apply", session);
    if (conflicts.length) showingErrors(this.offerWays(session.sessionId));
  }

  async compare(): Promise<void> {
    const { files } = await this.daemon.request("orca/session/diff", await this.chat.session());
    if (files.length) await this.comparisons.showWork(files);
    else void vscode.window.showInformationMessage("The project has all of this chat's work.");
  }

  async keepAsBranch(): Promise<void> {
    const session = await this.chat.session();
    const name = await askText({ title: "Keep as a Branch", prompt: "A name for the new branch" });
    if (!name?.trim()) return;
    const { summary } = await this.daemon.request("orca/session/branch", { ...session, name: name.trim() });
    void vscode.window.showInformationMessage(inert(summary));
  }

  async discard(): Promise<void> {
    const session = await this.chat.session();
    const detail = "Work that you have not applied is lost. The next prompt starts from the project as it is then.";
    if (await confirm("Discard this chat's copy?", detail, "Discard")) {
      await this.daemon.request("orca/session/discard", session);
    }
  }

  private async offerWays(sessionId: string): Promise<void> {
    const [settle, redo] = ["Settle It…", "Redo It on My Text"];
    const { files } = await this.daemon.request("orca/session/diff", { sessionId });
    const overlapping = files.filter(({ overlap }) => overlap);
    if (!overlapping.length) return;
    const chosen = await warn("Some of Orca's work overlaps yours.", settle, redo);
    if (chosen === redo) await this.daemon.request("orca/session/apply", { sessionId, redo: true });
    for (const file of chosen === settle ? overlapping : []) {
      if (!(await this.settle(sessionId, file))) return;
    }
  }

  /** Shows both sides of the overlaps in a file, and resolves to whether the user has settled them. */
  private async settle(sessionId: string, file: ProposedFile): Promise<boolean> {
    const name = vscode.workspace.asRelativePath(vscode.Uri.parse(file.uri));
    const ways = [
      { label: "Keep Mine", overlaps: "mine" as const },
      { label: "Take Orca's", overlaps: "theirs" as const },
      ...(file.oldText !== null && file.newText !== null
        ? [{ label: "Open in the Merge Editor", overlaps: undefined }]
        : []),
    ];
    await this.comparisons.showOverlap(file);
    const way = await pick(ways, { title: `The Overlap in ${name}`, ignoreFocusOut: true });
    await this.comparisons.closeProposals();
    if (!way) return false;
    if (!way.overlaps) {
      await this.comparisons.showMerge(file);
      const message = `Orca's side of ${inert(name)} stays in its copy until you say that you have merged it.`;
      if (!(await warn(message, "I Have Merged It"))) return false;
    }
    await this.daemon.request("orca/session/apply", { sessionId, overlaps: way.overlaps ?? "mine", uris: [file.uri] });
    return true;
  }
}
