// The approvals that the daemon is waiting for.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import type { Question } from "./messages";
import type { ApprovalParams, ApprovalResult } from "./protocol";

const WITHDRAWN: ApprovalResult = { decision: "deny" };

export class Questions {
  private readonly open = new Map<number, { question: Question; resolve: (answer: ApprovalResult) => void }>();
  private count = 0;
  private readonly changed = new vscode.EventEmitter<Question | undefined>();
  /** This fires when a question opens or closes. Listeners get the question if it is a new one. */
  readonly onChange = this.changed.event;

  constructor(daemon: Daemon) {
    daemon.answer("orca/approval", (params, token) => this.ask(params, token));
    daemon.onPhase(() => {
      this.open.clear(); // they stay open in the daemon, which asks again when we are back
      this.changed.fire(undefined);
    });
  }

  get all(): Question[] {
    return [...this.open.values()].map((each) => each.question);
  }

  answer(id: number, answer: ApprovalResult): void {
    this.open.get(id)?.resolve(answer);
    if (this.open.delete(id)) this.changed.fire(undefined);
  }

  private ask(params: ApprovalParams, token: vscode.CancellationToken): Promise<ApprovalResult> {
    return new Promise((resolve) => {
      const question = { ...params, id: ++this.count };
      this.open.set(question.id, { question, resolve });
      token.onCancellationRequested(() => this.answer(question.id, WITHDRAWN));
      this.changed.fire(question);
    });
  }
}
