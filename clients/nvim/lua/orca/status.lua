-- The state of the session in a line: for the winbars, and for the user's statusline.
local comments = require("orca.comments")
local other_chats = require("orca.other_chats")
local processes = require("orca.processes")
local questions = require("orca.questions")
local review = require("orca.review")
local session = require("orca.session")
local words = require("orca.words")

local M = {}

local GAUGE_CELLS = 5

--- Returns what waits for the user or goes on beside the chat, each as a few words.
---@return string[]
function M.tallies()
  local parts, counts = {}, review.counts()
  vim.list_extend(parts, { counts.typing > 0 and "your text is missing" or nil })
  vim.list_extend(parts, { counts.own > 0 and words.plural(counts.own, "change") or nil })
  vim.list_extend(parts, { counts.uncertain > 0 and counts.uncertain .. " uncertain" or nil })
  vim.list_extend(parts, comments.counts())
  vim.list_extend(parts, { #session.subagents > 0 and words.plural(#session.subagents, "subagent") or nil })
  vim.list_extend(parts, { #processes.running > 0 and #processes.running .. " running" or nil })
  vim.list_extend(parts, { session.unapplied_count > 0 and session.unapplied_count .. " to apply" or nil })
  for _, standing in ipairs({ "waiting", "failed", "finished", "working" }) do
    local count = other_chats.counts[standing]
    vim.list_extend(parts, { count and ("%s %s"):format(words.plural(count, "other chat"), standing) })
  end
  return parts
end

--- Returns the tallies as two rows of at most `columns` cells, for the status lines of the chat and of its input.
---@param columns integer
---@return string, string
function M.bars(columns)
  local parts, first = M.tallies(), {}
  while parts[1] and vim.api.nvim_strwidth(table.concat(first, ", ") .. ", " .. parts[1]) < columns do
    table.insert(first, table.remove(parts, 1))
  end
  return words.literal(table.concat(first, ", ")), words.literal(words.cut(table.concat(parts, ", "), columns - 1))
end

---@return string
function M.short()
  local state = questions.first() and "needs an answer"
    or (session.is_running or session.sending > 0) and "working"
    or session.plan_mode and "has a plan"
  local parts = vim.list_extend({ state or nil }, M.tallies())
  return #parts > 0 and "Orca: " .. table.concat(parts, ", ") or ""
end

---@param text string
---@param colour string
---@return string
function M.coloured(text, colour)
  return ("%%#%s#%s%%*"):format(colour, words.literal(text))
end

---@return string
local function gauge()
  local share = session.context and math.min(1, session.context.usedTokens / session.context.windowTokens)
  if not share then
    return ""
  end
  local full = math.floor(share * GAUGE_CELLS + 0.5)
  local bar = ("%s%s %d%%"):format(("▰"):rep(full), ("▱"):rep(GAUGE_CELLS - full), math.ceil(share * 100))
  return M.coloured(bar, share > 0.8 and "OrcaWarning" or "OrcaDim")
end

---@return string
local function spent()
  local usage = session.usage
  local share = usage.cachedTokens > 0 and math.floor(100 * usage.cachedTokens / usage.inputTokens + 0.5)
  local cached = share and (" (%d%% cached)"):format(share) or ""
  local tokens = ("↑%s%s ↓%s"):format(words.count(usage.inputTokens), cached, words.count(usage.outputTokens))
  local cost = usage.cost > 0 and (usage.cost < 0.1 and " $%.4f" or " $%.2f"):format(usage.cost) or ""
  return usage.inputTokens > 0 and M.coloured(tokens .. cost .. " ", "OrcaDim") or ""
end

---@return string
local function servers()
  local all = session.status and session.status.mcpServers or {}
  local ready = #vim.tbl_filter(function(server)
    return server.state == "ready"
  end, all)
  return #all > 0 and M.coloured(("MCP %d/%d "):format(ready, #all), ready < #all and "OrcaWarning" or "OrcaDim") or ""
end

--- Returns the chat's winbar. What does not fit into `columns` is left out whole, the tokens first.
---@param columns integer
---@return string
function M.winbar(columns)
  local choices = session.id and ("%s · %s"):format(session.mode or "ask", session.model or "no model") or ""
  choices = session.id and session.effort and choices .. " · effort " .. session.effort or choices
  choices = session.is_isolated and "in a copy · " .. choices or choices
  local running = #processes.running > 0 and M.coloured(#processes.running .. " running ", "OrcaOk") or ""
  local left = ("Orca %s%s%%< "):format(running, M.coloured(choices, "OrcaDim"))
  local right = vim.iter({ servers() .. spent() .. gauge(), servers() .. gauge(), servers() }):find(function(each)
    return vim.api.nvim_eval_statusline(left .. each, { maxwidth = 1000 }).width <= columns
  end)
  return left .. "%=" .. (right or "")
end

return M
