// Keeps the cursor in its place when VS Code reloads a file that a command has changed.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { inert } from "./errors";
import { HeldLines } from "./held_lines";
import { changedBlock, followedLine } from "./line_places";
import type { Block } from "./line_places";

type ContentChange = vscode.TextDocumentContentChangeEvent;

const MAX_CHARS = 2_000_000;
/** A user who has typed this recently is taken to be in the middle of a line, and not to be watching the screen. */
const TYPING_MS = 4000;

/** These are the latest keys in the active editor, since the user last clicked in it. */
interface Typing {
  time: number;
  isDuringRun: boolean;
  /** This is the file's text before the first of those keys, if it is known. */
  earlierText: string | undefined;
}

/** This is where a cursor was in the text `lines`, before a change that it could not follow. */
interface Place {
  lines: string[];
  position: vscode.Position;
}

/**
 * Keeps cursors with their text when a file is reloaded. VS Code reloads by one edit from the first changed line to the
 * last, and would throw a cursor in between to the end of that edit.
 *
 * A reload during a run does not take away the lines that the user is typing in: they are put back at once, as they
 * would have stayed had they been unsaved. If the user has paused, they come back with the next key, unless the cursor
 * is moved first. So a stash and its pop leave a resting user's file as it was.
 */
export class Reloads implements vscode.Disposable {
  private readonly cleanTexts = new WeakMap<vscode.TextDocument, { version: number; text: string }>();
  private readonly hidden = new WeakMap<vscode.TextDocument, Place>();
  private active = vscode.window.activeTextEditor;
  private typing?: Typing;
  private held?: HeldLines;
  private displaced?: Place & { wasTypedIn: boolean };
  private readonly listening: vscode.Disposable;

  constructor(
    private readonly daemon: Daemon,
    private readonly isRunning: () => boolean,
  ) {
    vscode.workspace.textDocuments.forEach((document) => this.remember(document));
    this.listening = vscode.Disposable.from(
      vscode.workspace.onDidOpenTextDocument((document) => this.remember(document)),
      vscode.workspace.onDidSaveTextDocument((document) => this.remember(document)),
      vscode.workspace.onDidChangeTextDocument((event) => this.changed(event)),
      vscode.window.onDidChangeActiveTextEditor((editor) => this.switched(editor)),
      vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
        const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
        if (kind === Keyboard || kind === Mouse) this.displaced = undefined;
        if (kind === Mouse) this.held = this.typing = undefined;
      }),
    );
  }

  dispose(): void {
    this.listening.dispose();
  }

  /** Notes that the user has turned to the chat, so that the cursor no longer stands for a line that they are typing. */
  leaveEditor(): void {
    this.displaced = undefined;
    if (this.typing) this.typing.isDuringRun = false;
  }

  private remember(document: vscode.TextDocument): void {
    if (!isFollowed(document) || document.isDirty) this.cleanTexts.delete(document);
    else this.cleanTexts.set(document, { version: document.version, text: document.getText() });
  }

  /** VS Code keeps only the line number of a tab in the background, whatever happens to the text meanwhile. */
  private switched(editor: vscode.TextEditor | undefined): void {
    const left = this.active;
    this.active = editor;
    this.held = this.displaced = this.typing = undefined;
    if (left && this.isRunning() && isFollowed(left.document) && !left.document.isClosed) {
      this.hidden.set(left.document, { lines: linesOf(left.document.getText()), position: left.selection.active });
    }
    const place = editor && this.hidden.get(editor.document);
    if (!editor || !place) return;
    this.hidden.delete(editor.document);
    const position = followed(place.position, place.lines, linesOf(editor.document.getText()));
    const isAsLeft = isPlainCursor(editor) && editor.selection.active.line === place.position.line;
    if (isAsLeft && position.line !== place.position.line) editor.selection = new vscode.Selection(position, position);
  }

  private changed({ document, contentChanges, reason }: vscode.TextDocumentChangeEvent): void {
    const [before, [change]] = [this.cleanTexts.get(document), contentChanges];
    this.remember(document);
    if (!change) return;
    const editor = document === this.active?.document ? this.active : undefined;
    const cleanText = before?.version === document.version - 1 && !reason ? before.text : undefined;
    const isKey = editor && contentChanges.length === 1 && !reason && isKeyAt(editor.selection, change);
    if (isKey) {
      const earlierText = this.typing ? this.typing.earlierText : cleanText;
      this.typing = { time: Date.now(), isDuringRun: this.isRunning(), earlierText };
    }
    if (editor && this.held) {
      if (!this.held.follow(contentChanges)) this.held = undefined;
    } else if ((editor && this.goBack()) || cleanText === undefined || contentChanges.length > 1) {
      return;
    } else if (isKey && this.displaced?.wasTypedIn) {
      this.resume(editor, this.displaced, linesOf(cleanText), change);
    } else if (!change.range.isSingleLine) {
      this.reloaded(document, cleanText, change);
    }
  }

  /** Brings back the lines that a reload took during a pause, with the `key` that has ended that pause. */
  private resume(editor: vscode.TextEditor, place: Place, now: string[], key: ContentChange): void {
    const { line, character } = editor.selection.active;
    const offset = [...now.slice(0, line), ""].join(endingOf(editor.document)).length + character;
    const block = changedBlock(place.position.line, place.lines, now);
    this.displaced = undefined;
    this.held = block && this.hold(editor, place, now, block, [offset]);
    if (!this.held?.follow([key])) this.held = undefined;
  }

  /** Puts a displaced cursor back if the line that it was in has returned, and says whether it has. */
  private goBack(): boolean {
    if (!this.displaced || !this.active) return false;
    const [{ lines, position }, now] = [this.displaced, linesOf(this.active.document.getText())];
    const back = followed(position, lines, now);
    if (changedBlock(position.line, lines, now) || now[back.line] !== lines[position.line]) return false;
    [this.active.selection, this.displaced] = [new vscode.Selection(back, back), undefined];
    return true;
  }

  private reloaded(document: vscode.TextDocument, before: string, reload: ContentChange): void {
    const { range } = reload;
    const isInside = ({ start, end }: vscode.Range): boolean =>
      start.isAfterOrEqual(range.start) && end.isBefore(range.end);
    for (const editor of vscode.window.visibleTextEditors) {
      if (editor.document !== document || !editor.selections.some(isInside)) continue;
      const [old, now, position] = [linesOf(before), linesOf(document.getText()), editor.selection.active];
      const isWatched = editor === this.active && isPlainCursor(editor) && this.isRunning();
      const block = isWatched ? changedBlock(position.line, old, now) : undefined;
      const isDisturbed = block && !canTypeOn(position, old, now, block);
      if (isDisturbed && Date.now() - (this.typing?.time ?? 0) < TYPING_MS) {
        const offsets = [reload.rangeOffset, reload.rangeOffset + reload.text.length];
        this.held = this.hold(editor, { lines: old, position }, now, block, offsets);
        this.held.putBack();
        continue;
      }
      editor.selections = editor.selections.map(
        ({ anchor, active }) => new vscode.Selection(followed(anchor, old, now), followed(active, old, now)),
      );
      if (isDisturbed) this.displaced ??= { lines: old, position, wasTypedIn: this.typing?.isDuringRun ?? false };
    }
  }

  /**
   * Prepares to put the changed `block` back as it was at `place`, and tells the daemon. Of lines that were only deleted,
   * just those that the user has typed come back.
   */
  private hold(editor: vscode.TextEditor, place: Place, now: string[], block: Block, offsets: number[]): HeldLines {
    const [{ lines, position }, { uri }, ending] = [place, editor.document, endingOf(editor.document)];
    const untyped = new Set(block.now[0] === block.now[1] ? linesOf(this.typing?.earlierText ?? "") : []);
    const isKept = (line: string): boolean => !line.trim() || !untyped.has(line);
    const text = lines[position.line] ?? "";
    const above = [...now.slice(0, block.now[0]), ...lines.slice(block.old[0], position.line).filter(isKept)];
    const below = [...lines.slice(position.line + 1, block.old[1]).filter(isKept), ...now.slice(block.now[1])];
    const wanted: [string, string] = [
      [...above, text.slice(0, position.character)].join(ending),
      [text.slice(position.character), ...below].join(ending),
    ];
    this.daemon.notify("orca/editor/held", {
      uri: uri.toString(),
      loadedText: now.join(ending),
      text: wanted.join(""),
    });
    const name = inert(vscode.workspace.asRelativePath(uri));
    void vscode.window.showWarningMessage(
      `Orca: a command changed the lines of ${name} that you are typing in. Yours stay.`,
    );
    return new HeldLines(editor, wanted, offsets);
  }
}

