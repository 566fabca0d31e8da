// The list that completes `@file` and `/command` in the input.
import type { Chip, Completion } from "../src/messages";
import { fill, h, icon } from "./dom";
import { post } from "./host";

export class Suggestions {
  readonly element = h("ul", { id: "suggestions", role: "listbox", ariaLabel: "Suggestions", hidden: true });
  private items: Completion[] = [];
  private chosen = 0;
  private word = "";
  /** The list that is shown is for this word, which is older than `word` until the answer for that has come. */
  private listedFor = "";

  constructor(
    private readonly input: HTMLTextAreaElement,
    private readonly attach: (chip: Chip) => void,
  ) {
    input.setAttribute("aria-controls", "suggestions");
    input.ariaAutoComplete = "list";
    input.addEventListener("input", () => this.ask());
    input.addEventListener("blur", () => this.close());
    input.addEventListener("click", () => this.close());
    this.element.onmousedown = (event) => event.preventDefault(); // the input keeps the focus
  }

  show(word: string, items: Completion[]): void {
    if (word !== this.word) return;
    [this.items, this.chosen, this.listedFor] = [items, 0, word];
    this.draw();
  }

  close(): void {
    [this.word, this.items] = ["", []];
    this.draw();
  }

  /** Returns whether the key was for the list. */
  takes({ key }: KeyboardEvent): boolean {
    const item = this.items[this.chosen];
    if (!item) return false;
    if (this.listedFor !== this.word && (key === "Enter" || key === "Tab")) return key === "Tab";
    if (key === "ArrowDown" || key === "ArrowUp") {
      this.chosen = (this.chosen + (key === "ArrowDown" ? 1 : this.items.length - 1)) % this.items.length;
      this.draw();
    } else if (key === "Tab" || (key === "Enter" && (item.insert !== this.word || item.icon === "folder"))) {
      this.accept(item);
    } else {
      if (key === "Escape" || key === "ArrowLeft" || key === "ArrowRight") this.close();
      return key === "Escape";
    }
    return true;
  }

  private ask(): void {
    const before = this.input.value.slice(0, this.input.selectionStart);
    this.word = (/^\/\S{0,100}$/.exec(before) ?? /(?<![^\s(])@\S{0,200}$/.exec(before.slice(-300)))?.[0] ?? "";
    if (this.word) post({ type: "complete", word: this.word });
    else this.close();
  }

  private accept({ insert, chip }: Completion): void {
    const end = this.input.selectionStart;
    this.input.setRangeText(`${insert} `, end - this.word.length, end, "end");
    this.input.dispatchEvent(new Event("input"));
    if (chip) this.attach(chip);
  }

  private draw(): void {
    const rows = this.items.map((item, at) => {
      const props = { id: `suggestion-${at}`, role: "option", ariaSelected: String(at === this.chosen) };
      return h(
        "li",
        { ...props, onclick: () => this.accept(item) },
        item.icon && icon(item.icon),
        h("span", "", item.label),
        h("span", "dim", item.detail),
      );
    });
    fill(this.element, ...rows).hidden = !rows.length;
    rows[this.chosen]?.scrollIntoView({ block: "nearest" });
    if (rows.length) this.input.setAttribute("aria-activedescendant", `suggestion-${this.chosen}`);
    else this.input.removeAttribute("aria-activedescendant");
  }
}
