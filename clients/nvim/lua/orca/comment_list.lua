-- The comments as a quickfix list, which stays current.
local LiveList = require("orca.live_list")
local comments = require("orca.comments")
local places = require("orca.places")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local M = {}

local TITLE = "Orca's comments: F fix, D dismiss, S send, E edit"
local KEYS = { F = "Orca comments fix", D = "Orca comments dismiss", S = "Orca comments send", E = "Orca comment" }

local list = LiveList.new(TITLE, function()
  local items, subjects = {}, {}
  for _, comment in ipairs(comments.all) do
    local text = ("#%s (%s) %s"):format(comment.commentId, comment.statusLabel, words.one_line(comment.shownText))
    table.insert(items, { bufnr = places.buffer(comment.uri), lnum = comment.range.start.line + 1, text = text })
    table.insert(subjects, comment)
    if comment.reply then
      table.insert(items, { text = "╰ Orca: " .. words.one_line(comment.reply) })
      table.insert(subjects, comment)
    end
  end
  return items, subjects
end)

--- Returns the comments in these rows of the current window, or nil if that does not show this list.
---@param first integer
---@param last integer
---@return table[]?
function M.in_rows(first, last)
  return list:in_rows(first, last)
end

--- Gives the quickfix buffer the list's keys, or takes them away if it now shows another list.
local function set_keys()
  for key, command in pairs(KEYS) do
    for mode, start in pairs({ n = "<Cmd>", x = ":" }) do
      if list:is_current() and vim.fn.win_gettype() ~= "loclist" then
        vim.keymap.set(mode, key, start .. command .. "<CR>", { buffer = true, silent = true, desc = command })
      elseif vim.fn.maparg(key, mode, false, true).desc == command then
        pcall(vim.keymap.del, mode, key, { buffer = true }) -- the user may have a global key like it
      end
    end
  end
end

---@async
function M.open()
  comments.refresh()
  if #comments.all == 0 then
    task.fail("There are no comments. :Orca comment adds one.")
  end
  vim.cmd.stopinsert()
  list:open()
  set_keys()
end

signals.on("commented", function()
  list:update()
end)
vim.api.nvim_create_autocmd("FileType", {
  group = vim.api.nvim_create_augroup("orca.comment_list", {}),
  pattern = "qf",
  callback = set_keys,
})

return M
