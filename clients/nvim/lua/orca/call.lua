-- One tool call in the chat: a row, with its output or diff folded beneath.
local words = require("orca.words")

local LIVE_CHARS = 4000
local LIVE_LINES = 6
local SHORT_DIFF_LINES = 12
local MAX_LINES = 2000

---@class orca.Call: orca.Block
---@field event table
---@field children orca.Call[] If the call started a subagent, these are the subagent's calls.
---@field parent? orca.Call
---@field result? table
---@field output string
---@field started_at? number This is when the call started. A replayed call has no start time.
---@field ms? number
---@field waiting_since? number This is set while the call waits for the user's answer.
local Call = {}
Call.__index = Call

---@param event table
---@param is_live boolean
---@return orca.Call
function Call.new(event, is_live)
  local path = type(event.arguments.path) == "string" and event.arguments.path or nil
  local fields =
    { event = event, children = {}, output = "", path = path, started_at = is_live and vim.uv.hrtime() or nil }
  return setmetatable(fields, Call)
end

---@param text string
function Call:progress(text)
  self.output = (self.output .. text):sub(-LIVE_CHARS):gsub("^[\128-\191]+", "")
end

--- Records whether the call waits for the user's answer, and returns whether that is news. The wait does not count as
--- the call's time.
---@param is_waiting boolean
---@return boolean
function Call:set_waiting(is_waiting)
  local since, now = self.waiting_since, vim.uv.hrtime()
  if is_waiting == (since ~= nil) then
    return false
  end
  self.started_at = self.started_at and self.started_at + now - (since or now)
  self.waiting_since = is_waiting and now or nil
  return true
end

---@param result table
function Call:finish(result)
  self:set_waiting(false)
  self.result, self.output, self.ms = result, "", self.started_at and (vim.uv.hrtime() - self.started_at) / 1e6
end

---@return string?
function Call:diff()
  return self.result and self.result.display and self.result.display.diff
end

--- Returns the sentence that says what the user answered to the call, or that they stopped it.
---@return string?
function Call:answer()
  local display = self.result and self.result.display
  return display and display.kind == "answer" and display.text or nil
end

--- Returns the lines of the question, if the call puts one to the user.
---@return string[]?
function Call:question()
  return self.event.name == "ask_user" and words.lines(self.event.inputText or self.event.summary) or nil
end

--- Returns why the user has kept the call from its work, if they have.
---@return string?
function Call:refusal()
  return self.result and (self.result.denial or self.result.isError and self:answer() or nil)
end

---@return [string, string?]
function Call:mark()
  if not self.result then
    return self.waiting_since and { "? ", "OrcaWarning" } or { "… ", "OrcaDim" }
  elseif self:refusal() then
    return { "⊘ ", "OrcaWarning" }
  end
  return self.result.isError and { "✗ ", "OrcaError" } or { "✓ ", "OrcaOk" }
end

---@return [string, string?][]
function Call:head()
  local result, diff, question, refusal = self.result, self:diff(), self:question(), self:refusal()
  local parts = {
    self:mark(),
    { words.one_line(self.event.verb) .. " ", "OrcaTool" },
    { words.one_line(question and question[1] or self.event.summary) },
  }
  local how = result and result.display and result.display.accessLabel or self.event.accessLabel
  if how then
    table.insert(parts, { ("  [%s]"):format(how), "OrcaDim" })
  end
  if diff then
    table.insert(parts, { " +" .. select(2, ("\n" .. diff):gsub("\n%+", "")), "OrcaAdded" })
    table.insert(parts, { " -" .. select(2, ("\n" .. diff):gsub("\n%-", "")), "OrcaRemoved" })
  end
  if refusal then
    table.insert(parts, { "  " .. words.one_line(refusal), "OrcaDim" })
  elseif result and result.isError and self.event.kind == "execute" then -- its cause stands before its exit code
    local said = vim.split(words.plain(result.output:sub(-2000)), "\n+", { trimempty = true })
    local cause = #said > SHORT_DIFF_LINES - 2 and said[#said - 1]
    table.insert(parts, cause and { "  " .. words.cut(words.one_line(cause), 80), "OrcaError" } or nil)
  end
  if self.ms and not (question or refusal) then
    table.insert(parts, { "  " .. words.duration(self.ms), "OrcaDim" })
  end
  return parts
end

---@param parts [string, string?][]
---@return string
local function joined(parts)
  return table.concat(vim.tbl_map(function(part)
    return part[1]
  end, parts))
end

--- Returns the call's row, followed by the rest of its question and the answer, or by its subagent's calls.
---@param indent string
---@return string[]
function Call:rows(indent)
  local rows = { indent .. joined(self:head()) }
  local question, answer = self:question(), self:answer()
  if question and answer then
    for _, line in ipairs(vim.list_extend(vim.list_slice(question, 2), words.lines(answer))) do
      table.insert(rows, indent .. "  " .. line)
    end
  end
  for _, child in ipairs(self.children) do
    vim.list_extend(rows, child:rows(indent .. "  "))
  end
  return rows
end

---@return string[]
function Call:body()
  local input, diff = self.event.inputText, self:diff()
  local output = self.result and (self:refusal() and "" or self.result.output) or self.output
  local text = (diff or words.plain(output)):gsub("^\n+", "")
  local lines = vim.split(text, "\n", { trimempty = true })
  if not self.result then
    return vim.list_slice(lines, math.max(1, #lines - LIVE_LINES + 1))
  elseif diff then -- the file shows what is around a change
    lines = vim.tbl_filter(function(line)
      return line:find("^[-+@]") ~= nil
    end, lines)
  end
  if input and not diff and input ~= self.event.summary then
    lines = vim.list_extend(words.lines(input .. "\n"), lines)
  end
  if #lines > MAX_LINES then
    lines = vim.list_extend(vim.list_slice(lines, 1, MAX_LINES), { words.plural(#lines - MAX_LINES, "more line") })
  end
  return lines
end

---@return orca.Look
function Call:look()
  if self:question() and self:answer() then
    return { lines = self:rows(""), head = self:head() }
  end
  local lines, body, diff, fence = self:rows(""), self:body(), self:diff(), "```"
  for _, line in ipairs(body) do
    local ticks = line:match("^%s*(```+)") or ""
    fence = #ticks >= #fence and ticks .. "`" or fence
  end
  if #body > 0 then
    vim.list_extend(lines, vim.iter({ fence .. (diff and "diff" or ""), body, fence }):flatten():totable())
  end
  local is_worth_a_look = self.ms and (diff or self.result.isError and not self:answer()) and #body <= SHORT_DIFF_LINES
  local fold = self.result and (is_worth_a_look and "open" or "closed")
  return { lines = lines, head = self:head(), colour = diff and "diff" or "OrcaDim", fold = fold }
end

return Call
