// Opens VS Code's own diff view on texts that are in no file.
import * as path from "node:path";
import * as vscode from "vscode";
import { keepingFocus } from "./focus";
import type { PreviewChange, ProposedFile } from "./protocol";

const SCHEME = "orca";
const PROPOSED = "proposed-";
const APPLIED = "applied-";
const ORIGINAL = "original-";

/** This describes a file as it was without the pending changes of one chat. */
export interface Original {
  file: vscode.Uri;
  sessionId: string;
  /** This says whose the changes are. */
  title: string;
  text: string | null;
  /** If the file was moved, this is where it was before. */
  source: string | null;
  note: string | null;
  isNew: boolean;
  isDeleted: boolean;
}

export class Comparisons implements vscode.TextDocumentContentProvider {
  private readonly texts = new Map<string, string>();
  private count = 0;
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;

  constructor(subscriptions: vscode.ExtensionContext["subscriptions"]) {
    subscriptions.push(
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.texts.delete(uri.toString())),
    );
  }

  /** If the active tab compares a file with its original, this is the id of the chat whose changes it shows. */
  get activeChat(): string | undefined {
    const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
    if (!(input instanceof vscode.TabInputTextDiff) || input.original.scheme !== SCHEME) return undefined;
    const { fragment } = input.original;
    return fragment.startsWith(ORIGINAL) ? fragment.slice(ORIGINAL.length) : undefined;
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.toString()) ?? "";
  }

  async showProposal({ uri, oldText, newText }: PreviewChange): Promise<void> {
    const [file, number] = [vscode.Uri.parse(uri), ++this.count];
    const sides = [this.put(file, `before-${number}`, oldText), this.put(file, `${PROPOSED}${number}`, newText)];
    await open("vscode.diff", ...sides, `${path.basename(file.path)} (proposed)`);
  }

  async closeProposals(): Promise<void> {
    const isProposal = ({ input }: vscode.Tab): boolean =>
      input instanceof vscode.TabInputTextDiff &&
      input.modified.scheme === SCHEME &&
      input.modified.fragment.startsWith(PROPOSED);
    const proposals = vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs).filter(isProposal);
    if (proposals.length) await vscode.window.tabGroups.close(proposals, true);
  }

  async showWork(files: ProposedFile[]): Promise<void> {
    const sides = files.map(({ uri, oldText, newText, note, problem, overlap }) => {
      const [real, number] = [vscode.Uri.parse(uri), ++this.count];
      const remark = overlap ? "Overlaps yours, not applied" : problem && "Cannot be applied";
      const file = remark ? vscode.Uri.joinPath(real, "..", `${remark}: ${path.basename(real.path)}`) : real;
      const after = newText ?? (oldText === null ? `(${note ?? "no text"})` : "");
      return [file, this.put(file, `before-${number}`, oldText ?? ""), this.put(file, `${APPLIED}${number}`, after)];
    });
    await open("vscode.changes", "Orca's work to apply", sides);
  }

  async showOverlap({ uri, oldText, newText }: ProposedFile): Promise<void> {
    const [file, number] = [vscode.Uri.parse(uri), ++this.count];
    const sides = [
      this.put(file, `before-${number}`, oldText ?? ""),
      this.put(file, `${PROPOSED}${number}`, newText ?? ""),
    ];
    await open("vscode.diff", ...sides, `${path.basename(file.path)} (yours ↔ Orca's)`);
  }

  /** Opens the merge editor, whose result is the file itself. */
  async showMerge({ uri, oldText, newText, overlap }: ProposedFile): Promise<void> {
    const [file, number] = [vscode.Uri.parse(uri), ++this.count];
    await vscode.commands.executeCommand("_open.mergeEditor", {
      base: this.put(file, `base-${number}`, overlap?.baseText ?? ""),
      input1: { uri: this.put(file, `after-${number}`, newText ?? ""), title: "Orca's" },
      input2: { uri: this.put(file, `before-${number}`, oldText ?? ""), title: "Yours" },
      output: file,
    });
  }

  async showOriginal(original: Original): Promise<void> {
    const { file, source, isDeleted } = original;
    const [before, after] = this.sides(original);
    const title = `${source ? `${source} → ` : ""}${path.basename(file.path)} (${isDeleted ? "deleted" : original.title})`;
    await open("vscode.diff", before, after ?? this.put(file, "deleted", ""), title);
  }

  async showOriginals(title: string, originals: Original[]): Promise<void> {
    const rows = originals.map((original) => {
      const [before, after] = this.sides(original);
      return [original.file, original.isNew ? undefined : before, after];
    });
    await open("vscode.changes", title, rows);
  }

  /** Brings each open original up to date. */
  async refresh(originalOf: (file: vscode.Uri, sessionId: string) => Promise<string | null>): Promise<void> {
    for (const { uri } of vscode.workspace.textDocuments) {
      if (uri.scheme === SCHEME && uri.fragment.startsWith(ORIGINAL)) {
        const file = vscode.Uri.parse(uri.query);
        const open = vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri.query);
        const text = await originalOf(file, uri.fragment.slice(ORIGINAL.length));
        this.put(file, uri.fragment, text ?? open?.getText() ?? "");
      }
    }
  }

  /**
   * Returns the two sides of a comparison. The right side is the file itself, and can be edited. Where there is no
   * text, a sentence stands for it.
   */
  private sides({ file, sessionId, text, source, note, isDeleted }: Original): [vscode.Uri, vscode.Uri | undefined] {
    const hasText = note ? Boolean(text) : text !== null;
    if (hasText) return [this.put(file, ORIGINAL + sessionId, text ?? ""), isDeleted ? undefined : file];
    const said = this.put(file, `note-${sessionId}`, `(${source ? `moved from ${source}` : (note ?? "no text")})`);
    return isDeleted ? [said, undefined] : [this.put(file, "nothing", ""), said];
  }

  private put(file: vscode.Uri, fragment: string, text: string): vscode.Uri {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: file.path, query: file.toString(), fragment });
    const before = this.texts.get(uri.toString());
    this.texts.set(uri.toString(), text);
    if (before !== undefined && before !== text) this.changed.fire(uri);
    return uri;
  }
}

/** If `side` shows a file of the project as it would be with a copy's work applied, this returns that file. */
export function appliedFileOf(side: vscode.Uri): vscode.Uri | undefined {
  return side.scheme === SCHEME && side.fragment.startsWith(APPLIED) ? vscode.Uri.parse(side.query) : undefined;
}

function open(command: string, ...args: unknown[]): Promise<unknown> {
  return keepingFocus(() => vscode.commands.executeCommand(command, ...args));
}
