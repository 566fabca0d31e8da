// Lists what undos have replaced, and brings it back.
import * as vscode from "vscode";
import { inform, pick } from "./dialogs";
import { inert } from "./errors";
import { when } from "./history";
import type { Parts } from "./parts";

/** Lets the user pick from the undone files of the shown chat, and of other chats that were undone from here. */
export async function showUndoneFiles({ daemon, chat, pending, undoing }: Parts): Promise<void> {
  const { sessionId: shown } = await chat.session();
  const itemsOf = async (sessionId: string) => {
    const { files } = await daemon.request("orca/review/undone", { sessionId });
    return files.map(({ undoneId, label, undoneAt }) => ({
      label: inert(label),
      description: [undoneAt && when(undoneAt), sessionId !== shown && "another chat"].filter(Boolean).join(" · "),
      params: { sessionId, undoneId },
    }));
  };
  const others = [...undoing.otherChats].filter((id) => id !== shown);
  const lists = [itemsOf(shown), ...others.map((id) => itemsOf(id).catch(() => []))]; // one may have been deleted
  const items = (await Promise.all(lists)).flat();
  const placeHolder = items.length ? "Pick what to bring back" : "No undo has replaced anything in this chat.";
  const chosen = await pick(items, { title: "Undone Files", placeHolder });
  if (!chosen) return;
  const { uri, summary } = await daemon.request("orca/review/bringBack", chosen.params);
  chat.release(chosen.params.sessionId);
  await pending.refresh();
  if (await inform(inert(summary), "Open")) {
    await vscode.commands.executeCommand("vscode.open", vscode.Uri.parse(uri));
  }
}
