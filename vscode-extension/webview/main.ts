// The chat panel. It keeps nothing: all that it shows comes from the extension, again after each reload.
import "@vscode/codicons/dist/codicon.css";
import "./styles/base.css";
import "./styles/transcript.css";
import "./styles/code.css";
import "./styles/dock.css";
import type { ToPanel, ViewState } from "../src/messages";
import type { Event } from "../src/protocol";
import { Approval } from "./approval";
import { showImages } from "./attached";
import { actOnCode } from "./code";
import { Composer } from "./composer";
import { fill, h, isCharacter, onChange } from "./dom";
import { post, takeFocusFromFrame } from "./host";
import { Meter } from "./meter";
import { PassingNotice } from "./passing";
import { screen } from "./screens";
import type { Situation } from "./screens";
import { Scroller } from "./scroller";
import { Shelf } from "./shelf";
import { Transcript } from "./transcript";
import { brokenSettings, newSettings, planApproval, waitingPrompts } from "./trays";
import { Wait } from "./wait";

const MAX_SPOKEN_CHARS = 2000;

let transcript = new Transcript();
let state: ViewState | undefined;

const speaker = h("div", { className: "unseen", ariaLive: "polite" });
const front = h("div", "screen");
const [wait, readyPlan] = [new Wait(), planApproval()];
const [scroller, meter, waiting] = [new Scroller(), new Meter(), waitingPrompts()];
const [shelf, passing] = [new Shelf(), new PassingNotice()];
const [settings, broken] = [newSettings(), brokenSettings()];
const composer = new Composer(() => transcript.lastPrompt);
const approval = new Approval(announce, composer);
const dock = h("section", { className: "dock", hidden: true, ariaLabel: "Input" });
const showScreen = onChange((situation: Situation) => fill(front, ...screen(situation)));

dock.append(
  shelf.element,
  readyPlan.element,
  waiting.element,
  approval.element, // so that Shift+Tab leads from the input to its field
  passing.element,
  composer.element,
  meter.element,
);
scroller.content.append(transcript.element, wait.element, front);
document.body.append(settings.element, broken.element, scroller.element, dock, speaker);
window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => take(data));
window.addEventListener("focus", () => {
  post({ type: "focused", hasFocus: true });
  const isAtWork = document.activeElement instanceof HTMLInputElement || getSelection()?.isCollapsed === false;
  if (!isAtWork) composer.focus();
});
window.addEventListener("blur", () => post({ type: "focused", hasFocus: false }));
takeFocusFromFrame((character) => composer.type(character));
document.addEventListener("click", ({ target }) => activate(target));
document.addEventListener("click", ({ target }) => returnToInput(target), { capture: true });
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && target instanceof HTMLAnchorElement) activate(target);
  // Words that are typed at a button would be lost, and the first space would press it.
  const isInField = target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement;
  if (!isInField && key !== " " && isCharacter(event)) composer.focus();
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
      // The daemon's own clock would count the link's delay as time in which the question could be seen.
      if (message.state.question?.id !== state?.question?.id) composer.markAsOld();
      state = message.state;
      break;
    case "reset": {
      const fresh = new Transcript();
      fresh.take(message.events, false);
      transcript.element.replaceWith(fresh.element);
      transcript = fresh;
      passing.clear();
      composer.markAsOld();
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
    case "images":
      showImages(message.promptId, message.attachments);
      break;
    case "answerKey":
      approval.press(message.position);
      break;
    case "focus":
      if (document.hasFocus()) composer.focus(); // otherwise a picker has it, and the input gets it afterwards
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
    hasBrokenFile: Boolean(status?.brokenFile),
    hasFolder: now.hasFolder,
    warnings: status?.warnings ?? [],
  });
  transcript.element.hidden = isEmpty && !transcript.hasAnswer;
  dock.hidden = isEmpty && phase.kind !== "starting" && (phase.kind !== "ready" || problems.length > 0);
  transcript.hideMootAdvice(status);
  wait.show(now.isRunning && !question && !transcript.isBusy);
  dock.classList.toggle("asking", Boolean(question));
  transcript.setWaiting(now.waitingCallIds);
  approval.show(question);
  passing.show(question?.id, now.isRunning, now.waiting.length);
  readyPlan.show(status?.modes.find(({ id }) => id === now.planMode)?.name ?? null);
  waiting.show(now.waiting);
  shelf.show(now);
  settings.show(status?.ignoredSettings ?? []);
  broken.show(Boolean(status?.brokenFile) && !isEmpty);
  composer.show(now);
  meter.showServers(status?.mcpServers ?? []);
}

function notice(event: Event): void {
  passing.take(event);
  if (event.parentCallId) return;
  if (event.type === "user") scroller.follow();
  else if (event.type === "error") announce(event.message);
  else if (event.type === "result") announce(event.status === "completed" ? event.text || "Done." : "Stopped.");
}

/** Has a screen reader read `text` out. Answers are announced whole, since a stream of words would be noise. */
function announce(text: string): void {
  fill(speaker, h("p", "", text.slice(0, MAX_SPOKEN_CHARS)));
}

/** Gives the input the focus when a button acts, so that the next keys are a prompt and press no button again. */
function returnToInput(target: EventTarget | null): void {
  if (!document.hasFocus()) return; // an answer's key was pressed elsewhere in the window
  if (target instanceof Element && target.closest("button:not(.toggle, .more)")) composer.focus();
}

function activate(target: EventTarget | null): void {
  if (!(target instanceof Element)) return;
  const path = target.closest<HTMLElement>("[data-path]")?.dataset.path;
  const pressed = target.closest<HTMLElement>("[data-code]");
  if (path) post({ type: "open", path });
  if (pressed) actOnCode(pressed);
}
