// Has the daemon keep what is in the chat's input, so that it outlasts the page and the window.
import type * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Daemon } from "./daemon";
import type { Chip, Draft } from "./messages";
import { draftOf } from "./places";
import type { Attachment } from "./protocol";

const UNKEPT = "draft";

/**
 * The input stays as it is when another chat is shown, and so its text becomes the draft of that chat. While no daemon
 * can take it, the text is kept in VS Code's own storage.
 */
export class Drafts {
  /** This is what the input holds. */
  current: Draft;
  /** This is the draft that the daemon has, as far as we know, and the session that it has it for. */
  private kept: Draft & { sessionId?: string } = { text: "", chips: [] };
  private isStoring = false;

  constructor(
    private readonly daemon: Daemon,
    private readonly chat: Chat,
    private readonly memory: vscode.Memento,
  ) {
    this.current = { text: memory.get(UNKEPT, ""), chips: [] };
    chat.onOpened(({ sessionId, draft }) => {
      const { sessionId: previous } = this.kept;
      const found = draft ? draftOf(draft) : { text: "", chips: [] };
      if (previous && previous !== sessionId && (this.isStoring || !isEmpty(this.kept))) {
        daemon.request("orca/session/draft", { sessionId: previous, text: "", attachments: [] }).catch(() => undefined);
      }
      this.kept = { ...found, sessionId };
      if (previous === sessionId || isEmpty(found)) void this.store();
      else chat.giveBack({ text: this.current.text.includes(found.text) ? "" : found.text, chips: found.chips });
    });
  }

  /** Takes the input's new text. Without `chips`, the attachments are as before. */
  note(text: string, chips: Chip[] = this.current.chips): void {
    this.current = { text, chips };
    void this.store();
  }

  /** Sends the latest draft, one request at a time. The attachments, which may be large, go only when they change. */
  private async store(): Promise<void> {
    if (this.isStoring) return;
    this.isStoring = true;
    try {
      while (this.current.text !== this.kept.text || this.current.chips !== this.kept.chips) {
        const [{ text, chips }, before] = [this.current, this.kept];
        const { sessionId } = before;
        if (!sessionId || !this.daemon.isReady) throw new Error("No session is open.");
        const attachments = chips === before.chips ? undefined : chips.map(labelled);
        if (!isEmpty(before) || !isEmpty(this.current)) {
          await this.daemon.request("orca/session/draft", { sessionId, text, attachments });
        }
        if (this.kept === before) this.kept = { text, chips, sessionId };
      }
      if (this.memory.get(UNKEPT)) void this.memory.update(UNKEPT, undefined);
    } catch {
      void this.memory.update(UNKEPT, this.current.text);
    } finally {
      this.isStoring = false;
    }
  }
}

function labelled({ label, attachment }: Chip): Attachment {
  return attachment.data ? { ...attachment, label } : attachment;
}

function isEmpty({ text, chips }: Draft): boolean {
  return !text && !chips.length;
}
