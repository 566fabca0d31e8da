// An edit that is asked for in the editor, and followed there.
import * as vscode from "vscode";
import type { Chat } from "./chat";
import { askText, inform } from "./dialogs";
import { inert } from "./errors";
import { keyOf } from "./pending_changes";
import type { Chip } from "./messages";
import type { PendingChanges } from "./pending_changes";
import { activeEditor, chipFor, goTo, rangeOf, touches, withLines } from "./places";
import type { Questions } from "./questions";

const MAX_ANSWER_CHARS = 900;

export class InPlace {
  /** This is the last request that was not carried out. The input box offers it again. */
  private unfinished = "";

  constructor(
    private readonly chat: Chat,
    private readonly pending: PendingChanges,
    private readonly questions: Questions,
  ) {}

  /**
   * Asks what should change, and has the selection edited. Without a selection it refines the change at the cursor, or
   * lets the model choose the lines.
   */
  async edit(): Promise<void> {
    const editor = activeEditor();
    if (!editor) throw new Error("Open the file that Orca should edit.");
    const { uri } = editor.document;
    const range = editor.selection.isEmpty ? await this.changeAt(editor) : editor.selection;
    const chip = withLines(chipFor(uri, range)); // the user may click elsewhere while the box is open
    const title = `${range && editor.selection.isEmpty ? "Refine" : "Edit"} ${inert(chip.label)} with Orca`;
    const text = await askText({
      title,
      placeHolder: "What should change?",
      value: this.unfinished,
      ignoreFocusOut: true,
    });
    if (text?.trim()) await this.carryOut(editor, chip, (this.unfinished = text));
  }

  async refine(uri: vscode.Uri, range: vscode.Range): Promise<void> {
    await goTo(uri, range);
    await this.edit();
  }

  /** Returns the range of the innermost change at the cursor. */
  private async changeAt({ document, selection }: vscode.TextEditor): Promise<vscode.Range | undefined> {
    const here = (await this.pending.nowIn(document.uri)).map(rangeOf).filter((range) => touches(range, selection));
    return here.find((range) => here.every((other) => other.contains(range))) ?? here[0];
  }

  private async carryOut(editor: vscode.TextEditor, chip: Chip, text: string): Promise<void> {
    const { uri } = editor.document;
    const range = chip.attachment.range ? rangeOf({ range: chip.attachment.range }) : undefined;
    const changes = (): string => JSON.stringify(this.pending.in(uri).map((each) => [keyOf(each), each.newText]));
    const [before, progress] = [changes(), showProgress(editor, range ?? editor.selection, this.questions)];
    const end = await this.chat.editInPlace(text, chip).finally(() => void progress.dispose());
    if (end.type === "error" || end.status === "cancelled") return; // the chat reports an error
    this.unfinished = "";
    await this.pending.refresh();
    const answer = inert(end.text.slice(0, MAX_ANSWER_CHARS)) || "No answer came.";
    if (changes() !== before) {
      vscode.window.setStatusBarMessage(`Orca: ${answer.replace(/\s+/g, " ").slice(0, 120)}`, 8000);
      return;
    }
    const choice = await inform(`Orca made no edit. ${answer}`, "Reply", "Show the Chat");
    if (choice === "Reply") await vscode.window.showTextDocument(uri, { selection: range }).then(() => this.edit());
    else if (choice) await vscode.commands.executeCommand("orca.chat.show");
  }
}

function showProgress(editor: vscode.TextEditor, range: vscode.Range, questions: Questions): vscode.Disposable {
  const backgroundColor = new vscode.ThemeColor("editor.rangeHighlightBackground");
  const color = new vscode.ThemeColor("editorCodeLens.foreground");
  const lines = vscode.window.createTextEditorDecorationType({ isWholeLine: true, backgroundColor });
  const words = vscode.window.createTextEditorDecorationType({
    after: { color, fontStyle: "italic", margin: "0 0 0 2em" },
  });
  const say = (): void => {
    const contentText = questions.all.length ? "Orca needs your answer in the chat" : "Orca is working…";
    const { range: line } = editor.document.lineAt(editor.document.validatePosition(range.start));
    editor.setDecorations(words, [{ range: line, renderOptions: { after: { contentText } } }]);
  };
  editor.setDecorations(lines, [range]);
  say();
  return vscode.Disposable.from(lines, words, questions.onChange(say));
}
