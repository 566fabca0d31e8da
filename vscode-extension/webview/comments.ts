// The row that counts the chat's comments on lines, leads to them, and sends those that wait.
import type { CommentCounts } from "../src/messages";
import { button, fill, h, icon, iconButton, onChange } from "./dom";
import { command } from "./host";
import { plural } from "./words";

export function commentCounts(): { element: HTMLElement; show: (counts: CommentCounts) => void } {
  const element = h("div", { className: "tray comments", role: "group", ariaLabel: "Comments" });
  const show = ({ unsent, findings, answered }: CommentCounts): void => {
    const parts = [
      unsent > 0 && `${plural(unsent, "comment")} to send`,
      findings > 0 && plural(findings, "finding").replace(" ", "\u00a0"),
      answered > 0 && `${answered}\u00a0answered`,
    ];
    const text = parts.filter(Boolean).join(" · ");
    const open = button("name", command("comment.show"), h("span", "", text));
    open.title = `Go to a comment: ${text}`;
    const send = Object.assign(button("primary", command("comment.send"), "Send"), { ariaLabel: "Send your comments" });
    const close = iconButton("clear-all", "Close the answered comments", command("comment.closeAnswered"));
    fill(element, h("div", "item", icon("comment-discussion"), open, answered > 0 && close, unsent > 0 && send));
    element.hidden = !text;
  };
  return { element, show: onChange(show) };
}
