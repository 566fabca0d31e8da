// Reads and searches that follow each other, folded into one row.
import type { Call } from "./call";
import { h } from "./dom";
import { Fold } from "./fold";
import { plural } from "./words";

export class Reads {
  private readonly fold = new Fold("reads", () => undefined);
  private readonly calls: Call[] = [];

  static isFor({ call: { kind } }: Call): boolean {
    return kind === "read" || kind === "search";
  }

  /**
   * Starts a group with the call `first`, which is already on the page and stays a row of its own until another call
   * joins it.
   */
  constructor(first: Call) {
    this.calls.push(first);
  }

  add(call: Call): void {
    const [first] = this.calls;
    if (first && this.calls.length === 1) {
      first.element.replaceWith(this.fold.element);
      this.adopt(first);
    }
    this.calls.push(call);
    this.adopt(call);
    this.draw();
  }

  private adopt(call: Call): void {
    this.fold.body.append(call.element);
    call.onState = () => this.draw();
  }

  private draw(): void {
    const { calls } = this;
    const count = (...states: string[]): number => calls.filter(({ state }) => states.includes(state)).length;
    const [reads, missed] = [calls.filter(({ call }) => call.kind === "read").length, count("failed", "denied")];
    const searches = calls.length - reads;
    const parts = [reads && plural(reads, "read"), searches && `${searches} search${searches > 1 ? "es" : ""}`];
    const title = parts.filter(Boolean).join(", ");
    const names = [...new Set(calls.slice(0, 12).map(({ call }) => call.summary))].join(", ");
    const failures = missed > 0 && h("span", "access", `${missed} failed`);
    this.fold.label(count("running") ? "loading" : "files", title, title, h("span", "subject", names), failures);
    this.fold.suggest(count("waiting") > 0);
  }
}
