// Shows the MCP servers, and lets the user add one, mend it, log in to it, restart it, or turn it off.
import * as fs from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { askText, pick, pickLive, warn } from "./dialogs";
import { inert, showingErrors } from "./errors";
import type { Parts } from "./parts";
import type { McpControlParams, McpServer, StatusResult } from "./protocol";
import { reviewSettings } from "./trust";

type Action = McpControlParams["action"] | "output" | "edit";
type Item = vscode.QuickPickItem & { choose: (parts: Parts) => Promise<void> };

const POLL_MS = 1000;
const ICONS = { ready: "pass", starting: "loading~spin", failed: "error", needs_login: "key" };
const LABELS: Record<Action, string> = {
  login: "Log In",
  inputs: "Enter Its Values",
  output: "Show Its Output",
  edit: "Edit Its Settings",
  restart: "Restart",
  off: "Turn Off",
  on: "Turn On",
};
const TEMPLATE = `{
  "servers": {
    // "files": { "command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "."] },
    // "remote": { "url": "https://example.com/mcp" }
  }
}
`;

/** Shows the list of servers, which follows their states for as long as it is open. */
export async function manageServers(parts: Parts): Promise<void> {
  const { chat } = parts;
  await chat.session();
  await chat.refreshStatus();
  const poll = setInterval(() => void chat.refreshStatus().catch(() => undefined), POLL_MS);
  let following: vscode.Disposable | undefined;
  const chosen = await pickLive<Item, Item>((picker, finish) => {
    const fill = (): void => {
      const [items, active] = [itemsOf(chat.status), picker.items.findIndex((each) => each === picker.activeItems[0])];
      if (JSON.stringify(items) === JSON.stringify(picker.items)) return;
      picker.items = items;
      picker.activeItems = items.filter((_, at) => at === Math.max(active, 0));
    };
    picker.title = "MCP Servers";
    picker.onDidAccept(() => finish(picker.selectedItems[0]));
    following = chat.onChange(fill);
    fill();
  });
  clearInterval(poll);
  following?.dispose();
  await chosen?.choose(parts);
}

function itemsOf(status: StatusResult | null): Item[] {
  const ignored = status?.ignoredSettings.join(", ");
  const review = ({ daemon, chat }: Parts): Promise<void> => reviewSettings(daemon, chat);
  return [
    ...(status?.mcpServers ?? []).map((server) => ({
      label: `$(${ICONS[server.state]}) ${inert(server.name)}`,
      description:
        server.state === "ready"
          ? `${server.toolCount} ${server.toolCount === 1 ? "tool" : "tools"}`
          : server.state.replace("_", " "),
      detail: inert([server.state === "ready" ? "" : (server.lastError ?? ""), ...server.setAside].join(" ").trim()),
      choose: (parts: Parts) => offerActions(parts, server.name, server),
    })),
    ...(status?.mcpServersOff ?? []).map((name) => ({
      label: `$(circle-slash) ${inert(name)}`,
      description: "off",
      choose: (parts: Parts) => offerActions(parts, name),
    })),
    ...(ignored ? [{ label: "$(shield) Review New Settings…", description: inert(ignored), choose: review }] : []),
    { label: "$(add) Add a Server…", choose: ({ chat }) => openServerFile(chat.folder) },
  ];
}

async function offerActions(parts: Parts, name: string, server?: McpServer): Promise<void> {
  const offered = actionsOf(server).map((action) => ({ label: LABELS[action], action }));
  const action = (await pick(offered, { title: inert(name) }))?.action;
  if (action) await act(parts, name, action);
}

function actionsOf(server: McpServer | undefined): Action[] {
  if (!server) return ["on"];
  const possible: [Action, unknown][] = [
    ["login", server.canLogIn],
    ["inputs", server.inputs.length],
    ["output", server.lastOutput],
    ["edit", server.file],
  ];
  return [...possible.filter(([, isPossible]) => isPossible).map(([action]) => action), "restart", "off"];
}

async function act(parts: Parts, name: string, action: Action): Promise<void> {
  const { daemon, chat, log } = parts;
  const server = serverNamed(parts, name);
  if (action === "output") {
    log.error(`${name}: ${server?.lastError ?? ""}\n${server?.lastOutput ?? ""}`);
    log.show(true);
  } else if (action === "edit") {
    await vscode.window.showTextDocument(vscode.Uri.parse(server?.file ?? ""));
  } else {
    const values = action === "inputs" && server ? await askValues(server) : {};
    if (!values) return;
    const working = daemon.request("orca/mcp/control", { ...(await chat.session()), name, action, values });
    vscode.window.setStatusBarMessage(`$(loading~spin) ${inert(name)}`, working);
    const { url, message } = await working;
    if (url) await vscode.env.openExternal(vscode.Uri.parse(url));
    await chat.refreshStatus();
    if (message) showingErrors(offerMending(parts, name, message));
  }
}

async function offerMending(parts: Parts, name: string, message: string): Promise<void> {
  const actions = actionsOf(serverNamed(parts, name)).filter((each) => each !== "restart" && each !== "off");
  const chosen = await warn(inert(message), ...actions.map((each) => LABELS[each]));
  const action = actions.find((each) => LABELS[each] === chosen);
  if (action) await act(parts, name, action);
}

function serverNamed({ chat }: Parts, name: string): McpServer | undefined {
  return chat.status?.mcpServers.find((each) => each.name === name);
}

/** Opens the folder's list of servers, and first makes one with two examples if there is none. */
async function openServerFile(folder: string): Promise<void> {
  const file = vscode.Uri.file(path.join(folder, ".vscode", "mcp.json"));
  if (!fs.existsSync(file.fsPath)) await vscode.workspace.fs.writeFile(file, Buffer.from(TEMPLATE));
  await vscode.window.showTextDocument(file);
}

async function askValues({ name, inputs }: McpServer): Promise<Record<string, string> | undefined> {
  const values: Record<string, string> = {};
  for (const { id, description } of inputs) {
    const value = await askText({
      title: inert(name),
      prompt: inert(description),
      password: true,
      ignoreFocusOut: true,
    });
    if (value === undefined) return undefined;
    values[id] = value;
  }
  return values;
}
