-- The window of the open question. It never takes the cursor.
local answers = require("orca.answers")
local corner = require("orca.corner")
local input = require("orca.input")
local keys = require("orca.keys")
local page = require("orca.page")
local questions = require("orca.questions")
local scratch = require("orca.scratch")
local signals = require("orca.signals")
local status = require("orca.status")

local api = vim.api

---@class orca.QuestionWindow
---@field buf? integer
---@field win? integer
local M = {}

--- A question leaves this many rows for the input, a glimpse of the conversation, their bars and the command line.
local ROWS_BESIDE = 10
--- Beside a chat that is narrower than this, a question takes the whole width of the screen.
local LEAST_COLUMNS = 50

--- This is what the window was drawn for. `beside` is the input's window.
---@type { question?: orca.Question, beside?: integer, heading?: string }
local drawn = {}

---@param question orca.Question
---@param has_cursor boolean
---@return string
local function ways_to_answer(question, has_cursor)
  local is_in_chat = keys.are_at_hand()
  local function offer(key, label)
    return status.coloured(key, "OrcaKey") .. " " .. label .. "  "
  end
  if question.choices then
    local how = #question.choices > 0 and "a choice or your own words" or "your answer"
    local skip = offer(is_in_chat and "gn" or ":Orca deny", "skip")
    if has_cursor then
      return offer("i", "type " .. how) .. skip
    end
    return offer(is_in_chat and keys.can_input_answer(question) and "Send" or ":Orca answer", how) .. skip
  elseif not is_in_chat then
    return offer(":Orca allow", "") .. offer(":Orca deny [why]", "") .. "%<" .. offer(":Orca", "for more")
  end
  local lasting = question.is_lasting and offer("gs", "session") .. offer("gw", "workspace") or ""
  return offer("gy", "allow") .. offer("gn", "deny") .. lasting .. "%<"
end

--- Returns how many rows of the current window's text lie below its last row.
---@return integer
local function rows_below()
  local view = vim.fn.winsaveview()
  return api.nvim_win_text_height(0, { start_row = view.topline - 1, start_vcol = view.skipcol }).all
    - vim.fn.winheight(0)
end

--- Says in the winbar how to answer, and how to read what does not fit, since the end of a command must not go unseen.
local function draw_winbar()
  local question, win = drawn.question, scratch.window_of(M.buf)
  if not (question and win) then
    return
  end
  local has_cursor, hidden = api.nvim_get_current_win() == win, api.nvim_win_call(win, rows_below)
  local is_call = question.params and not question.choices
  local key = is_call and (keys.are_at_hand() and "gd" or ":Orca diff") or has_cursor and "j" or ":Orca"
  local more = hidden > 0 and status.coloured(("↓%d more: %s  "):format(hidden, key), "OrcaWarning") or ""
  scratch.set(win, { winbar = more .. ways_to_answer(question, has_cursor) })
end

--- Returns where the window goes, and how many rows it may have.
---@param beside? integer
---@return vim.api.keyset.win_config, integer
local function place(beside)
  if not beside then
    return corner.place()
  end
  local above = api.nvim_win_get_width(beside) < LEAST_COLUMNS and -1 or scratch.window_of(page.buf) or beside
  local most = math.max(3, math.min(math.floor(vim.o.lines * 0.6), vim.o.lines - ROWS_BESIDE))
  return { split = "below", win = above }, most
end

function M.hide()
  if M.win and api.nvim_win_is_valid(M.win) then
    if api.nvim_get_current_win() == M.win and drawn.beside then
      vim.fn.win_gotoid(drawn.beside)
    end
    scratch.close(M.win)
  end
  M.win, drawn = nil, {}
end

--- Shows the question by the input, or in a corner away from the cursor if no chat is in sight. Without a question, it
--- closes the window. Returns whether anything has changed.
---@param question? orca.Question
---@return boolean
function M.show(question)
  local beside, heading = question and scratch.window_of(input.buf), question and questions.heading(question)
  local is_as_drawn = question == drawn.question and beside == drawn.beside and heading == drawn.heading
  if is_as_drawn and scratch.window_of(M.buf) == M.win then
    draw_winbar()
    return false
  end
  M.hide()
  if not question then
    return true
  end
  if not scratch.is_usable(M.buf) then
    M.buf = scratch.buffer("question", "orca-question")
    keys.question(M.buf)
  end
  answers.dismiss()
  local where, most = place(beside)
  -- With 'linebreak', `rm -r /tmp` and `rm -r / tmp` could look the same.
  local options = { winbar = " ", winfixheight = true, foldenable = false, linebreak = question.choices ~= nil }
  M.win, drawn = scratch.window(M.buf, where, options), { question = question, beside = beside, heading = heading }
  questions.draw(question, M.buf, api.nvim_win_get_width(M.win))
  local needed = api.nvim_win_text_height(M.win, {}).all
  api.nvim_win_set_height(M.win, math.min(needed, most) + 1) -- the winbar
  scratch.set_bar(M.win, "")
  draw_winbar()
  return true
end

local function draw_anew()
  drawn.question = nil
  signals.send("changed")
end

signals.on("drafted", vim.schedule_wrap(draw_winbar))

local group = api.nvim_create_augroup("orca.question_window", {})
api.nvim_create_autocmd("VimResized", { group = group, callback = draw_anew })
api.nvim_create_autocmd({ "BufEnter", "WinScrolled" }, { group = group, callback = draw_winbar })
api.nvim_create_autocmd({ "CursorMoved", "CursorMovedI" }, {
  group = group,
  desc = "A floating question gets out of the cursor's way",
  callback = function()
    local win = not drawn.beside and scratch.window_of(M.buf)
    if win and win ~= api.nvim_get_current_win() and api.nvim_win_get_config(win).anchor ~= corner.place().anchor then
      draw_anew()
    end
  end,
})

return M
