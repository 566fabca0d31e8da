// Keeps the cursor in its place when VS Code reloads a file that a command has changed.
import * as vscode from "vscode";
import { AutoClosed } from "./auto_closed";
import type { Daemon } from "./daemon";
import { inert } from "./errors";
import { differsFromFile, fileTime } from "./file_state";
import { HeldLines } from "./held_lines";
import { changedBlock, followedLine, withCursorLines } from "./line_places";
import type { Block } from "./line_places";

type ContentChange = vscode.TextDocumentContentChangeEvent;

const MAX_CHARS = 2_000_000;
/** A user who has typed this recently is taken to be in the middle of a line, and not to be watching the screen. */
const TYPING_MS = 4000;
/** VS Code reloads a changed file within this time. */
const RELOAD_MS = 1500;
/** One key types this: a character, a pair of brackets, a new line, or nothing if it deletes. */
const ONE_KEY = /^(\r?\n[ \t]*|.{0,2})$/;

/** These are the latest keys in the active editor, since the user last clicked in it. */
interface Typing {
  time: number;
  isDuringRun: boolean;
  /** This is the file's text before the first of those keys, if it is known. */
  earlierText: string | undefined;
  brackets: AutoClosed;
}

/** This is where the cursors were in the text `lines`, before a change that they could not follow. */
interface Place {
  lines: string[];
  positions: vscode.Position[];
  /** This is true if the user had typed there during a run, and has not turned to the chat since. */
  wasTypedIn: boolean;
}

/** This is a place whose lines have gone, with where its cursor is shown instead. */
interface Displaced extends Place {
  shownAt: vscode.Position;
  /** A key can land at any of these offsets, since it may be quicker than our moving of the cursor, or than our hearing of that. */
  landings: number[];
}

/** This is a text in which a reload has just thrown the cursors to `landings`, and we are moving them back to `offsets`. */
interface Thrown {
  text: string;
  time: number;
  offsets: number[];
  landings: number[];
}

/**
 * Keeps cursors with their text when a file is reloaded. VS Code reloads by one edit from the first changed line to the
 * last, and would throw a cursor in between to the end of that edit.
 *
 * A reload during a run does not take away the lines that the user is typing in: they are put back at once, as they
 * would have stayed had they been unsaved. If the user has paused, they come back with the next key, unless the cursor
 * has left its line first. So a stash and its pop leave a resting user's file as it was.
 */
