-- Sets two texts side by side, in a tab page of their own so that the user's windows stay as they are.
local focus = require("orca.focus")
local keys = require("orca.keys")
local places = require("orca.places")
local questions = require("orca.questions")
local review = require("orca.review")
local scratch = require("orca.scratch")
local session = require("orca.session")
local signals = require("orca.signals")
local status = require("orca.status")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {}

---@type { question: orca.Question, tabs: integer[], go_back: function }?
local proposal
--- This maps a buffer to the file whose original text it holds, and to the chat whose changes that text lacks.
---@type table<integer, { uri: string, sessionId: string }>
local originals = {}

---@param buf integer
---@param text string
local function fill(buf, text)
  local lines = words.lines((text:gsub("\r?\n$", "")))
  if not vim.deep_equal(lines, api.nvim_buf_get_lines(buf, 0, -1, true)) then
    scratch.write(buf, 0, -1, lines)
  end
end

---@param name string
---@param filetype? string
---@param text string
---@return integer
local function side(name, filetype, text)
  local buf = scratch.buffer(name, filetype or "")
  fill(buf, text)
  vim.bo[buf].bufhidden = "wipe"
  vim.keymap.set("n", "q", "<Cmd>tabclose<CR>", { buffer = buf, desc = "Close the comparison" })
  return buf
end

--- Opens a tab page that shows the buffers side by side, with the cursor in the last of them.
---@param bufs integer[]
---@param titles string[]
---@return integer tab
local function open_tab(bufs, titles)
  vim.cmd("tab sbuffer " .. bufs[#bufs])
  local wins = { api.nvim_get_current_win() }
  if #bufs > 1 then
    table.insert(wins, 1, api.nvim_open_win(bufs[1], false, { split = "left", win = wins[1] }))
  end
  for index, win in ipairs(wins) do
    scratch.set(win, { winbar = titles[index], wrap = true })
    if #wins > 1 then
      api.nvim_win_call(win, vim.cmd.diffthis)
    end
  end
  vim.cmd("wincmd = | syncbind")
  return api.nvim_get_current_tabpage()
end

--- Closes all tab pages of the proposal. If the user is in one, they go back to where they came from.
local function close_proposal()
  local closing = proposal
  proposal = nil
  if not closing then
    return
  end
  vim.schedule(function()
    local is_there = vim.list_contains(closing.tabs, api.nvim_get_current_tabpage())
    for _, tab in ipairs(vim.tbl_filter(api.nvim_tabpage_is_valid, closing.tabs)) do
      pcall(vim.cmd.tabclose, api.nvim_tabpage_get_number(tab))
    end
    if is_there then
      closing.go_back()
    end
  end)
end

---@param question orca.Question
local function show_proposal(question)
  local changes, how = question.params.preview.changes or {}, status.coloured("gy allow  gn deny  q close", "OrcaKey")
  local shown = { question = question, tabs = {}, go_back = focus.note() }
  local function add(bufs, titles)
    for _, buf in ipairs(bufs) do
      keys.common(buf)
      vim.keymap.set("n", "q", close_proposal, { buffer = buf, desc = "Close the proposal" })
    end
    table.insert(shown.tabs, open_tab(bufs, titles))
    vim.t.orca_shows_proposal = true
  end
  for index, change in ipairs(#changes <= 20 and changes or {}) do
    local label = places.label(change.uri)
    local name, filetype = index .. "/" .. vim.fs.basename(label), vim.filetype.match({ filename = label })
    add(
      { side("before/" .. name, filetype, change.oldText), side("proposed/" .. name, filetype, change.newText) },
      { status.coloured(label, "OrcaDim"), how }
    )
  end
  if #shown.tabs == 0 then
    local buf = side("proposed", "", "")
    questions.draw(question, buf, vim.o.columns)
    add({ buf }, { how })
  end
  api.nvim_set_current_tabpage(shown.tabs[1])
  proposal = shown
end

---@async
---@param of { uri: string, sessionId: string }
---@return string?
local function original_of(of)
  return session.request_of(of.sessionId, "orca/review/original", { uri = of.uri }).text
end

--- Returns a change in the buffer, of the open chat if it has one there, and the title for that chat's original text.
---@param buf integer
---@return table, string
local function to_compare(buf)
  local changes = review.in_lines(buf, 1, math.huge)
  local own = vim.tbl_filter(function(change)
    return change.sessionId == session.id
  end, changes)
  local change = own[1] or changes[1] or task.fail("This file has no changes.")
  local has_more = vim.iter(changes):any(function(each)
    return each.sessionId ~= change.sessionId
  end)
  local title = own[1] and "Before" or "Before another chat"
  return change, has_more and title .. ", with the other chats' changes" or title
end

--- Shows what the open question asks for. If there is none, it shows the current file beside its text without the
--- pending changes of one chat.
---@async
function M.compare()
  local question = questions.first()
  if question and question.params and not question.choices then
    return show_proposal(question)
  end
  local buf = api.nvim_win_get_buf(places.window() or task.fail("No file is open."))
  local uri = places.uri(buf) --[[@as string]]
  review.refresh()
  local change, title = to_compare(buf)
  local text = original_of(change) or task.fail("This file has no changes.")
  local original = side("original/" .. vim.fs.basename(places.label(uri)), vim.bo[buf].filetype, text)
  originals[original] = change
  review.set_marked(buf, false)
  api.nvim_create_autocmd("BufWipeout", {
    buffer = original,
    callback = vim.schedule_wrap(function()
      originals[original] = nil
      review.set_marked(buf, true)
    end),
  })
  open_tab({ original, buf }, { status.coloured(title .. "  :tabclose", "OrcaDim"), status.coloured("Now", "OrcaDim") })
end

signals.on("changed", function()
  if proposal and proposal.question ~= questions.first() then
    close_proposal()
  end
end)

signals.on("reviewed", function()
  for buf, of in pairs(originals) do
    task.run(function()
      local text = original_of(of) or table.concat(api.nvim_buf_get_lines(places.buffer(of.uri), 0, -1, true), "\n")
      if scratch.is_usable(buf) then
        fill(buf, text)
      end
    end)
  end
end)

return M
