// Tells the daemon which buffers are unsaved, and saves them for it without formatters.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { fileTime } from "./file_state";
import type { SaveResult, VersionedDocumentId } from "./protocol";
import { isUnsaved } from "./tabs";

type Change = vscode.TextDocumentChangeEvent;
type HeldChange = [Change, (change: Change) => Promise<void>];

const RELOAD_MS = 2000;
const RETRY_MS = 1000;
const MAX_SAVES = 5; // a save can also fail for a reason that will not pass
const MERGE_MS = 1000; // VS Code stops calling a listener that often takes 1.5 s

export class Buffers {
  private readonly saving = new Map<vscode.TextDocument, HeldChange[]>();
  private readonly askedToSave = new Set<vscode.TextDocument>();
  /** VS Code has begun to save these documents, and has not finished. */
  private readonly unfinished = new Map<vscode.TextDocument, NodeJS.Timeout>();
  /** This has the time of the last change to each document's file, as of when it was opened or last saved. */
  private readonly fileTimes = new WeakMap<vscode.TextDocument, number | undefined>();
  private notebooks = "";
  private sent: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly daemon: Daemon,
    private readonly isAnyChatAtWork: () => boolean,
    subscriptions: vscode.ExtensionContext["subscriptions"],
  ) {
    daemon.answer("orca/editor/save", (params) => this.save(params));
    daemon.middleware.didOpen = (document, next) => this.report(document, next(document));
    daemon.middleware.didSave = (document, next) => this.report(document, next(document));
    daemon.middleware.didChange = async (change, next) => {
      const held = this.saving.get(change.document);
      if (held) held.push([change, next]);
      // The first change to a clean buffer still says clean. The event that corrects it has no content.
      else if (change.document.isDirty) await this.report(change.document, next(change));
      else await (this.sent = next(change));
    };
    daemon.onPhase(() => this.reportNotebooks(true));
    subscriptions.push(
      vscode.window.tabGroups.onDidChangeTabs(({ changed }) => {
        this.reportNotebooks(false);
        for (const document of changed.flatMap(documentsOfCleanTab)) void this.report(document, this.sent);
      }),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (!contentChanges.length && isBuffer(document.uri)) void this.report(document, this.sent);
      }),
      vscode.workspace.onWillSaveTextDocument((event) => {
        const { document } = event;
        if (daemon.isReady && document.uri.scheme === "file" && !this.askedToSave.has(document)) {
          const merging = this.merge(document).then(() => this.expectSave(document));
          // In a save that the user asked for, keys that come during a wait are formatted and trimmed with the rest.
          const isManual = event.reason === vscode.TextDocumentSaveReason.Manual;
          if (this.hasFileChanged(document) || (this.isAnyChatAtWork() && !isManual)) event.waitUntil(merging);
        }
      }),
      vscode.workspace.onDidSaveTextDocument((document) => {
        this.forgetSave(document);
        this.fileTimes.set(document, fileTime(document.uri));
      }),
      vscode.workspace.onDidOpenTextDocument((document) => this.fileTimes.set(document, fileTime(document.uri))),
      { dispose: () => this.unfinished.forEach((timer) => clearTimeout(timer)) },
    );
  }

  /**
   * Tells the daemon which notebooks have unsaved cells. Cells are not buffers, so the daemon leaves a notebook's file
   * alone while they are unsaved.
   */
  private reportNotebooks(isNewDaemon: boolean): void {
    const unsaved = vscode.window.tabGroups.all
      .flatMap(({ tabs }) => tabs)
      .flatMap(({ input, isDirty }) =>
        isDirty && input instanceof vscode.TabInputNotebook ? [String(input.uri)] : [],
      );
    if (this.daemon.isReady && (isNewDaemon || unsaved.join() !== this.notebooks)) {
      this.notebooks = unsaved.join();
      this.daemon.notify("orca/editor/notebooks", { unsaved });
    }
  }

  /** Returns whether anything may have written the document's file since it was opened or last saved. */
  private hasFileChanged(document: vscode.TextDocument): boolean {
    return this.fileTimes.get(document) !== fileTime(document.uri);
  }

  /** Lets the daemon bring in what a command has done to the file, so that the save meets no conflict. */
  private async merge({ uri }: vscode.TextDocument): Promise<void> {
    const merging = this.daemon.request("orca/editor/willSave", { uri: uri.toString() }).catch(() => undefined);
    await Promise.race([merging, new Promise((resolve) => setTimeout(resolve, MERGE_MS))]);
  }

  /**
   * Finishes a save if VS Code refuses it because a command wrote the file before the merge could land. VS Code would
   * stop saving that file automatically.
   */
  private expectSave(document: vscode.TextDocument, triesLeft = MAX_SAVES): void {
    const retry = async (): Promise<void> => {
      const uri = document.uri.toString();
      const isDue = (): boolean => this.unfinished.get(document) === timer;
      if (!isUnsaved(document) || document.isClosed || !this.daemon.isReady) {
        this.forgetSave(document);
        return;
      }
      const advice = await this.daemon.request("orca/editor/willSave", { uri });
      const isMerged = advice.isMerged && isDue();
      if (isMerged) await this.save({ uri, version: document.version });
      if (isDue() && (!isMerged || triesLeft > 1)) this.expectSave(document, isMerged ? triesLeft - 1 : triesLeft);
    };
    this.forgetSave(document);
    const timer = setTimeout(() => void retry().catch(() => this.forgetSave(document)), RETRY_MS);
    this.unfinished.set(document, timer);
  }

  private forgetSave(document: vscode.TextDocument): void {
    clearTimeout(this.unfinished.get(document));
    this.unfinished.delete(document);
  }

  /**
   * Notes the document's current version and whether it is unsaved, and sends both once the daemon has that version.
   */
  private async report(document: vscode.TextDocument, sending: Promise<unknown>): Promise<void> {
    const state = { uri: document.uri.toString(), version: document.version, dirty: isUnsaved(document) };
    await (this.sent = sending.catch(() => undefined));
    this.daemon.notify("orca/editor/state", state);
  }

  private async save({ uri, version }: VersionedDocumentId): Promise<SaveResult> {
    const document = vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri);
    if (!document || document.isUntitled || document.version !== version) return { saved: false };
    // A clean document may hold a state that a command has passed through, and must not be written over a later one.
    if (!isUnsaved(document)) return { saved: false };
    const result = { saved: false };
    const watching = vscode.workspace.onDidSaveTextDocument((each) => (result.saved ||= each === document));
    this.askedToSave.add(document);
    try {
      if (isInFront(document)) await vscode.commands.executeCommand("workbench.action.files.saveWithoutFormatting");
      else await this.saveInBackground(document);
      return result;
    } finally {
      this.askedToSave.delete(document);
      watching.dispose();
    }
  }

  /**
   * Saves a document that is not in front. VS Code can skip formatters only for the editor in front, so this writes the
   * text again over what they made of it. The buffer follows the disk, and the daemon never hears of the formatting.
   */
  private async saveInBackground(document: vscode.TextDocument): Promise<void> {
    const [text, held] = [document.getText(), [] as HeldChange[]];
    const seen = { inFront: false };
    const watching = vscode.window.onDidChangeActiveTextEditor(() => (seen.inFront ||= isInFront(document)));
    this.saving.set(document, held);
    try {
      // In front, a difference may be the user's typing.
      if ((await document.save()) && !seen.inFront && document.getText() !== text) await rewrite(document, text);
    } finally {
      watching.dispose();
      this.saving.delete(document);
      const last = held.at(-1);
      const isAsBefore = last && document.getText() === text;
      const changes: HeldChange[] = isAsBefore ? [[{ ...last[0], contentChanges: [] }, last[1]]] : held;
      await this.report(document, Promise.all(changes.map(([change, next]) => next(change))));
    }
  }
}

export function isBuffer(uri: vscode.Uri): boolean {
  return uri.scheme === "file" || uri.scheme === "untitled";
}

function documentsOfCleanTab({ input, isDirty }: vscode.Tab): vscode.TextDocument[] {
  if (isDirty || !(input instanceof vscode.TabInputText) || !isBuffer(input.uri)) return [];
  return vscode.workspace.textDocuments.filter(({ uri }) => uri.toString() === input.uri.toString());
}

function isInFront(document: vscode.TextDocument): boolean {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  return input instanceof vscode.TabInputText && input.uri.toString() === document.uri.toString();
}

async function rewrite(document: vscode.TextDocument, text: string): Promise<void> {
  const { uri, encoding } = document;
  await vscode.workspace.fs.writeFile(uri, await vscode.workspace.encode(text, { encoding }));
  for (const latest = Date.now() + RELOAD_MS; document.getText() !== text && Date.now() < latest;) {
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
}
