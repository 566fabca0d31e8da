// The built-in slash commands that the extension carries out, each with the command that does it.
export const SLASH_COMMANDS = new Map([
  ["new", "orca.chat.new"],
  ["isolated", "orca.chat.isolated"],
  ["diff", "orca.copy.diff"],
  ["discard", "orca.copy.discard"],
  ["sessions", "orca.chat.history"],
  ["rewind", "orca.chat.rewind"],
  ["fork", "orca.chat.fork"],
  ["export", "orca.chat.export"],
  ["mode", "orca.chat.mode"],
  ["model", "orca.setup.model"],
  ["effort", "orca.chat.effort"],
  ["provider", "orca.setup.provider"],
  ["mcp", "orca.setup.mcp"],
  ["trust", "orca.setup.trust"],
  ["review", "orca.review.diffAll"],
  ["commit-message", "orca.git.message"],
  ["keep", "orca.review.keepAll"],
  ["undo", "orca.review.undoAll"],
  ["redo", "orca.review.redo"],
  ["undone", "orca.review.undone"],
  ["processes", "orca.process.output"],
  ["open", "orca.process.open"],
  ["stop", "orca.process.stop"],
]);

/** The text after one of these commands is the first prompt of the chat that it starts. The others take no text. */
export const TAKING_PROMPT = ["new", "isolated"];
