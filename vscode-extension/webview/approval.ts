// The open question. It never takes the focus: its keys work from anywhere in the window.
import type { Question } from "../src/messages";
import type { ApprovalResult } from "../src/protocol";
import { diffBlock } from "./code";
import type { Composer } from "./composer";
import { button, fill, h, icon, iconButton } from "./dom";
import { post } from "./host";
import { plural } from "./words";

type Decision = ApprovalResult["decision"];

const ANSWERS: [Decision, string][] = [
  ["once", "Allow"],
  ["session", "In this chat"],
  ["workspace", "In this workspace"],
  ["deny", "Deny"],
  ["sandbox", "Use the sandbox"],
];
/**
 * A question takes no answer for this long, so that a double click or a key that repeats cannot answer the next
 * question unseen.
 */
const UNSEEN_MS = 350;
const ROW_PIXELS = 18;
/** This many rows of what is asked stay in sight, however little room there is. */
const LEAST_ROWS = 6;
const isMac = navigator.userAgent.includes("Mac"); // where Option and a digit type a character
const MODIFIER = isMac ? "Ctrl" : "Alt";

export class Approval {
  readonly element = h("section", { className: "approval", role: "group", ariaLabel: "Question", hidden: true });
  private id: number | undefined;
  /** These are the user's own words that went with the answer. Any others in the card go back into the input. */
  private said: string | null | undefined;
  private buttons: (HTMLButtonElement | undefined)[] = [];

  constructor(
    private readonly announce: (text: string) => void,
    private readonly composer: Composer,
  ) {
    this.element.addEventListener("input", ({ target }) => composer.keepAside((target as HTMLInputElement).value));
    document.addEventListener("keydown", (event) => {
      const digit = /^Digit([1-9])$/.exec(event.code)?.[1];
      const isOurs = isMac ? event.ctrlKey && !event.altKey : event.altKey && !event.ctrlKey;
      if (!digit || !isOurs || event.shiftKey || this.element.hidden) return;
      event.preventDefault();
      event.stopPropagation(); // or VS Code would switch tabs too
      if (!event.repeat) this.press(Number(digit));
    });
  }

  /** Presses the answer at `position`, counted from 1, if the question has one there. */
  press(position: number): void {
    if (!this.element.hidden) this.buttons[position - 1]?.click();
  }

  show(question: Question | null): void {
    if (question?.id === this.id) return;
    const unsent = this.element.querySelector("input")?.value.trim();
    if (unsent) this.composer.keepAside("");
    if (unsent && unsent !== this.said) this.composer.add({ text: unsent, chips: [] });
    if (document.hasFocus() && this.element.contains(document.activeElement)) this.composer.focus();
    [this.id, this.said] = [question?.id, undefined];
    this.element.hidden = !question;
    const choices = question?.preview.choices;
    fill(this.element, ...(question ? (choices ? this.choiceCard(question, choices) : this.card(question)) : []));
    const keys = choices ? choices.join(", or ") : `${MODIFIER}+1 allows, ${MODIFIER}+4 denies.`;
    if (question) this.announce(`Orca asks: ${question.preview.title}. ${keys}`);
  }

  private answer(id: number, answer: ApprovalResult): void {
    this.said = answer.message;
    post({ type: "answer", id, answer });
  }

