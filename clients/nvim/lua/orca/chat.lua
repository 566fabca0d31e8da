-- The chat's windows: the conversation, and the input below it.
local answers = require("orca.answers")
local comments = require("orca.comments")
local config = require("orca.config")
local input = require("orca.input")
local keys = require("orca.keys")
local page = require("orca.page")
local places = require("orca.places")
local question_window = require("orca.question_window")
local questions = require("orca.questions")
local remarks = require("orca.remarks")
local scratch = require("orca.scratch")
local session = require("orca.session")
local signals = require("orca.signals")
local status = require("orca.status")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {}

local TODO_LOOKS = { pending = { "☐" }, in_progress = { "▸", "OrcaTool" }, completed = { "☑", "OrcaDim" } }
local INPUT_ROWS = { least = 3, most = 12 }
--- The checklist takes at most this share of the screen's rows.
local TODO_SHARE = 1 / 8
local PASSING_ROWS = 4
local WAITING_ROWS = 3

local is_due = false
--- This maps the input's window to the rows that it was last given. A height that the user sets holds until they change.
---@type table<integer, integer>
local fitted_rows = {}

--- Returns what Enter would do in the input: in full, and in a word or two.
---@param is_starting boolean
---@return string, string
local function invitation(is_starting)
  local question = questions.first()
  if question and not questions.is_of_another_chat(question) then
    if keys.are_at_hand() and keys.is_draft_in_the_way(question) then
      local how = question.choices and ":Orca answer" or "gy or gn"
      return "Esc, then " .. how, "Esc, " .. how
    elseif question.choices or not keys.are_at_hand() then
      return "Waiting for your answer", "Answer"
    elseif #input.text() > #"gy" then
      return "Enter sends this. Or Esc, gy or gn", "Esc, gy or gn"
    end
    return "Type gy or gn, and Enter", "gy or gn"
  elseif session.is_running and not is_starting then
    return "Working. Enter steers", "Working"
  elseif session.sending > 0 then
    return "Starting…", "Starting…"
  elseif session.plan_mode and not question then
    local how = keys.are_at_hand() and "gy approves" or ":Orca approve runs"
    return how .. " the plan", keys.are_at_hand() and how or ":Orca approve"
  end
  return "Ask", "Ask"
end

---@param win integer
---@return string
local function input_winbar(win)
  local columns = api.nvim_win_get_width(win)
  local is_starting = session.queue[1] and session.queue[1].status == "starting"
  local full, short = invitation(is_starting)
  local parts = { full }
  local is_cut = api.nvim_win_text_height(win, {}).all > vim.fn.winheight(win)
  table.insert(parts, is_cut and words.plural(api.nvim_buf_line_count(input.buffer()), "line") or nil)
  local waiting = #session.queue - (is_starting and 1 or 0)
  table.insert(parts, waiting > 0 and waiting .. " waiting" or nil)
  for _, each in ipairs(input.attachments()) do
    local lines = each.range and (":%d-%d"):format(each.range.start.line + 1, each.range["end"].line) or ""
    table.insert(parts, "+" .. (each.uri and vim.fs.basename(places.label(each.uri)) or each.label or "image") .. lines)
  end
  if api.nvim_strwidth(table.concat(parts, " · ")) > columns then
    parts[1] = short
  end
  local counts = table.concat(comments.counts(), ", ")
  local text = table.concat(parts, " · ")
  local with_comments = ("%s · %s: /comments"):format(text, counts)
  local has_room = counts ~= "" and api.nvim_strwidth(with_comments) <= columns
  return status.coloured(has_room and with_comments or words.cut(text, columns), "OrcaDim")
end

--- Gives the input the rows that its text needs, and shows the text from its top if it fits. While a question is open,
--- the input has no rows to spare.
local function fit_input()
  local win = scratch.window_of(input.buf)
  if win and scratch.window_of(page.buf) then
    remarks.draw(input.buffer(), api.nvim_win_get_width(win))
    local needed = api.nvim_win_text_height(win, {}).all
    local rows = math.max(questions.first() and 1 or INPUT_ROWS.least, math.min(needed, INPUT_ROWS.most))
    if rows ~= fitted_rows[win] or needed > vim.fn.winheight(win) then
      fitted_rows = { [win] = rows }
      api.nvim_win_set_height(win, rows + 1) -- the winbar
    end
    if needed <= vim.fn.winheight(win) then
      api.nvim_win_call(win, function()
        vim.fn.winrestview({ topline = 1, skipcol = 0 })
      end)
    end
  end
end

local function draw_input()
  if vim.v.exiting ~= vim.NIL then -- the input's buffer is unloaded by now, and drawing would replace it
    return
  end
  fit_input()
  for _, win in ipairs(vim.fn.win_findbuf(input.buf or -1)) do
    scratch.set(win, { winbar = input_winbar(win) })
    scratch.set_bar(win, select(2, status.bars(api.nvim_win_get_width(win))))
  end
end

