-- The small window in which the user writes a comment, or the reason for an undo.
local scratch = require("orca.scratch")
local status = require("orca.status")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {}

local LEAST_ROWS, MOST_ROWS = 3, 10

---@class orca.Form
---@field title string
---@field save async fun(text: string) This gets the trimmed text, which may be empty.

local count = 0

--- Saves `text`. If that fails, the text is shown in a window, which does not take the cursor, and the task ends.
---@async
---@param form orca.Form
---@param text string
function M.submit(form, text)
  local is_saved, failure = pcall(form.save, text)
  if not is_saved then
    while vim.fn.getcmdwintype() ~= "" do -- no window can be opened from there
      task.sleep(50)
    end
    if text ~= "" then
      vim.bo[api.nvim_win_get_buf(M.show(form, text))].modified = true
    end
    error(failure, 0)
  end
end

---@param buf integer
---@param form orca.Form
---@param origin integer The cursor goes back to this window.
local function furnish(buf, form, origin)
  local function close()
    if api.nvim_get_current_buf() == buf then
      vim.cmd.stopinsert()
      vim.fn.win_gotoid(origin)
    end
    pcall(api.nvim_buf_delete, buf, { force = true }) -- `:wq` has done so already
  end
  local function save()
    local text = vim.trim(table.concat(api.nvim_buf_get_lines(buf, 0, -1, true), "\n"))
    vim.bo[buf].modified = false
    vim.schedule(function()
      close()
      task.run(M.submit, form, text)
    end)
  end
  api.nvim_create_autocmd("BufWriteCmd", { buffer = buf, callback = save })
  vim.keymap.set("n", "<CR>", "<Cmd>write<CR>", { buffer = buf, desc = "Save" })
  vim.keymap.set("i", "<CR>", function()
    local is_chosen = vim.fn.pumvisible() == 1 and vim.fn.complete_info({ "selected" }).selected ~= -1
    return is_chosen and "<C-y>" or "<Esc><Cmd>write<CR>"
  end, { buffer = buf, expr = true, desc = "Save, or take the match" })
  vim.keymap.set("i", "<C-j>", "<CR>", { buffer = buf, desc = "New line" })
  vim.keymap.set("i", "<S-CR>", "<CR>", { buffer = buf, desc = "New line" })
  vim.keymap.set("n", "q", close, { buffer = buf, nowait = true, desc = "Close without saving" })
end

--- Opens a window with `text` below the current one and returns it, without moving the cursor there.
---@param form orca.Form
---@param text string
---@return integer
function M.show(form, text)
  count = count + 1
  local buf, lines = scratch.buffer("comment/" .. count, "orca-comment"), words.lines(text)
  api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  vim.bo[buf].buftype, vim.bo[buf].bufhidden, vim.bo[buf].modified = "acwrite", "wipe", false
  furnish(buf, form, api.nvim_get_current_win())
  local keys = status.coloured("  Enter saves  CTRL-J new line  q cancels", "OrcaDim")
  local is_floating = api.nvim_win_get_config(0).relative ~= ""
  local height = math.max(LEAST_ROWS, math.min(#lines + 1, MOST_ROWS)) + 1
  local place = { split = "below", win = is_floating and -1 or 0, height = height }
  return scratch.window(buf, place, { winbar = words.literal(form.title) .. "%<" .. keys, winfixheight = true })
end

--- Opens a window with `text`, and puts the cursor at the end of it, ready to type.
---@param form orca.Form
---@param text string
function M.start(form, text)
  api.nvim_set_current_win(M.show(form, text))
  vim.fn.cursor(vim.fn.line("$"), 1)
  vim.cmd("startinsert!")
end

return M
