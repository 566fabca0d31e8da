// The conversation. A new event touches only its own part, so its cost does not grow with the chat.
import type { Event, NoticeEvent, StatusResult, UserEvent } from "../src/protocol";
import { attachedChips } from "./attached";
import { Call } from "./call";
import { h, iconButton } from "./dom";
import { post } from "./host";
import { Lane } from "./lane";

/** A page holds this many items. The browser skips the layout of whole pages that are out of sight. */
const PAGE_ITEMS = 50;

export class Transcript {
  readonly element = h("div", "transcript");
  lastPrompt = "";
  /** This is true until the conversation has begun. Notices alone do not count. */
  isEmpty = true;
  /** This is true if the transcript holds a notice that informs, such as the answer to a slash command. */
  hasAnswer = false;
  private page = this.element.appendChild(h("div", "page"));
  private readonly main = new Lane((node) => this.add(node));
  private readonly running = new Map<string, Call>();
  private readonly lanes = new Map<string, Lane>();
  private prompts = 0;
  private isInRun = false;

  /** Returns whether something on the page already shows that the agent is at work. */
  get isBusy(): boolean {
    return this.running.size > 0 || this.main.isStreaming;
  }

  take(events: Event[], isLive: boolean): void {
    for (const event of joined(events)) this.takeOne(event, isLive);
  }

  setWaiting(callIds: string[]): void {
    for (const [id, call] of this.running) call.setAsking(callIds.includes(id));
  }

  /** Hides the warnings about MCP servers once none fails, and the way to a model while a settings file is at fault. */
  hideMootAdvice(status: StatusResult | null): void {
    const { classList } = this.element;
    classList.toggle("no-server-fails", status?.mcpServers.every(({ state }) => state === "ready") ?? false);
    classList.toggle("has-broken-file", Boolean(status?.brokenFile));
  }

  tick(): void {
    for (const call of this.running.values()) call.tick();
  }

  private takeOne(event: Event, isLive: boolean): void {
    if (event.type === "notice" && isShownElsewhere(event)) return;
    const lane = this.laneOf(event.parentCallId);
    this.hasAnswer ||= event.type === "notice" && event.level === "info";
    this.isEmpty &&= event.type === "notice" || event.type === "context";
    if (event.type === "user") {
      if (!event.parentCallId) lane.add(this.prompt(event));
    } else if (event.type === "tool_call") {
      const call = new Call(event, isLive);
      this.running.set(event.callId, call);
      lane.addCall(call);
    } else if (event.type === "tool_progress") {
      this.running.get(event.callId)?.progress(event.text);
    } else if (event.type === "tool_result") {
      this.running.get(event.callId)?.finish(event, isLive);
      this.running.delete(event.callId);
      this.lanes.get(event.callId)?.endTurn();
      this.lanes.delete(event.callId);
    } else if (event.type === "result" && !event.parentCallId) {
      if (this.isInRun) lane.take(event); // a queued prompt that was withdrawn has a result too
      this.isInRun = false;
    } else {
      lane.take(event);
    }
  }

  private laneOf(callId: string | null | undefined): Lane {
    const call = callId ? this.running.get(callId) : undefined;
    if (!callId || !call) return this.main;
    const lane = this.lanes.get(callId) ?? new Lane((node) => call.nest(node));
    this.lanes.set(callId, lane);
    return lane;
  }

  private add(node: HTMLElement): void {
    if (this.page.childElementCount >= PAGE_ITEMS) this.page = this.element.appendChild(h("div", "page"));
    this.page.append(node);
  }

  private prompt({ promptId, text, attachments, steered, isStock }: UserEvent): HTMLElement {
    const keepPrompts = steered ? this.prompts : this.prompts++;
    this.isInRun ||= !steered;
    if (!isStock) this.lastPrompt = text;
    const actions = h(
      "div",
      "actions",
      iconButton("discard", "Rewind to before this prompt", () => post({ type: "rewind", keepPrompts })),
      iconButton("repo-forked", "Fork before this prompt", () => post({ type: "fork", keepPrompts })),
    );
    return h(
      "div",
      { className: steered ? "prompt steered" : "prompt", role: "article", ariaLabel: "You" },
      h("div", "text", text),
      attachments.length > 0 && attachedChips(promptId, attachments),
      !steered && actions,
    );
  }
}

/** Returns whether a notice has a place of its own in the panel, from which it goes when its cause does. */
function isShownElsewhere({ code, remedy }: NoticeEvent): boolean {
  return code === "passing" || remedy?.command === "/trust";
}

/** Returns the events with each run of consecutive deltas joined into one. */
function joined(events: Event[]): Event[] {
  const result: Event[] = [];
  for (const event of events) {
    const last = result.at(-1);
    const isDelta = event.type === "assistant_delta" || event.type === "reasoning_delta";
    if (isDelta && last?.type === event.type && last.parentCallId === event.parentCallId) {
      result[result.length - 1] = { ...event, text: last.text + event.text };
    } else {
      result.push(event);
    }
  }
  return result;
}
