// What one agent says and does, in order. A subagent has a lane of its own.
import type { Event } from "../src/protocol";
import type { Call } from "./call";
import { copyFrom } from "./code";
import { button, h, icon, iconButton } from "./dom";
import { Fold } from "./fold";
import { command, post } from "./host";
import { Markdown } from "./markdown";
import { Reads } from "./reads";

const ENDINGS = { cancelled: "Stopped.", max_turns: "It has used all its turns. Say “go on” to continue." };

export class Lane {
  private answer: Markdown | undefined;
  private thought: Thought | undefined;
  private reads: Reads | undefined;
  private lastAnswer = "";
  /**
   * This is the note on a retry that is under way, or the button that goes on after an error. It is removed when the
   * run goes on.
   */
  private passing: HTMLElement | undefined;

  constructor(private readonly place: (node: HTMLElement) => void) {}

  add(node: HTMLElement): void {
    this.passing?.remove();
    this.passing = this.reads = undefined;
    this.place(node);
  }

  addCall(call: Call): void {
    this.passing?.remove();
    if (this.reads && Reads.isFor(call)) {
      this.reads.add(call);
      return;
    }
    this.add(call.element);
    if (Reads.isFor(call)) this.reads = new Reads(call);
  }

  get isStreaming(): boolean {
    return Boolean(this.answer ?? this.thought);
  }

  take(event: Event): void {
    switch (event.type) {
      case "reasoning_delta":
        this.thought ??= this.added(new Thought());
        this.thought.append(event.text);
        break;
      case "assistant_delta":
        this.thought?.finish();
        (this.answer ??= this.added(new Markdown())).append(event.text);
        break;
      case "assistant":
        this.lastAnswer = event.text.trim();
        if (this.lastAnswer) (this.answer ?? this.added(new Markdown())).finish(event.text);
        else this.answer?.element.remove();
        this.endTurn();
        break;
      case "retry": {
        this.answer?.element.remove();
        this.thought?.element.remove();
        this.endTurn();
        const row = note("sync", `${event.message} Retry ${event.attempt} in ${Math.ceil(event.delaySeconds)} s.`);
        this.add(row);
        this.passing = row;
        break;
      }
      case "notice": {
        const { level, message, remedy } = event;
        const act =
          remedy &&
          h(
            "div",
            "actions",
            button("secondary", () => post({ type: "remedy", remedy }), remedy.label),
          );
        this.reads = undefined;
        const row = note(level, remedy?.text ?? message, act ?? undefined);
        row.classList.toggle("about-servers", remedy?.command === "/mcp");
        this.place(row);
        break;
      }
      case "result":
        this.endTurn();
        if (event.status !== "completed") this.add(note("debug-stop", ENDINGS[event.status]));
        else if (this.lastAnswer) this.add(answerActions(this.lastAnswer));
        this.lastAnswer = "";
        break;
      case "error": {
        this.endTurn();
        const retry = button("secondary", command("chat.retry"), "Retry");
        const actions = h(
          "div",
          "actions",
          event.canRetry !== false && retry,
          event.needsSetup === true && button("link about-model", command("setup.provider"), "Set up a model"),
        );
        this.add(note("error", event.message, actions));
        this.passing = actions;
        break;
      }
      default:
    }
  }

  /**
   * Ends the current answer and thought. This is also called for a subagent, which ends with the result of its call.
   */
  endTurn(): void {
    this.thought?.finish();
    [this.answer, this.thought] = [undefined, undefined];
  }

  private added<T extends { element: HTMLElement }>(part: T): T {
    this.add(part.element);
    return part;
  }
}

class Thought {
  private readonly fold = new Fold("thought", () => undefined);
  readonly element = this.fold.element;
  private isOver = false;

  constructor() {
    this.fold.label("loading", "Thinking", "Thinking");
  }

  append(text: string): void {
    this.fold.body.append(text);
  }

  finish(): void {
    if (!this.isOver) this.fold.label("lightbulb", "Thought", "Reasoning");
    this.isOver = true;
  }
}

function note(kind: string, message: string, actions?: HTMLElement): HTMLElement {
  return h("div", `note ${kind}`, icon(kind), h("div", "", message, actions));
}

function answerActions(text: string): HTMLElement {
  const copy = iconButton("copy", "Copy the answer", () => copyFrom(copy, text));
  return h("div", "answer-actions", copy);
}
