// Builds the parts that the panel and the commands share.
import * as vscode from "vscode";
import { Buffers } from "./buffers";
import { Chat } from "./chat";
import { CommentThreads } from "./comment_threads";
import { Commenting } from "./commenting";
import { Comments } from "./comments";
import { CommitMessages } from "./commit_message";
import { Comparisons } from "./comparisons";
import { CopyWork } from "./copy_work";
import { OtherChats } from "./other_chats";
import { Daemon } from "./daemon";
import { Diagnostics } from "./diagnostics";
import { Drafts } from "./drafts";
import { relayLanguage } from "./language";
import { History } from "./history";
import { InPlace } from "./in_place";
import { SavedKeys } from "./keys";
import { PendingChanges } from "./pending_changes";
import { ProcessOutputs } from "./process_output";
import { Processes } from "./processes";
import { Questions } from "./questions";
import { Review } from "./review";
import { Setup } from "./setup";
import { Undoing } from "./undoing";
import { WorkViews } from "./work_views";

export interface Parts {
  log: vscode.LogOutputChannel;
  daemon: Daemon;
  chat: Chat;
  questions: Questions;
  comparisons: Comparisons;
  pending: PendingChanges;
  review: Review;
  undoing: Undoing;
  comments: Comments;
  commenting: Commenting;
  commitMessages: CommitMessages;
  inPlace: InPlace;
  drafts: Drafts;
  processes: Processes;
  history: History;
  copyWork: CopyWork;
  otherChats: OtherChats;
  setup: Setup;
}

export function makeParts(context: vscode.ExtensionContext): Parts {
  const { subscriptions } = context;
  const log = vscode.window.createOutputChannel("Orca", { log: true });
  const daemon = new Daemon(context, log);
  const outputs = new ProcessOutputs(daemon);
  subscriptions.push(log, outputs);
  const chat = new Chat(daemon, context.workspaceState);
  const comparisons = new Comparisons(subscriptions);
  const pending = new PendingChanges(daemon, chat, context);
  const undoing = new Undoing(daemon, chat, pending);
  const comments = new Comments(daemon, chat, context.workspaceState);
  const views = new WorkViews(chat, subscriptions);
  const questions = new Questions(daemon);
  questions.onChange(() => {
    if (!questions.all.length) void comparisons.closeProposals();
  });
  relayLanguage(daemon);
  const diagnostics = new Diagnostics(daemon, subscriptions);
  const otherChats = new OtherChats(daemon, chat);
  new Buffers(daemon, () => otherChats.isAnyAtWork, subscriptions);
  chat.onEvent((event) => {
    if (event.type === "file_changed" && event.by === "agent" && !event.path.startsWith("untitled:")) {
      diagnostics.edited(vscode.Uri.file(event.path));
    }
  });
  return {
    log,
    daemon,
    chat,
    comparisons,
    questions,
    pending,
    review: new Review(daemon, chat, pending, comparisons, undoing),
    undoing,
    comments,
    commenting: new Commenting(comments, new CommentThreads(comments, views, subscriptions), views),
    commitMessages: new CommitMessages(daemon, chat),
    inPlace: new InPlace(chat, pending, questions),
    processes: new Processes(daemon, chat, outputs),
    drafts: new Drafts(daemon, chat, context.workspaceState),
    history: new History(daemon, chat, undoing),
    copyWork: new CopyWork(daemon, chat, comparisons),
    otherChats,
    setup: new Setup(daemon, chat, new SavedKeys(daemon, context.secrets)),
  };
}
