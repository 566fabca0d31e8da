// The chat panel. It keeps nothing: all that it shows comes from the extension, again after each reload.
import "@vscode/codicons/dist/codicon.css";
import "./styles/base.css";
import "./styles/transcript.css";
import "./styles/code.css";
import "./styles/dock.css";
import type { ToPanel, ViewState } from "../src/messages";
import type { Event } from "../src/protocol";
import { Approval } from "./approval";
import { certainChanges, missingText, uncertainChanges } from "./changes";
import { otherChats, ownCopy } from "./chats";
import { actOnCode } from "./code";
import { commentCounts } from "./comments";
import { Composer } from "./composer";
import { fill, h, onChange } from "./dom";
import { post } from "./host";
import { Meter } from "./meter";
import { screen } from "./screens";
import type { Situation } from "./screens";
import { Scroller } from "./scroller";
import { Transcript } from "./transcript";
import { checklist, planApproval, runningProcesses, waitingPrompts } from "./trays";
import { Wait } from "./wait";

const MAX_SPOKEN_CHARS = 2000;

let transcript = new Transcript();
let state: ViewState | undefined;

const speaker = h("div", { className: "unseen", ariaLive: "polite" });
const front = h("div", "screen");
const [wait, readyPlan] = [new Wait(), planApproval()];
const [scroller, meter, waiting] = [new Scroller(), new Meter(), waitingPrompts()];
const [missing, files, uncertain] = [missingText(), certainChanges(), uncertainChanges()];
const [processes, plan, others, copy] = [runningProcesses(), checklist(), otherChats(), ownCopy()];
const comments = commentCounts();
const composer = new Composer(() => transcript.lastPrompt);
const approval = new Approval(
  announce,
  () => composer.focus(),
  (text) => composer.add({ text, chips: [] }),
);
const dock = h("section", { className: "dock", hidden: true, ariaLabel: "Input" });
const showScreen = onChange((situation: Situation) => fill(front, ...screen(situation)));

dock.append(
  plan.element,
  waiting.element,
  processes.element,
  comments.element,
  missing.element,
  files.element,
  uncertain.element,
  copy.element,
  readyPlan.element,
  approval.element,
  composer.element,
  meter.element,
);
scroller.content.append(transcript.element, wait.element, front);
others.element.hidden = true;
document.body.append(others.element, scroller.element, dock, speaker);
window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => take(data));
document.addEventListener("click", ({ target }) => activate(target));
document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target instanceof HTMLAnchorElement) activate(target);
});
setInterval(() => {
  transcript.tick();
  wait.tick();
}, 500);
post({ type: "ready" });

/** Applies a message from the extension. If that removes the button that has the focus, the input gets the focus. */
function take(message: ToPanel): void {
  const focused = document.hasFocus() ? document.activeElement : null;
  apply(message);
  if (focused && !focused.isConnected) composer.focus();
}

function apply(message: ToPanel): void {
  switch (message.type) {
    case "state":
      state = message.state;
      break;
    case "reset": {
      const fresh = new Transcript();
      fresh.take(message.events, false);
      transcript.element.replaceWith(fresh.element);
      transcript = fresh;
      meter.reset(message.events, message.usage);
      scroller.follow();
      break;
    }
    case "events":
      transcript.take(message.events, true);
      meter.take(message.events);
      message.events.forEach(notice);
      if (transcript.isBusy && message.events.every(({ type }) => type.endsWith("_delta"))) {
        wait.show(false); // all that a delta can change beside the transcript
        return;
      }
      break;
    case "draft":
      composer.add(message.draft);
      break;
    case "completions":
      composer.suggestions.show(message.word, message.items);
      break;
    case "focus":
      composer.focus();
  }
  if (state) draw(state);
}

function draw(now: ViewState): void {
  const { phase, status, question } = now;
  const { isEmpty } = transcript;
  const problems = status?.problems ?? [];
  const isUnsure = phase.kind === "ready" && !status;
  showScreen({
    phase: isUnsure ? { kind: "starting" } : phase,
    isEmpty,
    problems,
    hasModel: Boolean(status?.model),
    warnings: status?.warnings ?? [],
  });
  transcript.element.hidden = isEmpty && !transcript.hasAnswer;
  dock.hidden = isEmpty && phase.kind !== "starting" && (phase.kind !== "ready" || problems.length > 0);
  wait.show(now.isRunning && !question && !transcript.isBusy);
  dock.classList.toggle("asking", Boolean(question));
  transcript.setAsking(question?.callId);
  approval.show(question);
  readyPlan.show(status?.modes.find(({ id }) => id === now.planMode)?.name ?? null);
  plan.show(now.todo);
  waiting.show(now.waiting);
  processes.show(now.processes);
  comments.show(now.comments);
  missing.show(now.changes.missing);
  files.show([now.changes, now.canRedo]);
  uncertain.show(now.changes.uncertain);
  others.show(now.otherChats);
  copy.show([now.unapplied, now.isRunning]);
  composer.show(now);
  meter.showServers(status?.mcpServers ?? []);
}

function notice(event: Event): void {
  if (event.parentCallId) return;
  if (event.type === "user") scroller.follow();
  else if (event.type === "error") announce(event.message);
  else if (event.type === "result") announce(event.status === "completed" ? event.text || "Done." : "Stopped.");
}

/** Has a screen reader read `text` out. Answers are announced whole, since a stream of words would be noise. */
function announce(text: string): void {
  fill(speaker, h("p", "", text.slice(0, MAX_SPOKEN_CHARS)));
}

function activate(target: EventTarget | null): void {
  if (!(target instanceof Element)) return;
  const path = target.closest<HTMLElement>("[data-path]")?.dataset.path;
  const pressed = target.closest<HTMLElement>("[data-code]");
  if (path) post({ type: "open", path });
  if (pressed) actOnCode(pressed);
}
