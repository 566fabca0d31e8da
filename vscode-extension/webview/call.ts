// One tool call: a row, with its output or diff beneath.
import type { ToolCallEvent, ToolResultEvent } from "../src/protocol";
import { diffBlock, diffStat } from "./code";
import { fill, h, iconButton, pathLink } from "./dom";
import { Fold } from "./fold";
import { post } from "./host";
import { duration, plain } from "./words";

const LIVE_CHARS = 8000;
const SHORT_SUMMARY_CHARS = 30;
const SHORT_DIFF_LINES = 16;
const ERROR_LINES = 4;

const ICONS: Record<ToolCallEvent["kind"], string> = {
  read: "file",
  edit: "edit",
  move: "arrow-right",
  delete: "trash",
  search: "search",
  execute: "terminal",
  fetch: "globe",
  think: "hubot",
  other: "tools",
};

export class Call {
  private readonly fold = new Fold("call", () => this.drawBody());
  readonly element = this.fold.element;
  /** If the call started a subagent, this element shows what the subagent does. */
  readonly nested = h("div", "nested");
  onState: () => void = () => undefined;
  private readonly details = h("div");
  private readonly live = h("pre", { className: "output", tabIndex: 0 });
  private readonly time = h("span", "time");
  private output = "";
  private result: ToolResultEvent | undefined;
  private isAsking = false;
  private startedAt: number | undefined;

  /** Draws the row of a call. Only a live call is timed, and a replayed one is not. */
  constructor(
    readonly call: ToolCallEvent,
    isLive: boolean,
  ) {
    if (isLive) this.startedAt = performance.now();
    this.fold.body.append(this.nested, this.details);
    this.drawRow();
  }

  get state(): "stopped" | "denied" | "failed" | "done" | "waiting" | "running" {
    if (!this.result) return this.isAsking ? "waiting" : "running";
    if (this.result.isError && this.result.display?.kind === "answer") return "stopped";
    return this.result.denial ? "denied" : this.result.isError ? "failed" : "done";
  }

  progress(text: string): void {
    this.output = (this.output + text).slice(-LIVE_CHARS);
    this.fold.suggest(true);
  }

  nest(node: HTMLElement): void {
    this.nested.append(node);
    if (!this.result) this.fold.suggest(true);
  }

  /** Records whether the call waits for the user's answer. The wait is not counted in the call's time. */
  setAsking(isAsking: boolean): void {
    if (this.result || isAsking === this.isAsking) return;
    [this.isAsking, this.startedAt] = [isAsking, isAsking ? undefined : performance.now()];
    this.time.textContent = "";
    this.drawRow();
  }

  tick(): void {
    if (this.startedAt !== undefined) this.time.textContent = duration(performance.now() - this.startedAt);
  }

  finish(result: ToolResultEvent, isLive: boolean): void {
    if (result.denial) this.time.textContent = "";
    else this.tick();
    [this.result, this.startedAt, this.output] = [result, undefined, ""];
    this.drawRow();
    const lines = result.display?.diff?.split("\n").length;
    this.fold.suggest(isLive && lines !== undefined && lines <= SHORT_DIFF_LINES);
    if (result.display?.kind === "answer") this.element.append(h("div", "why answer", result.display.text));
    if (!result.isError || result.display?.kind === "answer") return;
    // A command ends with its cause, and then its exit code.
    const said = plain(result.denial ?? result.output)
      .split("\n")
      .filter(Boolean);
    const why = this.call.kind === "execute" ? said.slice(-ERROR_LINES) : said.slice(0, ERROR_LINES);
    this.element.append(h("div", "why", why.map((line) => line.slice(0, 300)).join("\n")));
  }

  private drawRow(): void {
    const { summary, arguments: given } = this.call;
    const [kind, verb] = [ICONS[this.call.kind], this.call.verb.replace("__", " · ")];
    const { state } = this;
    const symbol = {
      stopped: "debug-stop",
      denied: "circle-slash",
      failed: "error",
      done: kind,
      waiting: "question",
      running: "loading",
    }[state];
    const isPath = typeof given.path === "string" && given.path === summary;
    const subject = h("span", { className: "subject", title: summary }, isPath ? pathLink(summary, summary) : summary);
    const diff = this.result?.display?.diff;
    const stat = diff ? diffStat(diff.match(/^\+/gm)?.length ?? 0, diff.match(/^-/gm)?.length ?? 0) : undefined;
    this.element.dataset.state = state;
    this.onState();
    const stop = (): void => post({ type: "stopSubagent", callId: this.call.callId });
    const how = state === "denied" ? "denied" : (this.result?.display?.accessLabel ?? this.call.accessLabel);
    const access = how ? h("span", "access", how) : undefined;
    this.fold.label(
      symbol,
      verb,
      [...new Set([`${verb} ${summary}`, how, state])].filter(Boolean).join(", "),
      subject,
      stat,
      access,
      this.time,
      this.call.name === "subagent" && !this.result && iconButton("debug-stop", `Stop ${summary}`, stop),
    );
  }

  private drawBody(): void {
    const { result, live, details } = this;
    if (result?.display?.diff) {
      fill(details, diffBlock(result.display.diff));
      return;
    }
    const isFollowing = !result && live.scrollHeight - live.scrollTop - live.clientHeight < 20;
    const output = result?.display?.kind === "answer" ? "" : (result?.denial ?? result?.output ?? this.output);
    live.textContent = plain(output).trimEnd();
    if (!details.firstChild) details.append(...this.input(), live);
    if (isFollowing) live.scrollTop = live.scrollHeight;
  }

  /** Returns the element that shows the call's input, or none if the row already shows all of it. */
  private input(): HTMLElement[] {
    const { summary, inputText } = this.call;
    const fitsInRow = inputText === summary && summary.length < SHORT_SUMMARY_CHARS;
    return inputText && !fitsInRow ? [h("pre", "input", inputText)] : [];
  }
}