--- Returns the rows of the checklist. A long one is shown from its first unfinished item, and counts the rest.
---@return [string, string?][][]
local function checklist()
  local items, most, first = session.todo, math.max(2, math.floor(vim.o.lines * TODO_SHARE)), 1
  while first + most <= #items and items[first].status == "completed" do
    first = first + 1
  end
  local rows = vim.tbl_map(function(item)
    local look = TODO_LOOKS[item.status]
    return { { look[1] .. " " .. item.text, look[2] } }
  end, vim.list_slice(items, first, first + most - 1))
  if first + most <= #items then
    table.insert(rows[most], { ("  and %d more"):format(#items - first - most + 1), "OrcaDim" })
  end
  return rows
end

--- Returns the rows below the conversation. They give way to an open question.
---@return [string, string?][][]
local function footer()
  if questions.first() then
    return {}
  end
  local rows, win = checklist(), scratch.window_of(page.buf)
  for _, each in ipairs(win and vim.list_slice(session.queue, math.max(1, #session.queue - WAITING_ROWS + 1)) or {}) do
    local text = words.cut("↳ " .. words.one_line(each.text:sub(1, 400)), api.nvim_win_get_width(win or 0))
    table.insert(rows, each.status ~= "starting" and { { text, "OrcaDim" } } or nil)
  end
  local note = session.passing
    or session.status and session.lacks_model(session.status) and "No model is set up. /provider chooses one."
  if note and win then
    for _, row in ipairs(words.wrapped(note, api.nvim_win_get_width(win), PASSING_ROWS)) do
      table.insert(rows, { { row, "OrcaDim" } })
    end
  end
  return rows
end

local function refresh()
  is_due = false
  page.set_footer(footer())
  for _, win in ipairs(vim.fn.win_findbuf(page.buf or -1)) do
    scratch.set(win, { winbar = status.winbar(api.nvim_win_get_width(win)) })
    scratch.set_bar(win, (status.bars(api.nvim_win_get_width(win))))
  end
  local may_open_window = vim.fn.getcmdwintype() == ""
  if may_open_window and question_window.show(not vim.t.orca_shows_proposal and questions.first() or nil) then
    fitted_rows = {}
  end
  draw_input()
  signals.publish("OrcaStatus")
  vim.cmd("redrawstatus!")
end

local function refresh_soon()
  if not is_due then
    is_due = true
    vim.schedule(refresh)
  end
end

---@return integer
local function width()
  local wanted = config.options.width
  return math.floor(wanted < 1 and wanted * vim.o.columns or wanted)
end

--- Opens the chat's windows, and leaves the cursor where it is.
function M.open()
  answers.dismiss()
  local page_buf, is_new_page = page.buffer()
  local input_buf = input.buffer()
  if is_new_page then
    keys.page(page_buf, M.close)
  end
  if not vim.b[input_buf].orca_has_keys then
    keys.input(input_buf)
    vim.b[input_buf].orca_has_keys = true
  end
  if not (scratch.window_of(page_buf) and scratch.window_of(input_buf)) then
    M.close()
    local win = scratch.window(
      page_buf,
      { split = "right", win = -1, width = width() },
      { winbar = " ", smoothscroll = true }
    )
    local options = { winbar = " ", winfixheight = true, fillchars = "eob: " }
    scratch.window(input_buf, { split = "below", win = win }, options)
    fit_input()
    page.furnish(win)
  end
  refresh_soon()
end

function M.close()
  question_window.hide()
  for _, buf in pairs({ page.buf, input.buf }) do
    local win = scratch.window_of(buf)
    if win then
      scratch.close(win)
    end
  end
  refresh_soon()
end

--- Puts the cursor in the input, ready to type.
function M.write()
  M.open()
  vim.fn.win_gotoid(vim.fn.bufwinid(input.buffer()))
  vim.fn.cursor(vim.fn.line("$"), 1)
  vim.cmd("startinsert!")
end

--- Opens or closes the chat. If a question is open, it moves the cursor to the question instead.
function M.toggle()
  if questions.first() and api.nvim_get_current_win() ~= question_window.win then
    M.open()
    refresh()
    vim.fn.win_gotoid(question_window.win)
  elseif scratch.window_of(page.buf) then
    M.close()
  else
    M.write()
  end
end

--- Scrolls the chat to its end for a new prompt, unless the cursor is in the conversation's window.
function M.follow()
  local win = scratch.window_of(page.buf)
  if win and win ~= api.nvim_get_current_win() then
    page.follow(win)
  end
end

signals.on("changed", refresh_soon)
signals.on("drafted", vim.schedule_wrap(draw_input))
signals.on("writing", M.write)
signals.on("stopped", function(problem)
  if problem then
    task.say(problem, vim.log.levels.WARN)
  end
end)

local group = api.nvim_create_augroup("orca.chat", {})
api.nvim_create_autocmd({ "TabEnter", "CmdwinLeave" }, { group = group, callback = refresh_soon })
api.nvim_create_autocmd("BufEnter", { group = group, callback = vim.schedule_wrap(draw_input) })
api.nvim_create_autocmd("VimResized", {
  group = group,
  desc = "The chat keeps its share of the screen",
  callback = function()
    for _, win in ipairs(vim.fn.win_findbuf(page.buf or -1)) do
      api.nvim_win_set_width(win, width())
    end
  end,
})
api.nvim_create_autocmd("WinClosed", {
  group = group,
  desc = "The chat's windows close together",
  callback = function(event)
    local tab = api.nvim_get_current_tabpage()
    if event.buf == page.buf or event.buf == input.buf then
      vim.schedule(function()
        local is_half = (scratch.window_of(page.buf) == nil) ~= (scratch.window_of(input.buf) == nil)
        if is_half and tab == api.nvim_get_current_tabpage() then
          M.close()
        end
      end)
    end
  end,
})
api.nvim_create_autocmd("QuitPre", {
  group = group,
  desc = "The chat does not keep Neovim from quitting",
  callback = function()
    local ours = { page.buf or 0, input.buf or 0, question_window.buf or 0 }
    local others = vim.tbl_filter(function(win)
      local is_ours = vim.list_contains(ours, api.nvim_win_get_buf(win))
      return not is_ours and api.nvim_win_get_config(win).relative == ""
    end, api.nvim_tabpage_list_wins(0))
    if #others == 1 and others[1] == api.nvim_get_current_win() then
      M.close()
    end
  end,
})

return M
