-- The user's options.
local M = {}

---@class orca.Options
---@field cmd? string[] This is the command that starts the daemon.
---@field width? number This is the chat's width in columns. A value under 1 is a share of the screen.
---@field load_edited_files? boolean If true, files that the agent edits get a buffer, so language servers check them.
---@field motion? string Typed after `]` or `[`, this key goes to a change. An empty string maps no key.

local DEFAULTS = { cmd = { "orca-daemon", "serve", "--shared" }, width = 0.4, load_edited_files = true, motion = "g" }

M.options = DEFAULTS

---@param options orca.Options
function M.set(options)
  for name, value in pairs(options) do
    if DEFAULTS[name] == nil then
      error(("orca: there is no option `%s`. See :help orca-options"):format(name), 0)
    elseif type(value) ~= type(DEFAULTS[name]) or (name == "cmd" and not value[1]) then
      local example = vim.inspect(DEFAULTS[name])
      error(("orca: `%s` must be like %s, not %s"):format(name, example, vim.inspect(value)), 0)
    end
  end
  M.options = vim.tbl_extend("force", DEFAULTS, options)
end

return M