  /** Builds the card for a question that the model itself asks. */
  private choiceCard({ id, preview }: Question, choices: string[]): HTMLElement[] {
    const answer = (message: string): void => {
      this.answer(id, { decision: message ? "once" : "deny", message });
    };
    const own = h("input", {
      placeholder: choices.length ? "Or your own answer" : "Your answer",
      ariaLabel: "Your answer",
    });
    own.onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing && own.value.trim()) answer(own.value.trim());
    };
    this.buttons = choices.map((choice, at) => keyed("secondary", choice, at, () => answer(choice)));
    const skip = iconButton("close", "Skip", () => answer(""));
    const heading = h("header", "", icon("question"), h("h2", "", ...withCode(preview.title)), skip);
    const shown = h("div", "shown", heading, h("div", "answers choices", ...this.buttons));
    return [shown, moreBelow(shown), own];
  }

  private card({ id, arguments: given, preview }: Question): HTMLElement[] {
    const { title, changes, command, cwd, grant, accessLabel, offersSandbox } = preview;
    const reason = h("input", { placeholder: "Add a reason", ariaLabel: "Reason" });
    const answer = (decision: Decision): void => {
      this.answer(id, { decision, message: reason.value.trim() || undefined });
    };
    reason.onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing) answer("deny");
    };
    this.buttons = ANSWERS.map(([decision, label], at) => {
      if (!grant && (decision === "session" || decision === "workspace")) return undefined;
      if (!offersSandbox && decision === "sandbox") return undefined;
      const kind = { once: "primary", deny: "secondary" }[decision as string] ?? "link";
      return keyed(kind, label, at, () => answer(decision));
    });
    const [allow, inChat, inWorkspace, deny, sandbox] = this.buttons;
    const whole = command ? title.replace(`\`${command}\``, given.code ? "this code" : "a command") : title;
    const [heading = "", ...details] = whole.split("\n");
    const compare = changes?.length ? iconButton("diff", "Open the diff", () => post({ type: "preview", id })) : null;
    const shown = h(
      "div",
      { className: "shown", tabIndex: 0, role: "region", ariaLabel: "What it asks for" },
      details.length > 0 && h("pre", "command", details.join("\n")),
      command && h("pre", "command", command),
      ...(changes ?? []).filter(({ diff }) => diff).map(({ diff }) => diffBlock(diff)),
    );
    return [
      h("header", "", icon("shield"), h("h2", "", ...withCode(heading)), compare),
      shown,
      moreBelow(shown),
      h("div", "fine", cwd && `In ${cwd}${accessLabel ? ` (${accessLabel})` : ""}`),
      h("div", "answers", allow, deny),
      h(
        "div",
        "fine lasting",
        grant && h("div", "", ...withCode(`Always allow ${grant}:`)),
        inChat,
        inWorkspace,
        sandbox && h("div", "", "To be asked less: ", sandbox),
      ),
      reason,
      h("div", "fine typed-hint", "Enter denies, with this as the reason."),
    ];
  }
}

/** Returns a button that shows while part of `box` is out of sight. It says how much is hidden, and scrolls to it. */
function moreBelow(box: HTMLElement): HTMLElement {
  const more = button("link more", () => box.scrollBy({ top: box.clientHeight - 20 }));
  const update = (): void => {
    box.style.minHeight = `${Math.min(box.scrollHeight, LEAST_ROWS * ROW_PIXELS)}px`;
    const rows = Math.round((box.scrollHeight - box.scrollTop - box.clientHeight) / ROW_PIXELS);
    fill(more, icon("chevron-down"), `${plural(rows, "more line")} below`).hidden = rows < 1;
  };
  box.onscroll = update;
  new ResizeObserver(update).observe(box);
  more.hidden = true;
  return more;
}

/**
 * Returns an answer button whose shortcut is the digit for position `at`. The button is disabled for a moment at first.
 */
function keyed(kind: string, label: string, at: number, action: () => void): HTMLButtonElement {
  const keys = `${MODIFIER}+${at + 1}`;
  const made = button(kind, action, label, h("kbd", { ariaHidden: "true" }, keys));
  setTimeout(() => (made.disabled = false), UNSEEN_MS);
  return Object.assign(made, {
    disabled: true,
    title: `${label} (${keys})`,
    ariaKeyShortcuts: keys.replace("Ctrl", "Control"),
  });
}

function withCode(text: string): (HTMLElement | string)[] {
  return text.split(/(?<!`)`([^`\n]+)`(?!`)/).map((part, at) => (at % 2 ? h("code", "", part) : part));
}
