// The entry point. The daemon starts on first use, or at once if work, changes or comments were left.
import * as vscode from "vscode";
import { pickAttachments, terminalChips } from "./attachments";
import { drawAttention, wasWorkLeft } from "./attention";
import type { Chat } from "./chat";
import { askText, pick } from "./dialogs";
import { showingErrors } from "./errors";
import { isChatFocused, watchFocus } from "./focus";
import { Highlights } from "./highlights";
import { showCount, showLenses } from "./lenses";
import { manageServers } from "./mcp_servers";
import type { Chip, NamedChanges, Verb } from "./messages";
import { Panel } from "./panel";
import { makeParts } from "./parts";
import type { Parts } from "./parts";
import { activeEditor, chipFor, goTo, selectionChip } from "./places";
import { fixProblem, quickFixes } from "./quick_fixes";
import { Reloads } from "./reloads";
import { removeRemembered } from "./remembered";
import { followTrust, openBrokenFile, reviewSettings } from "./trust";
import { showUndoneFiles } from "./undone_files";

type Handler = (...args: never[]) => PromiseLike<unknown>;

const WALKTHROUGH = "orca-daemon.orca#start";

const TITLE_COMMANDS = ["chat.history", "chat.compact", "setup.provider", "setup.mcp", "daemon.restart", "daemon.log"];

let active: Parts | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const parts = (active = makeParts(context));
  const panel = new Panel(parts, context);
  const reloads = new Reloads(parts.daemon, () => parts.otherChats.isAnyAtWork);
  context.subscriptions.push(
    watchFocus(),
    followTrust(parts.daemon, parts.chat),
    drawAttention(parts, panel, context.workspaceState),
    reloads,
    parts.chat.onEvent(({ type }) => type === "user" && reloads.leaveEditor()),
    new Highlights(parts.pending),
    showLenses(parts.pending),
    showCount(parts.pending),
    vscode.languages.registerCodeActionsProvider([{ scheme: "file" }, { scheme: "untitled" }], quickFixes, {
      providedCodeActionKinds: [vscode.CodeActionKind.QuickFix],
    }),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (["orca.path", "orca.args"].some((key) => change.affectsConfiguration(key)) && !parts.chat.isRunning) {
        showingErrors(parts.daemon.restart());
      }
    }),
    ...Object.entries({ ...commands(parts, panel), ...reviewCommands(parts), ...commentCommands(parts) }).map(
      ([name, handler]) =>
        vscode.commands.registerCommand(`orca.${name}`, (...args: never[]) => {
          const isInTitleBar = TITLE_COMMANDS.includes(name) && panel.isVisible && !isChatFocused(); // a click there has left the page
          showingErrors(isInTitleBar ? panel.show().then(() => handler(...args)) : handler(...args));
        }),
    ),
    // VS Code empties a comment's box when its command has ended, unless the command fails.
    ...Object.entries(boxCommands(parts)).map(([name, handler]) =>
      vscode.commands.registerCommand(`orca.${name}`, (...args: never[]) => {
        const work = handler(...args);
        showingErrors(work);
        return work;
      }),
    ),
  );
  const wasAnyLeft = parts.pending.wereLeft || parts.comments.wereLeft || wasWorkLeft(context.workspaceState);
  if (wasAnyLeft) showingErrors(parts.daemon.use());
}

export async function deactivate(): Promise<void> {
  await active?.daemon.stop();
}

function commands(parts: Parts, panel: Panel): Record<string, Handler> {
  const { log, daemon, chat, inPlace, processes, history, setup, copyWork } = parts;
  const attach = (chips: Chip[]): Promise<void> => {
    chat.giveBack({ text: "", chips });
    return panel.show();
  };
  return {
    "chat.show": async (sessionId?: unknown) => {
      await panel.show();
      if (typeof sessionId === "string" && sessionId !== chat.sessionId) await chat.open(sessionId);
    },
    "chat.new": () => panel.show().then(() => chat.open()),
    "chat.isolated": () => panel.show().then(() => chat.openIsolated()),
    "copy.apply": () => copyWork.apply(),
    "copy.diff": () => (chat.unapplied === null ? parts.review.compareAll() : copyWork.compare()),
    "copy.branch": () => copyWork.keepAsBranch(),
    "copy.discard": () => copyWork.discard(),
    "chat.history": () => history.show(),
    "chat.rewind": () => history.chooseRewind(),
    "chat.fork": () => history.chooseFork(),
    "chat.answer": (position: number) => Promise.resolve().then(() => panel.pressAnswer(position)),
    "chat.prompts": () => history.reusePrompt(),
    "chat.export": () => history.export(),
    "chat.stop": () => chat.stop(),
    "chat.compact": async () => daemon.request("orca/session/compact", await chat.session()),
    "chat.mode": () => chooseMode(chat),
    "chat.effort": () => chooseEffort(chat),
    "chat.approve": () => chat.run("/approve"),
    "chat.retry": () => chat.run("/retry"),
    "chat.edit": () => inPlace.edit(),
    "chat.refine": (uri: vscode.Uri, range: vscode.Range) => inPlace.refine(uri, range),
    "chat.fix": (uri: vscode.Uri, range: vscode.Range, message: string) => fixProblem(chat, uri, range, message),
    "chat.attach": (given?: vscode.Uri, fromExplorer?: unknown) => {
      if (Array.isArray(fromExplorer)) return attach((fromExplorer as vscode.Uri[]).map((uri) => chipFor(uri)));
      const uri = given ?? activeEditor()?.document.uri;
      const chip = selectionChip() ?? (uri && chipFor(uri));
      return attach(chip ? [chip] : []);
    },
    "chat.pick": () => pickAttachments().then(attach),
    "chat.terminal": () => terminalChips().then(attach),
    "git.review": () => reviewBranch(chat, panel),
    "git.message": () => parts.commitMessages.draft(),
    "process.open": () => processes.openInBrowser(),
    "process.output": () => processes.showOutput(),
    "process.stop": () => processes.stop(),
    "setup.grants": () => removeRemembered(parts, "grants"),
    "setup.notes": () => removeRemembered(parts, "notes"),
    "setup.model": () => setup.chooseModel(),
    "setup.provider": () => (chat.status?.brokenFile ? openBrokenFile(chat) : setup.chooseProvider()),
    "setup.local": () => setup.useLocalModel(),
    "setup.mcp": () => manageServers(parts),
    "setup.folder": () => vscode.commands.executeCommand("vscode.openFolder"),
    "setup.mend": () => openBrokenFile(chat),
    "setup.trust": () => reviewSettings(daemon, chat),
    "setup.walkthrough": () => vscode.commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH),
    "daemon.install": () => daemon.install(),
    "daemon.restart": () => daemon.restart(),
    "daemon.log": () => Promise.resolve().then(() => log.show(true)),
    "daemon.settings": () => vscode.commands.executeCommand("workbench.action.openSettings", "orca.path"),
  };
}

