-- The window that offers to undo uncertain changes too, after an undo of all changes or a rewind has left them.
local focus = require("orca.focus")
local input = require("orca.input")
local scratch = require("orca.scratch")
local status = require("orca.status")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {}

--- A key counts as a yes only after a pause this long, so that typing that was meant for another window gives none.
local PAUSE_MS = 350
local COLUMNS = 80
local NAMESPACE = api.nvim_create_namespace("orca.offer")

--- Waits until the user is not in the middle of typing in a file, or of a command.
---@async
local function wait_for_normal_mode()
  if api.nvim_get_current_buf() == input.buf then
    vim.cmd.stopinsert()
  end
  while api.nvim_get_mode().mode ~= "n" or vim.fn.getcmdwintype() ~= "" do
    task.sleep(20)
  end
end

--- Returns a function that tells whether the key in hand came after a pause. Moving down or up does not end a pause.
---@return fun(): boolean
local function watch_keys()
  local last, pause = vim.uv.hrtime(), 0
  vim.on_key(function(_, typed)
    if typed ~= "" and not vim.list_contains({ "j", "k", vim.keycode("<Down>"), vim.keycode("<Up>") }, typed) then
      pause, last = vim.uv.hrtime() - last, vim.uv.hrtime()
    end
  end, NAMESPACE)
  return function()
    return pause >= PAUSE_MS * 1e6
  end
end

---@param buf integer
---@return integer
local function open_window(buf)
  local width = math.min(COLUMNS, vim.o.columns - 2)
  local place = { relative = "editor", row = 2, col = (vim.o.columns - width) / 2, width = width, height = 2 }
  local keys = status.coloured("y undo all  u undo this file  <Esc> leave them", "OrcaKey")
  place.border = "rounded"
  local win = scratch.window(buf, place, { winbar = keys, cursorline = true, foldenable = false })
  api.nvim_win_set_height(win, math.min(api.nvim_win_text_height(win, {}).all + 1, math.max(2, vim.o.lines - 6)))
  api.nvim_set_current_win(win)
  return win
end

--- Shows the question with one row for each file, and puts the cursor there. Leaving the window leaves the files.
---@async
---@param said string[] These sentences are shown above the question.
---@param question string
---@param files { label: string, changeIds: string[] }[]
---@param undo fun(change_ids: string[]) This is called each time that the user picks one file, or all that are left.
function M.show(said, question, files, undo)
  local back_to_input = api.nvim_get_current_buf() == input.buf and focus.note()
  wait_for_normal_mode()
  local go_back = back_to_input or focus.note()
  local buf, lines = scratch.buffer("offer", ""), vim.tbl_map(words.one_line, said)
  table.insert(lines, words.one_line(question))
  local question_row, left = #lines, vim.list_slice(files)
  for _, file in ipairs(files) do
    table.insert(lines, "  " .. words.one_line(file.label))
  end
  scratch.write(buf, 0, -1, lines)
  vim.bo[buf].bufhidden = "wipe"
  api.nvim_buf_set_extmark(buf, NAMESPACE, question_row - 1, 0, { end_row = question_row, hl_group = "OrcaPrompt" })
  local win, is_deliberate = open_window(buf), watch_keys()
  api.nvim_win_set_cursor(win, { question_row, 0 })

  local function close()
    local has_cursor = api.nvim_get_current_win() == win
    pcall(api.nvim_win_close, win, true) -- it may be closed already
    if has_cursor then
      go_back()
    end
  end
  local function take(first, last)
    if not left[first] or not is_deliberate() then
      return
    end
    local ids = {}
    for index = last, first, -1 do
      vim.list_extend(ids, table.remove(left, index).changeIds)
    end
    scratch.write(buf, question_row + first - 1, question_row + last, {})
    if #left == 0 then
      close()
    end
    undo(ids)
  end
  local function map(key, desc, action)
    vim.keymap.set("n", key, action, { buffer = buf, desc = desc, nowait = true })
  end
  map("y", "Undo all of these files", function()
    take(1, #left)
  end)
  map("u", "Undo the file under the cursor", function()
    local index = vim.fn.line(".") - question_row
    if index < 1 then
      task.say("Move the cursor to a file first, with j.")
    end
    take(index, index)
  end)
  for _, key in ipairs({ "<Esc>", "<CR>", "<C-c>", "n", "q" }) do
    map(key, "Leave these files", close)
  end
  api.nvim_create_autocmd("WinLeave", {
    buffer = buf,
    callback = function()
      vim.on_key(nil, NAMESPACE)
      vim.schedule(close)
    end,
  })
end

return M
