// What the panel says when there is no chat to show, or no daemon or model to chat with.
import type { Phase } from "../src/messages";
import { button, h, icon } from "./dom";
import type { Child } from "./dom";
import { command } from "./host";

export interface Situation {
  phase: Phase;
  isEmpty: boolean;
  /** These problems stand in the way of a first prompt. */
  problems: string[];
  hasModel: boolean;
  hasBrokenFile: boolean;
  hasFolder: boolean;
  warnings: string[];
}

export function screen({ phase, isEmpty, problems, hasModel, hasBrokenFile, hasFolder, warnings }: Situation): Child[] {
  const log = button("link", command("daemon.log"), "Show the log");
  const settings = button("link", command("daemon.settings"), "Use a daemon that I have");
  switch (phase.kind) {
    case "starting":
      return [icon("loading"), h("p", "", "Starting…")];
    case "installing":
      return [icon("loading"), h("h1", "", "Installing Orca"), h("p", "", phase.message), log];
    case "missing":
    case "outdated": {
      const verb = phase.kind === "missing" ? "Install" : "Update";
      const fine = "It comes with this extension and goes into a private environment, with its dependencies from PyPI.";
      const install = button("primary", command("daemon.install"), verb);
      return [
        ...titled("package", `${verb} Orca`, phase.message),
        install,
        h("p", "fine", fine),
        settings,
        detail(phase.detail),
      ];
    }
    case "stopped": {
      const restart = button("primary", command("daemon.restart"), "Start it again");
      const open = button("link", command("daemon.settings"), "Open the settings");
      return [
        ...titled("debug-disconnect", "Orca is not running", phase.message),
        restart,
        log,
        open,
        detail(phase.detail),
      ];
    }
    case "ready":
      if (!isEmpty) return [];
      if (hasBrokenFile) return brokenFile(problems);
      if (problems.length) return setup(problems, hasModel);
      return hasFolder ? welcome(warnings) : noFolder();
  }
}

function brokenFile(problems: string[]): Child[] {
  return [
    ...titled("warning", "A settings file has a mistake", problems.join(" ")),
    button("primary", command("setup.mend"), "Open the file"),
  ];
}

function noFolder(): Child[] {
  return [
    ...titled(
      "folder",
      "No folder is open",
      "You can ask questions. Files that Orca makes now go to a scratch folder.",
    ),
    button("primary", command("setup.folder"), "Open a folder"),
  ];
}

function setup(problems: string[], hasModel: boolean): Child[] {
  return [
    ...titled(
      "plug",
      "Choose a model",
      hasModel ? problems.join(" ") : "Use a hosted provider, or a server of your own.",
    ),
    button("primary", command("setup.provider"), "Set up a provider"),
    button("secondary", command("setup.local"), "Run a model on this machine"),
    h("p", "fine", "That needs no account. Orca offers the open models that fit in this machine's memory."),
    !hasModel && detail(problems.join("\n")),
  ];
}

function welcome(warnings: string[]): Child[] {
  const tips = [
    ["@", "attach a file or a symbol"],
    ["/", "commands and skills"],
    [navigator.userAgent.includes("Mac") ? "⇧⌘'" : "Ctrl+Shift+'", "edit in place"],
  ];
  return [
    ...titled(
      "comment-discussion",
      "What should we work on?",
      "Orca reads, edits and runs your code. You can go on typing meanwhile, and undo whatever it changes.",
    ),
    h("dl", "", ...tips.flatMap(([key, what]) => [h("dt", "", h("kbd", "", key)), h("dd", "", what)])),
    button("link", command("setup.walkthrough"), "Take the tour"),
    ...warnings.map((warning) => h("div", "note warning", icon("warning"), h("div", "", warning))),
  ];
}

function titled(symbol: string, title: string, text: string): Child[] {
  return [icon(symbol), h("h1", "", title), h("p", "", text)];
}

function detail(text: string | undefined): Child {
  return text && h("details", "", h("summary", "", "Details"), h("pre", "", text));
}
