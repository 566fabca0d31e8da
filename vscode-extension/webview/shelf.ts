// The one box above the input that holds all the lists. While a question is open, it folds into a single line.
import type { ViewState } from "../src/messages";
import { certainChanges, changesTitle, missingText, uncertainChanges } from "./changes";
import { otherChats, ownCopy } from "./chats";
import { commentCounts } from "./comments";
import { button, fill, h, icon, onChange } from "./dom";
import { checklist, runningProcesses } from "./trays";
import { plural } from "./words";

export class Shelf {
  private readonly chats = otherChats();
  private readonly plan = checklist();
  private readonly processes = runningProcesses();
  private readonly comments = commentCounts();
  private readonly missing = missingText();
  private readonly files = certainChanges();
  private readonly uncertain = uncertainChanges();
  private readonly copy = ownCopy();
  private readonly parts = [
    ...[this.missing, this.files, this.uncertain, this.copy],
    ...[this.comments, this.plan, this.processes, this.chats],
  ].map(({ element }) => element);
  private readonly trays = h("div", "trays", ...this.parts);
  private readonly toggle = button("toggle", () => this.setOpen(Boolean(this.trays.hidden)));
  readonly element = h("div", { className: "shelf", hidden: true }, this.toggle, this.trays);
  private readonly foldFor = onChange((isAsking: boolean) => {
    this.toggle.hidden = !isAsking;
    this.setOpen(!isAsking);
  });
  private readonly sumUp = onChange((text: string) => {
    fill(this.toggle, icon("chevron-right"), h("span", "", text)).title = text;
  });

  show(now: ViewState): void {
    this.chats.show(now.otherChats);
    this.plan.show(now.todo);
    this.processes.show(now.processes);
    this.comments.show(now.comments);
    this.missing.show(now.changes.missing);
    this.files.show([now.changes, now.canRedo]);
    this.uncertain.show(now.changes.uncertain);
    this.copy.show([now.unapplied, now.isRunning]);
    this.element.hidden = this.parts.every(({ hidden }) => hidden);
    this.sumUp(summary(now));
    this.foldFor(Boolean(now.question));
  }

  private setOpen(isOpen: boolean): void {
    this.trays.hidden = !isOpen;
    this.toggle.ariaExpanded = String(isOpen);
  }
}

function summary({ changes, canRedo, unapplied, comments, todo, processes, otherChats: chats }: ViewState): string {
  const commentCount = comments.unsent + comments.findings + comments.answered;
  const parts = [
    changes.missing.length > 0 && "Your text",
    (changes.certain.length + changes.uncertain.length > 0 || canRedo) && changesTitle(changes),
    unapplied !== null && "Own copy",
    commentCount > 0 && plural(commentCount, "comment"),
    todo.length > 0 && "Plan",
    processes.length > 0 && `${processes.length} running`,
    chats.length > 0 && plural(chats.length, "other chat"),
  ];
  return parts.filter(Boolean).join(" · ");
}
