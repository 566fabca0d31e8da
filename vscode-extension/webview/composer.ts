// The input, with its attachments and buttons.
import type { Chip, Draft, ViewState } from "../src/messages";
import { thumbnail } from "./attached";
import { button, fill, h, icon, iconButton, onChange } from "./dom";
import { chipOfFile, draggedUris } from "./dropped";
import { command, post } from "./host";
import { Suggestions } from "./suggestions";

const LONG_AGO_MS = 1e10;

export class Composer {
  private readonly input = h("textarea", { rows: 2, ariaLabel: "Prompt" });
  readonly suggestions = new Suggestions(this.input, (chip) => this.add({ text: "", chips: [chip] }));
  private readonly chipRow = h("div", "chips");
  private readonly problem = h("div", { className: "problem", role: "alert" });
  private readonly mode = button("picker", command("chat.mode"));
  private readonly model = button("picker model", command("setup.model"));
  private readonly effort = button("picker effort", command("chat.effort"));
  private readonly stop = iconButton("stop-circle", "Stop (Escape)", command("chat.stop"));
  private readonly queue = iconButton("list-ordered", "Queue for afterwards (Alt+Enter)", () => this.send(true));
  private readonly go = iconButton("send", "Send (Enter)", () => this.send(false));
  readonly element = h(
    "div",
    "composer",
    this.suggestions.element,
    this.input,
    this.chipRow,
    this.problem,
    h(
      "div",
      "bar",
      iconButton("attach", "Attach", command("chat.pick")),
      this.mode,
      this.model,
      this.effort,
      h("span", "actions", this.stop, this.queue, this.go),
    ),
  );
  private chips: Chip[] = [];
  private selection: Chip | null = null;
  /** This is true while the editor's selection is offered, which lasts until it is sent or dismissed. */
  private isSelectionWanted = true;
  private isRunning = false;
  /** This is when the text in the input was begun. If that was before a question came, the text is no answer. */
  private begunAt = 0;
  /** This is what the extension knows the input to hold. */
  private reported: Draft = { text: "", chips: this.chips };
  /** These words are in a question's own field. They are kept as part of the draft, so that a reload loses none. */
  private aside = "";
  private readonly select = onChange((selection: Chip | null) => {
    [this.selection, this.isSelectionWanted] = [selection, true];
    this.drawChips();
  });

  constructor(private readonly lastPrompt: () => string) {
    this.input.addEventListener("keydown", (event) => {
      if (!event.isComposing && (this.suggestions.takes(event) || this.takes(event))) event.preventDefault();
    });
    this.input.addEventListener("input", () => this.changed());
    this.input.addEventListener("paste", (event) => this.takeFiles(event, event.clipboardData));
    document.addEventListener("dragover", (event) => event.preventDefault());
    document.addEventListener("drop", (event) => {
      const uris = event.dataTransfer?.files.length === 0 ? draggedUris(event.dataTransfer) : [];
      this.takeFiles(event, event.dataTransfer);
      if (!uris.length) return;
      event.preventDefault();
      post({ type: "attach", uris });
    });
    this.drawButtons();
  }

  focus(): void {
    this.input.focus();
  }

  /** Puts in a character that was typed before the input had the focus. */
  type(character: string): void {
    this.focus();
    this.input.setRangeText(character, this.input.selectionStart, this.input.selectionEnd, "end");
    this.input.dispatchEvent(new Event("input"));
  }

  keepAside(text: string): void {
    this.aside = text;
    post({ type: "input", text: this.withAside(this.input.value) });
  }

  /** Adds a draft to the input. Its text goes before whatever is there. */
  add({ text, chips }: Draft): void {
    this.input.value = [text, this.input.value].filter(Boolean).join("\n");
    this.chips = [...new Map([...this.chips, ...chips].map((chip) => [keyOf(chip), chip])).values()];
    this.drawChips();
    if (text) this.markAsOld();
  }

  /** Notes that the text in the input was not typed for whatever question is shown next, and so cannot answer it. */
  markAsOld(): void {
    this.begunAt = performance.now() - LONG_AGO_MS;
  }

