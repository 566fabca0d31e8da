-- Shows how a run has ended while the chat is closed, in a corner, and without taking the cursor.
local corner = require("orca.corner")
local page = require("orca.page")
local scratch = require("orca.scratch")
local session = require("orca.session")
local signals = require("orca.signals")
local status = require("orca.status")
local words = require("orca.words")

local api = vim.api
local M = {}

local LEAST_MS, MS_PER_BYTE = 8000, 50
local MAX_ROWS = 20
local ENDINGS = { cancelled = "Stopped.", max_turns = "It has used all its turns. :Orca retry goes on." }

local group = api.nvim_create_augroup("orca.answers", {})
---@type integer?
local win
---@type string[] These are the warnings of the run that is under way.
local warnings = {}

function M.dismiss()
  api.nvim_clear_autocmds({ group = group })
  if win and api.nvim_win_is_valid(win) then
    pcall(api.nvim_win_close, win, true) -- not from the command-line window
  end
  win = nil
end

--- Shows `text` in a corner, unless the chat is open. The window closes at the first move of the cursor after there has
--- been time to read it, unless the text asks something.
---@param text string
---@param colour? string
local function show(text, colour)
  M.dismiss()
  if scratch.window_of(page.buf) or vim.fn.getcmdwintype() ~= "" then
    return
  end
  local buf, place, most = scratch.buffer("answer", colour and "" or "markdown"), corner.place()
  scratch.write(buf, 0, -1, words.lines(text))
  vim.bo[buf].bufhidden = "wipe"
  vim.keymap.set("n", "q", M.dismiss, { buffer = buf })
  win = scratch.window(buf, place, { foldenable = false, winhighlight = colour and "NormalFloat:" .. colour or "" })
  local needed = api.nvim_win_text_height(win, {}).all
  local rows = math.min(needed, most - 1, MAX_ROWS)
  local more = needed > rows and status.coloured(("↓%d more  "):format(needed - rows), "OrcaWarning") or ""
  local next_step = session.plan_mode and ":Orca approve  " or ""
  scratch.set(win, { winbar = more .. status.coloured(next_step .. ":Orca ask  :Orca dismiss  :Orca", "OrcaKey") })
  api.nvim_win_set_height(win, rows + 1)
  local is_question = text:find("%?%s*$") or session.plan_mode
  local until_ms = vim.uv.now() + (is_question and math.huge or LEAST_MS + MS_PER_BYTE * #text)
  -- The answer could cover a window that a later command opens.
  api.nvim_create_autocmd("BufWinEnter", {
    group = group,
    pattern = { "orca://*", "quickfix" },
    callback = vim.schedule_wrap(M.dismiss),
  })
  api.nvim_create_autocmd({ "CursorMoved", "CursorMovedI" }, {
    group = group,
    callback = function()
      if api.nvim_get_current_win() == win or not api.nvim_win_is_valid(win) then
        return
      elseif vim.uv.now() > until_ms then
        M.dismiss()
      else
        local now, room = corner.place()
        api.nvim_win_set_config(win, vim.tbl_extend("force", now, { height = math.min(rows + 1, room) }))
      end
    end,
  })
end

signals.on("event", function(event)
  if event.parentCallId or event.code == "passing" then
    return
  elseif event.type == "user" then
    M.dismiss()
  elseif event.type == "notice" and not session.is_running then
    show(words.notice(event), event.level == "info" and "NormalFloat" or "OrcaWarning")
  elseif event.type == "notice" and event.level ~= "info" then
    table.insert(warnings, words.notice(event))
  elseif event.type == "result" or event.type == "error" then
    local answer = vim.trim(event.shownText or event.text or "")
    local said = event.message or ENDINGS[event.status] or answer ~= "" and answer or "Done."
    said = said .. (event.message and "\n" .. words.advice(event) or "")
    local text = table.concat(vim.list_extend(warnings, { said }), "\n\n")
    warnings = {}
    vim.defer_fn(function() -- after the state that follows it, which says whether a plan waits
      show(text, event.message and "OrcaError")
    end, 30)
  end
end)
signals.on("opened", M.dismiss)

return M
