// The built-in slash commands that the extension carries out, each with the command that does it.
export const SLASH_COMMANDS = new Map([
  ["new", "orca.chat.new"],
  ["isolated", "orca.chat.isolated"],
  ["diff", "orca.copy.diff"],
  ["discard", "orca.copy.discard"],
  ["sessions", "orca.chat.history"],
  ["export", "orca.chat.export"],
  ["mode", "orca.chat.mode"],
  ["model", "orca.setup.model"],
  ["provider", "orca.setup.provider"],
  ["mcp", "orca.setup.mcp"],
  ["review", "orca.review.diffAll"],
  ["keep", "orca.review.keepAll"],
  ["undo", "orca.review.undoAll"],
  ["redo", "orca.review.redo"],
  ["processes", "orca.process.output"],
  ["stop", "orca.process.stop"],
]);
