-- The chat's windows: the conversation, an open question, and the input below them.
local answers = require("orca.answers")
local comments = require("orca.comments")
local config = require("orca.config")
local corner = require("orca.corner")
local input = require("orca.input")
local keys = require("orca.keys")
local page = require("orca.page")
local places = require("orca.places")
local questions = require("orca.questions")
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
--- A question leaves this many rows for the input, a glimpse of the conversation, their bars and the command line.
local ROWS_BESIDE_QUESTION = 13

---@type { buf?: integer, win?: integer, question?: orca.Question, beside?: integer }
local asking = {}
local is_due = false

---@param win integer
---@param most integer
---@return integer
local function rows_needed(win, most)
  return math.min(most, api.nvim_win_text_height(win, {}).all) + 1 -- the winbar
end

---@param question orca.Question
---@param is_beside boolean
---@return string
local function ways_to_answer(question, is_beside)
  local function offer(key, label)
    return status.coloured(key, "OrcaKey") .. " " .. label .. "  "
  end
  if question.choices then
    local how = #question.choices > 0 and "a number or your own words" or "your answer"
    return (is_beside and offer("Send", how) or offer(":Orca answer", how))
      .. offer(is_beside and "gn" or ":Orca deny", "skip")
  elseif not is_beside then
    return offer(":Orca allow", "") .. offer(":Orca deny [why]", "") .. "%<" .. offer(":Orca", "for more")
  end
  local lasting = question.is_lasting and offer("gs", "session") .. offer("gw", "workspace") or ""
  local sandbox = question.offers_sandbox and offer("gb", "sandbox") or ""
  return offer("gy", "allow") .. offer("gn", "deny") .. lasting .. "%<" .. sandbox
end

local function hide_question()
  if asking.win and api.nvim_win_is_valid(asking.win) then
    if api.nvim_get_current_win() == asking.win and asking.beside then
      vim.fn.win_gotoid(asking.beside)
    end
    api.nvim_win_close(asking.win, true)
  end
  asking = { buf = asking.buf }
end

--- Shows the question above the input. If no chat is in sight, it floats in a corner away from the cursor.
---@param question? orca.Question
local function show_question(question)
  local beside = scratch.window_of(input.buf)
  if question == asking.question and beside == asking.beside and scratch.window_of(asking.buf) == asking.win then
    return
  end
  hide_question()
  if not question then
    return
  end
  if not scratch.is_usable(asking.buf) then
    asking.buf = scratch.buffer("question", "orca-question")
    keys.common(asking.buf)
  end
  local above, place, most = beside and (scratch.window_of(page.buf) or beside), corner.place()
  if above then
    place, most =
      { split = "below", win = above },
      math.max(3, math.min(math.floor(vim.o.lines * 0.6), vim.o.lines - ROWS_BESIDE_QUESTION))
  end
  answers.dismiss()
  questions.draw(question, asking.buf)
  -- With 'linebreak', `rm -r /tmp` and `rm -r / tmp` could look the same.
  local options =
    { winbar = ways_to_answer(question, beside ~= nil), winfixheight = true, foldenable = false, linebreak = false }
  asking.win, asking.question, asking.beside = scratch.window(asking.buf, place, options), question, beside
  local hidden = api.nvim_win_text_height(asking.win, {}).all - most
  if hidden > 0 then -- the end of a command must not go unseen
    scratch.set(asking.win, {
      winbar = status.coloured(("↓%d more: %s  "):format(hidden, beside and "gd" or ":Orca diff"), "OrcaWarning")
        .. options.winbar,
    })
  end
  api.nvim_win_set_height(asking.win, rows_needed(asking.win, most))
end

