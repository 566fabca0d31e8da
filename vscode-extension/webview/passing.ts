// The line above the input for a notice that is true only for the moment, such as a wait for a slow model.
import type { Event } from "../src/protocol";
import { h } from "./dom";

export class PassingNotice {
  readonly element = h("div", { className: "fine passing", role: "status" });
  private callId: string | null | undefined;
  private questionId: number | undefined;
  private waitingCount = 0;

  /** Shows a passing notice, or removes it when the agent that it is about goes on. One about a question stays with it. */
  take(event: Event): void {
    if (event.type === "notice" && event.code === "passing") {
      [this.element.textContent, this.callId] = [event.message, event.parentCallId];
    } else if (event.parentCallId === this.callId && event.type !== "file_changed" && this.questionId === undefined) {
      this.clear();
    }
  }

  /** Removes the notice when its run or question is over, or the words that waited for that question are taken back. */
  show(questionId: number | undefined, isRunning: boolean, waitingCount: number): void {
    const isWithdrawn = questionId !== undefined && waitingCount < this.waitingCount;
    if (questionId !== this.questionId || !isRunning || isWithdrawn) this.clear();
    [this.questionId, this.waitingCount] = [questionId, waitingCount];
  }

  clear(): void {
    this.element.textContent = "";
  }
}
