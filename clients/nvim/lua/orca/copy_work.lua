-- The work of a chat that has its own copy of the project.
local session = require("orca.session")
local task = require("orca.task")
local words = require("orca.words")

local M = {}

---@async
---@param how string
function M.apply(how)
  if how == "preview" then
    return M.preview()
  end
  local overlaps = (how == "mine" or how == "theirs") and how or nil
  task.say(session.request("orca/session/apply", { redo = how == "redo", overlaps = overlaps }).summary)
end

---@async
function M.preview()
  local text = session.request("orca/session/diff").diff
  if text == "" then
    task.fail("The project has all of this chat's work.")
  end
  vim.cmd.tabnew()
  vim.bo.modeline, vim.bo.buftype, vim.bo.bufhidden, vim.bo.filetype = false, "nofile", "wipe", "diff"
  vim.api.nvim_buf_set_lines(0, 0, -1, true, words.lines(text))
  vim.bo.modifiable = false
  vim.wo[0][0].winbar = "What `:Orca apply` would bring into the project. q closes."
  vim.keymap.set("n", "q", "<Cmd>tabclose<CR>", { buffer = true })
end

---@async
---@param name string
function M.branch(name)
  name = name ~= "" and name or task.input("Name of the new branch: ")
  task.say(session.request("orca/session/branch", { name = name }).summary)
end

---@async
function M.discard()
  task.choose("Work that you have not applied is lost.", { "Discard this chat's copy" })
  session.request("orca/session/discard")
end

return M