---@return string
local function input_winbar()
  local is_starting = session.queue[1] and session.queue[1].status == "starting"
  local question = questions.first()
  local parts = {
    question and (question.choices and "Waiting for your answer" or "Answer with gy or gn, and Enter")
      or session.is_running and not is_starting and "Working. Enter steers"
      or session.sending > 0 and "Starting…"
      or session.plan_mode and "gy approves the plan"
      or "Ask",
  }
  local waiting = #session.queue - (is_starting and 1 or 0)
  table.insert(parts, waiting > 0 and waiting .. " waiting" or nil)
  local counts = table.concat(comments.counts(), ", ")
  table.insert(parts, counts ~= "" and counts .. ": /comments" or nil)
  for _, each in ipairs(input.attachments()) do
    local lines = each.range and (":%d-%d"):format(each.range.start.line + 1, each.range["end"].line) or ""
    table.insert(parts, "+" .. (each.uri and vim.fs.basename(places.label(each.uri)) or each.label or "image") .. lines)
  end
  return status.coloured(table.concat(parts, " · "), "OrcaDim")
end

local function fit_input()
  local win = scratch.window_of(input.buf)
  if win and scratch.window_of(page.buf) then
    api.nvim_win_set_height(win, math.max(INPUT_ROWS.least + 1, rows_needed(win, INPUT_ROWS.most)))
  end
end

---@param item { text: string, status: string }
---@return [string, string?][]
local function todo_line(item)
  local look = TODO_LOOKS[item.status]
  return { { look[1] .. " " .. item.text, look[2] } }
end

local function refresh()
  is_due = false
  page.set_footer(vim.tbl_map(todo_line, session.todo))
  for buf, winbar in pairs({ [page.buf or -1] = status.winbar, [input.buf or -1] = input_winbar }) do
    for _, win in ipairs(vim.fn.win_findbuf(buf)) do
      scratch.set(win, { winbar = winbar() })
    end
  end
  if vim.fn.getcmdwintype() == "" then -- no window can be opened from there
    show_question(not vim.t.orca_shows_proposal and questions.first() or nil)
  end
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
    keys.page(page_buf, M)
  end
  if not vim.b[input_buf].orca_has_keys then
    keys.input(input_buf)
    vim.b[input_buf].orca_has_keys = true
    api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, { buffer = input_buf, callback = fit_input })
  end
  if not (scratch.window_of(page_buf) and scratch.window_of(input_buf)) then
    M.close()
    local win = scratch.window(
      page_buf,
      { split = "right", win = -1, width = width() },
      { winbar = " ", smoothscroll = true }
    )
    scratch.window(input_buf, { split = "below", win = win }, { winbar = " ", winfixheight = true })
    fit_input()
    page.furnish(win)
  end
  refresh_soon()
end

function M.close()
  hide_question()
  for _, buf in pairs({ page.buf, input.buf }) do
    local win = scratch.window_of(buf)
    if win and not pcall(api.nvim_win_close, win, true) then -- it is the last one
      vim.cmd("new")
      api.nvim_win_close(win, true)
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
  if questions.first() and api.nvim_get_current_win() ~= asking.win then
    M.open()
    refresh()
    vim.fn.win_gotoid(asking.win)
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
signals.on("opened", function()
  asking.question = nil -- it may now be another chat's, and say so
  refresh_soon()
end)
signals.on("stopped", function(problem)
  if problem then
    task.say(problem, vim.log.levels.WARN)
  end
end)

local group = api.nvim_create_augroup("orca.chat", {})
api.nvim_create_autocmd({ "TabEnter", "CmdwinLeave" }, { group = group, callback = refresh_soon })
api.nvim_create_autocmd({ "CursorMoved", "CursorMovedI" }, {
  group = group,
  desc = "A floating question gets out of the cursor's way",
  callback = function()
    local win = not asking.beside and scratch.window_of(asking.buf)
    if win and win ~= api.nvim_get_current_win() and api.nvim_win_get_config(win).anchor ~= corner.place().anchor then
      asking.question = nil
      refresh_soon()
    end
  end,
})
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
    local others = vim.tbl_filter(function(win)
      local is_ours = vim.list_contains({ page.buf or 0, input.buf or 0, asking.buf or 0 }, api.nvim_win_get_buf(win))
      return not is_ours and api.nvim_win_get_config(win).relative == ""
    end, api.nvim_tabpage_list_wins(0))
    if #others == 1 and others[1] == api.nvim_get_current_win() then
      M.close()
    end
  end,
})

return M
