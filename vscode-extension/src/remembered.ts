// Lists the lasting permissions or the agent's notes, and removes those that are ticked.
import * as vscode from "vscode";
import { pickMany } from "./dialogs";
import { inert } from "./errors";
import type { Parts } from "./parts";

const SCOPES = { session: "this chat", workspace: "all chats here", user: "every project" };
const KINDS = {
  grants: { list: "orca/grant/list", remove: "orca/grant/revoke", title: "Revoke Permissions" },
  notes: { list: "orca/memory/list", remove: "orca/memory/forget", title: "Forget Notes" },
} as const;

export async function removeRemembered({ daemon, chat }: Parts, kind: keyof typeof KINDS): Promise<void> {
  const { list, remove, title } = KINDS[kind];
  const session = await chat.session();
  const { items } = await daemon.request(list, session);
  const chosen = await pickMany(
    items.map(({ id, text, scope }) => ({ id, label: inert(text), description: SCOPES[scope] })),
    { title, placeHolder: items.length ? "Tick those to remove" : "There are none." },
  );
  if (!chosen || !items.length) return;
  await daemon.request(remove, { ...session, ids: chosen.map(({ id }) => id) });
  const outcome = chosen.length ? `Removed ${chosen.length}.` : "Nothing was ticked, so nothing was removed.";
  void vscode.window.showInformationMessage(`Orca: ${outcome}`);
}