export class Reloads implements vscode.Disposable {
  private readonly cleanTexts = new WeakMap<vscode.TextDocument, { version: number; text: string; time: number }>();
  private readonly hidden = new WeakMap<vscode.TextDocument, Place & { turns: number }>();
  private active = vscode.window.activeTextEditor;
  /** This counts how often the user has turned to the chat. */
  private turns = 0;
  private typing?: Typing;
  private held?: HeldLines;
  private displaced?: Displaced;
  private thrown?: Thrown;
  /** The tab that has just come to the front was left at this place, and VS Code has yet to restore its cursor. */
  private returning?: Place;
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
      vscode.window.onDidChangeTextEditorSelection((event) => this.moved(event)),
    );
  }

  dispose(): void {
    this.listening.dispose();
  }

  /** Notes that the user has turned to the chat, so that the cursor no longer stands for a line that they are typing. */
  leaveEditor(): void {
    this.displaced = undefined;
    if (this.typing) this.typing.isDuringRun = false;
    this.turns++;
  }

  private remember(document: vscode.TextDocument): void {
    if (!isFollowed(document) || document.isDirty) this.cleanTexts.delete(document);
    else this.cleanTexts.set(document, { version: document.version, text: document.getText(), time: Date.now() });
  }

  private moved({ textEditor: editor, kind }: vscode.TextEditorSelectionChangeEvent): void {
    const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
    if (editor !== this.active) return;
    if (kind === Keyboard || kind === Mouse) this.returning = this.thrown = undefined;
    if (kind === Mouse) this.held = this.typing = this.displaced = undefined;
    if (kind === Keyboard) this.displaced = this.displaced && movedAlong(this.displaced, editor);
    this.catchUp(editor);
  }

  private switched(editor: vscode.TextEditor | undefined): void {
    const left = this.active;
    if (left && isFollowed(left.document) && !left.document.isClosed) {
      const place = this.displaced ?? this.placeOf(left, linesOf(left.document.getText()));
      this.hidden.set(left.document, { ...place, turns: this.turns });
    }
    this.active = editor;
    this.held = this.displaced = this.typing = this.thrown = undefined;
    const was = editor && this.hidden.get(editor.document);
    this.returning = was && { ...was, wasTypedIn: was.wasTypedIn && was.turns === this.turns };
    if (editor) this.catchUp(editor);
  }

  /** VS Code keeps only the line number of a tab in the background, whatever happens to the text meanwhile. */
  private catchUp(editor: vscode.TextEditor): void {
    const [place, { document, selection }] = [this.returning, editor];
    const [position] = place?.positions ?? [];
    if (
      !place ||
      !position ||
      !isPlainCursor(editor) ||
      !selection.active.isEqual(document.validatePosition(position))
    ) {
      return;
    }
    this.returning = undefined;
    const now = linesOf(document.getText());
    const shownAt = followed(position, place.lines, now);
    if (!shownAt.isEqual(selection.active)) editor.selection = new vscode.Selection(shownAt, shownAt);
    if (isDisturbed(place, now)) this.displaced = { ...place, shownAt, landings: [document.offsetAt(position)] };
  }

  private placeOf({ selections }: vscode.TextEditor, lines: string[]): Place {
    const positions = selections.map(({ active }) => active).sort((one, other) => one.compareTo(other));
    return { lines, positions, wasTypedIn: this.typing?.isDuringRun ?? false };
  }

  private changed({ document, contentChanges, reason }: vscode.TextDocumentChangeEvent): void {
    const [before, [change]] = [this.cleanTexts.get(document), contentChanges];
    this.remember(document);
    if (!change) return;
    const editor = document === this.active?.document ? this.active : undefined;
    const cleanText = before?.version === document.version - 1 && !reason ? before.text : undefined;
    if (editor) this.held ??= this.catchStrayKey(editor, change);
    const landings = cleanText === undefined ? [] : (this.displaced?.landings ?? []);
    // Lines that are added to the end of a file look like an Enter or a paste at a cursor that stands there.
    const isAppended =
      cleanText?.length === change.rangeOffset &&
      change.text.includes("\n") &&
      !differsFromFile(document.uri, document.getText());
    const isKey =
      editor && !reason && !isAppended && contentChanges.every((each) => isKeyAt(editor.selections, landings, each));
    if (isKey) {
      const { earlierText, brackets } = this.typing ?? { earlierText: cleanText, brackets: new AutoClosed() };
      this.typing = { time: Date.now(), isDuringRun: this.isRunning(), earlierText, brackets };
      if (contentChanges.length === 1 && !this.held && !this.displaced) brackets.follow(editor, change);
    } else if (editor && change.rangeLength > 1) {
      this.typing?.brackets.noteLineReplaced();
    }
    if (editor && this.held) {
      if (!this.held.follow(contentChanges)) this.held = undefined;
    } else if ((editor && this.goBack()) || cleanText === undefined) {
      return;
    } else if (isKey && this.displaced?.wasTypedIn) {
      this.resume(editor, this.displaced, linesOf(cleanText), contentChanges);
    } else if (
      contentChanges.length === 1 &&
      (isAppended || (!change.range.isSingleLine && mayBeReload(document, cleanText, before?.time)))
    ) {
      this.reloaded(document, cleanText, change);
    }
  }

  /** Prepares to move a key to the cursors' places, if it has landed where a reload had thrown them a moment before. */
  private catchStrayKey(
    editor: vscode.TextEditor,
    { rangeOffset, rangeLength, text }: ContentChange,
  ): HeldLines | undefined {
    const [{ thrown }, { document }] = [this, editor];
    this.thrown = undefined;
    if (!thrown || Date.now() - thrown.time > RELOAD_MS || rangeLength > 2 || !ONE_KEY.test(text)) return undefined;
    const { offsets, landings } = thrown;
    const isAt = (offset: number): boolean => offset === rangeOffset + rangeLength;
    if (offsets.some(isAt) || !landings.some(isAt) || !differsFromFile(document.uri, document.getText()))
      return undefined;
    const parts = [0, ...offsets].map((start, at) => thrown.text.slice(start, offsets[at]));
    return new HeldLines(editor, parts, [...offsets, ...landings]);
  }

  /** Brings back the lines that a reload took during a pause, with the `key` that has ended that pause. */
  private resume(editor: vscode.TextEditor, place: Displaced, now: string[], key: readonly ContentChange[]): void {
    const offsets = editor.selections.map(
      ({ active }) => [...now.slice(0, active.line), ""].join(endingOf(editor.document)).length + active.character,
    );
    this.displaced = undefined;
    this.held = isDisturbed(place, now) ? this.hold(editor, place, now, [...offsets, ...place.landings]) : undefined;
    if (!this.held?.follow(key)) this.held = undefined;
  }

  /** Puts displaced cursors back if the lines that they were in have returned, and says whether they have. */
  private goBack(): boolean {
    if (!this.displaced || !this.active) return false;
    const [{ lines, positions }, now] = [this.displaced, linesOf(this.active.document.getText())];
    const isBack = (position: vscode.Position): boolean =>
      !changedBlock(position.line, lines, now) && now[followed(position, lines, now).line] === lines[position.line];
    if (!positions.every(isBack)) return false;
    this.displaced = undefined;
    this.active.selections = positions
      .map((each) => followed(each, lines, now))
      .map((at) => new vscode.Selection(at, at));
    return true;
  }

  private reloaded(document: vscode.TextDocument, before: string, reload: ContentChange): void {
    const { range } = reload;
    const landings = [reload.rangeOffset, reload.rangeOffset + reload.text.length];
    const isInside = ({ start, end }: vscode.Range): boolean =>
      start.isAfterOrEqual(range.start) && (end.isBefore(range.end) || (end.isEqual(range.end) && end.character > 0));
    for (const editor of vscode.window.visibleTextEditors) {
      if (editor.document !== document || !editor.selections.some(isInside)) continue;
      const [old, now] = [linesOf(before), linesOf(document.getText())];
      const place = this.placeOf(editor, old);
      const isWatched = editor === this.active && editor.selections.every(({ isEmpty }) => isEmpty) && this.isRunning();
      const isLost = isWatched && isDisturbed(place, now);
      if (isLost && Date.now() - (this.typing?.time ?? 0) < TYPING_MS) {
        this.held = this.hold(editor, place, now, landings);
        this.held.putBack();
        continue;
      }
      const shownAt = followed(editor.selection.active, old, now);
      editor.selections = editor.selections.map(
        ({ anchor, active }) => new vscode.Selection(followed(anchor, old, now), followed(active, old, now)),
      );
      const offsets = editor.selections.map(({ active }) => document.offsetAt(active));
      if (isLost) this.displaced = { ...(this.displaced ?? place), shownAt, landings: [...offsets, ...landings] };
      else if (editor === this.active && editor.selections.every(({ isEmpty }) => isEmpty)) {
        this.thrown = { text: document.getText(), time: Date.now(), offsets: offsets.sort((a, b) => a - b), landings };
      }
    }
  }

  /** Prepares to put back the changed lines that the cursors of `place` were in, and tells the daemon. */
  private hold(editor: vscode.TextEditor, place: Place, now: string[], offsets: number[]): HeldLines {
    const [{ uri }, ending] = [editor.document, endingOf(editor.document)];
    const earlier = linesOf(this.typing?.earlierText ?? "");
    const wanted = withCursorLines(place.lines, place.positions, now, earlier).map((part) => part.join(ending));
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

/** Returns the place after the user has moved the editor's cursor along its line, or undefined after any other move. */
function movedAlong(place: Displaced, editor: vscode.TextEditor): Displaced | undefined {
  const [{ active }, [position, another]] = [editor.selection, place.positions];
  if (!position || another || !isPlainCursor(editor) || active.line !== place.shownAt.line) return undefined;
  const length = place.lines[position.line]?.length ?? 0;
  const isAtEnd = active.character === editor.document.lineAt(active.line).text.length;
  const column = isAtEnd ? length : position.character + active.character - place.shownAt.character;
  const positions = [position.with(undefined, Math.max(0, Math.min(column, length)))];
  return { ...place, positions, shownAt: active, landings: [] };
}

/** Returns whether the next key at any cursor of `place` would land in other text than the user has been typing. */
function isDisturbed({ lines, positions }: Place, now: string[]): boolean {
  return positions.some((position) => {
    const block = changedBlock(position.line, lines, now);
    return block && !canTypeOn(position, lines, now, block);
  });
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

/** Returns whether a change looks like one key at a cursor, or at one of `offsets`. A reload replaces whole lines. */
function isKeyAt(cursors: readonly vscode.Selection[], offsets: number[], change: ContentChange): boolean {
  const { range, rangeOffset, rangeLength, text } = change;
  const isThere =
    cursors.some(({ active }) => range.contains(active)) ||
    (text.length <= 1 && offsets.some((each) => rangeOffset <= each && each <= rangeOffset + rangeLength));
  return isThere && (range.isSingleLine || rangeLength <= 2) && /^(\r?\n\s*|[^\n]*)$/.test(text);
}

/**
 * Returns whether a change of a document may be a reload, and not the user's. It had `text` and was saved or loaded at
 * `time`. A file that has only just got that text back, as by a stash and its pop, may have been loaded in between.
 */
function mayBeReload({ uri }: vscode.TextDocument, text: string, time = 0): boolean {
  return (fileTime(uri) ?? Infinity) > Math.max(time + 1, Date.now() - RELOAD_MS) || differsFromFile(uri, text);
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
