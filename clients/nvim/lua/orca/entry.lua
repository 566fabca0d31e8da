-- All that exists before the first use: one command, and the <Plug> maps.
local M = {}

local MAPS = {
  toggle = "",
  stop = "stop",
  fix = "fix",
  allow = "allow",
  deny = "deny",
  next = "next",
  previous = "previous",
  diff = "diff",
  review = "review",
  dismiss = "dismiss",
  comments = "comments",
  ["comments-send"] = "comments send",
  ["comments-fix-all"] = "comments fix all",
  ["comments-dismiss-answered"] = "comments dismiss answered",
  ["code-review"] = "code-review",
  ["commit-message"] = "commit-message",
}
local MAPS_WITH_A_RANGE =
  { "ask", "edit", "keep", "undo", "undo because", "comment", "comments fix", "comments dismiss" }

--- Defines `:Orca` and the <Plug> maps. setup() calls this too, for a plugin manager that adds this subfolder after it
--- has sourced plugins.
function M.register()
  vim.api.nvim_create_user_command("Orca", function(call)
    require("orca.commands").run(call)
  end, {
    nargs = "*",
    range = true,
    bang = true,
    desc = "The coding agent",
    complete = function(word, line, column)
      return require("orca.commands").complete(word, line:sub(1, column))
    end,
  })
  local map = vim.api.nvim_set_keymap
  for name, arguments in pairs(MAPS) do
    map("n", ("<Plug>(orca-%s)"):format(name), ("<Cmd>Orca %s<CR>"):format(arguments), { noremap = true })
  end
  for _, arguments in ipairs(MAPS_WITH_A_RANGE) do
    local key = ("<Plug>(orca-%s)"):format((arguments:gsub(" ", "-")))
    map("n", key, ("<Cmd>Orca %s<CR>"):format(arguments), { noremap = true })
    map("x", key, (":Orca %s<CR>"):format(arguments), { noremap = true, silent = true })
  end
end

return M