  show({ mode, model, effort, status, isRunning, selection, question }: ViewState): void {
    const name = model ?? (status?.ready ? "Starter model" : "Choose a model");
    const about = status?.modes.find(({ id }) => id === mode);
    labelled(this.mode, about?.name ?? "Mode", `Mode: ${about?.name ?? mode}. ${about?.description ?? ""}`);
    labelled(this.model, name, `Model: ${name}`);
    labelled(this.effort, effort === "default" ? "Effort" : effort, `Reasoning effort: ${effort}`);
    this.isRunning = isRunning;
    const hint = question?.preview.choices ? "Answer it here" : question ? "Say yes or no" : "Steer it while it works";
    this.input.placeholder = isRunning ? hint : "Ask Orca, or type @ or /";
    this.select(selection);
    this.drawButtons();
  }

  private takes({ key, shiftKey, altKey, repeat }: KeyboardEvent): boolean {
    if (key === "Enter" && !shiftKey) this.send(altKey);
    else if (key === "Escape" && this.isRunning && !repeat) this.stop.click();
    else if (key === "ArrowUp" && !this.input.value) this.add({ text: this.lastPrompt(), chips: [] });
    else return false;
    return true;
  }

  private send(queue: boolean): void {
    const { value } = this.input;
    const text = value.trim().includes("\n") ? value.trimEnd().replace(/^\n+/, "") : value.trim(); // pasted code keeps its indentation
    if (!text && !this.chips.length) return;
    const offered = this.offered();
    const draft = { text, chips: offered ? [{ ...offered, isLive: true }, ...this.chips] : this.chips };
    post({ type: "send", draft, queue, typingSeconds: (performance.now() - this.begunAt) / 1000 });
    [this.input.value, this.chips] = ["", []];
    this.isSelectionWanted &&= !offered || text.startsWith("/");
    this.suggestions.close();
    this.drawChips();
    this.focus();
  }

  private offered(): Chip | null {
    const { selection } = this;
    const isNew = selection && !this.chips.some((chip) => keyOf(chip) === keyOf(selection));
    return isNew && this.isSelectionWanted ? selection : null;
  }

  private takeFiles(event: Event, data: DataTransfer | null): void {
    for (const file of data?.files ?? []) {
      event.preventDefault();
      chipOfFile(file).then(
        (chip) => this.add({ text: "", chips: [chip] }),
        (error: unknown) => (this.problem.textContent = (error as Error).message),
      );
    }
  }

  private drawChips(): void {
    const offered = this.offered();
    const remove = (chip: Chip): void => {
      this.isSelectionWanted &&= chip !== offered;
      this.chips = this.chips.filter((each) => each !== chip);
      this.drawChips();
      this.focus();
    };
    const drawn = [...(offered ? [offered] : []), ...this.chips].map((chip) => {
      const { mimeType, data, range, text } = chip.attachment;
      const mark = data ? thumbnail(mimeType, data) : icon(text ? "note" : range ? "selection" : "file");
      return h(
        "span",
        { className: "chip", title: text?.slice(0, 1000) ?? chip.label },
        mark,
        h("span", "", chip.label),
        iconButton("close", `Remove ${chip.label}`, () => remove(chip)),
      );
    });
    fill(this.chipRow, ...drawn);
    this.changed();
  }

  private changed(): void {
    this.problem.textContent = "";
    const [text, chips] = [this.input.value, this.chips === this.reported.chips ? undefined : this.chips];
    if (!this.reported.text) this.begunAt = performance.now();
    if (chips ?? text !== this.reported.text) post({ type: "input", text: this.withAside(text), chips });
    this.reported = { text, chips: this.chips };
    this.drawButtons();
  }

  private withAside(text: string): string {
    return [this.aside, text].filter(Boolean).join("\n");
  }

  private drawButtons(): void {
    const isEmpty = !this.input.value.trim() && !this.chips.length;
    this.stop.hidden = !this.isRunning;
    this.queue.hidden = !this.isRunning || isEmpty;
    this.go.disabled = isEmpty;
  }
}

function keyOf({ attachment }: Chip): string {
  const { data, uri, range, text } = attachment;
  return data ?? text ?? [uri, range?.start.line, range?.start.character, range?.end.line, range?.end.character].join();
}

function labelled(picker: HTMLElement, text: string, title: string): void {
  if (picker.title === title) return;
  Object.assign(fill(picker, h("span", "", text), icon("chevron-down")), { title, ariaLabel: title });
}
