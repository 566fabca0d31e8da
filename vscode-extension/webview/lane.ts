// What one agent says and does, in order. A subagent has a lane of its own.
import type { Event } from "../src/protocol";
import { button, h, icon } from "./dom";
import { Fold } from "./fold";
import { command } from "./host";
import { Markdown } from "./markdown";

const ENDINGS = { cancelled: "Stopped.", max_turns: "It has used all its turns. Say “go on” to continue." };

export class Lane {
  private answer: Markdown | undefined;
  private thought: Thought | undefined;

  constructor(readonly add: (node: HTMLElement) => void) {}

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
        if (event.text.trim()) (this.answer ?? this.added(new Markdown())).finish(event.text);
        else this.answer?.element.remove();
        this.endTurn();
        break;
      case "retry":
        this.answer?.element.remove();
        this.thought?.element.remove();
        this.endTurn();
        this.add(note("sync", `${event.message} Trying again in ${Math.ceil(event.delaySeconds)} s.`));
        break;
      case "notice":
        this.add(note(event.level, event.message));
        break;
      case "result":
        this.endTurn();
        if (event.status !== "completed") this.add(note("debug-stop", ENDINGS[event.status]));
        break;
      case "error": {
        this.endTurn();
        const isSetup = ["config", "auth", "unreachable"].includes(event.code);
        this.add(note("error", event.message, isSetup && button("link", command("setup.provider"), "Set up a model")));
        break;
      }
      default:
    }
  }

  /** Also for a subagent, whose end is the result of its call. */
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

function note(kind: string, message: string, action?: HTMLElement | false): HTMLElement {
  return h("div", `note ${kind}`, icon(kind), h("div", "", message, action && " ", action));
}