function reviewCommands(parts: Parts): Record<string, Handler> {
  const { review, undoing } = parts;
  return {
    "review.next": () => review.step(1),
    "review.previous": () => review.step(-1),
    "review.nextAfter": (uri: vscode.Uri, range: vscode.Range) => goTo(uri, range).then(() => review.step(1)),
    "review.old": (uri: vscode.Uri, range: vscode.Range) =>
      goTo(uri, range).then(() => vscode.commands.executeCommand("editor.action.showHover")),
    "review.keep": () => review.settleAtCursor("keep"),
    "review.undo": () => review.settleAtCursor("undo"),
    "review.undoBecause": () => review.undoBecauseAtCursor(),
    "review.settleBecause": (named: NamedChanges, force: boolean) => undoing.undoBecause(named, force),
    "review.settle": (verb: Verb, named: NamedChanges) => review.settle(verb, named),
    "review.keepFile": (file?: vscode.Uri) => review.settleFile("keep", file),
    "review.undoFile": (file?: vscode.Uri) => review.settleFile("undo", file),
    "review.keepAll": () => review.keepAll(),
    "review.keepOthers": () => review.keepOthers(),
    "review.undoAll": () => undoing.undoAll(),
    "review.undoAnyway": (file?: vscode.Uri) => review.settleFile("force", file),
    "review.redo": () => undoing.redo(),
    "review.undone": () => showUndoneFiles(parts),
    "review.diff": (file?: vscode.Uri) => review.compare(file),
    "review.diffOfChat": (file: vscode.Uri, sessionId: string) => review.compare(file, sessionId),
    "review.diffAll": () => review.compareAll(),
  };
}

function commentCommands({ comments, commenting }: Parts): Record<string, Handler> {
  const remove = (widget: vscode.CommentThread): Promise<void> => commenting.remove(widget);
  return {
    "comment.new": () => vscode.commands.executeCommand("workbench.action.addComment"),
    "comment.show": () => commenting.show(),
    "comment.send": () => commenting.send(),
    "comment.closeAnswered": () => comments.closeAnswered(),
    "comment.edit": (head: vscode.Comment) => commenting.setEditing(head, true),
    "comment.cancel": (head: vscode.Comment) => commenting.setEditing(head, false),
    "comment.fix": (widget: vscode.CommentThread) => commenting.fix(widget),
    "comment.remove": remove,
    "comment.dismiss": remove,
    "comment.close": remove,
  };
}

function boxCommands({ comments, commenting }: Parts): Record<string, Handler> {
  return {
    "comment.add": (reply: vscode.CommentReply) => commenting.add(reply),
    "comment.addAndSend": (reply: vscode.CommentReply) =>
      commenting.add(reply).then(() => showingErrors(comments.send())),
    "comment.save": (head: vscode.Comment) => commenting.save(head),
  };
}

async function reviewBranch(chat: Chat, panel: Panel): Promise<void> {
  const base = await askText({
    title: "Review My Branch",
    placeHolder: "The branch or commit that it started from, such as main",
    prompt: "Leave it empty to review the uncommitted work or, if there is none, the branch.",
  });
  if (base === undefined) return;
  await panel.show();
  await chat.send({ text: `/code-review ${base.trim()}`.trim(), chips: [] }, { queue: true });
}

async function chooseEffort(chat: Chat): Promise<void> {
  await chat.session();
  const items = (chat.status?.efforts ?? []).map(({ id: effort, description }) => ({
    label: effort,
    description: description + (effort === chat.effort ? " · current" : ""),
    effort,
  }));
  const chosen = await pick(items, { title: "Choose the Reasoning Effort" });
  if (chosen) await chat.setEffort(chosen.effort);
}

async function chooseMode(chat: Chat): Promise<void> {
  await chat.session();
  const items = (chat.status?.modes ?? []).map(({ id: mode, name, description }) => ({
    label: name,
    description: description + (mode === chat.mode ? " · current" : ""),
    mode,
  }));
  const chosen = await pick(items, { title: "Choose the Mode" });
  if (chosen) await chat.setMode(chosen.mode);
}