/** Returns whether the cursor's line still has the word before the cursor, and all that came after it. */
function canTypeOn(position: vscode.Position, old: string[], now: string[], block: Block): boolean {
  const [text = "", { line, character }] = [old[position.line], followed(position, old, now)];
  const [word] = /[\p{L}\p{N}_]+[^\p{L}\p{N}_]*$/u.exec(text.slice(0, position.character)) ?? [];
  const found = line >= block.now[0] && line < block.now[1] ? (now[line] ?? "") : "";
  return (
    !!word && found.slice(0, character).endsWith(word) && found.includes(text.slice(position.character), character)
  );
}

/** Returns whether a change looks like one key at the cursor. A reload replaces whole lines. */
function isKeyAt({ active }: vscode.Selection, { range, rangeLength, text }: ContentChange): boolean {
  return range.contains(active) && (range.isSingleLine || rangeLength <= 2) && /^(\r?\n\s*|[^\n]*)$/.test(text);
}

function endingOf({ eol }: vscode.TextDocument): string {
  return eol === vscode.EndOfLine.CRLF ? "\r\n" : "\n";
}

function isFollowed(document: vscode.TextDocument): boolean {
  return document.uri.scheme === "file" && document.offsetAt(new vscode.Position(document.lineCount, 0)) <= MAX_CHARS;
}

function isPlainCursor(editor: vscode.TextEditor): boolean {
  return editor.selections.length === 1 && editor.selection.isEmpty;
}

function linesOf(text: string): string[] {
  return text.split(/\r?\n/);
}

function followed({ line, character }: vscode.Position, old: string[], now: string[]): vscode.Position {
  const found = followedLine(line, old, now);
  const [before = "", after = ""] = [old[line], now[found]];
  const rest = before.slice(character);
  return new vscode.Position(found, after.endsWith(rest) ? after.length - rest.length : character);
}
