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
---@field is_asking? boolean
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

--- Records whether the call waits for the user's answer. Its timer restarts, so that the wait is not counted.
---@param is_asking boolean
function Call:set_asking(is_asking)
  self.is_asking, self.started_at = is_asking, vim.uv.hrtime()
end

---@param result table
function Call:finish(result)
  self.result, self.output, self.ms = result, "", self.started_at and (vim.uv.hrtime() - self.started_at) / 1e6
end

---@return string?
function Call:diff()
  return self.result and self.result.display and self.result.display.diff
end

---@return [string, string?][]
function Call:head()
  local result, diff = self.result, self:diff()
  local mark = self.is_asking and { "? ", "OrcaWarning" } or { "… ", "OrcaDim" }
  local parts = {
    result and (result.denial and { "⊘ ", "OrcaWarning" } or result.isError and { "✗ ", "OrcaError" } or {
      "✓ ",
      "OrcaOk",
    }) or mark,
    { words.one_line(self.event.verb) .. " ", "OrcaTool" },
    { words.one_line(self.event.summary) },
  }
  local how = result and result.display and result.display.accessLabel or self.event.accessLabel
  if how then
    table.insert(parts, { ("  [%s]"):format(how), "OrcaDim" })
  end
  if diff then
    table.insert(parts, { " +" .. select(2, ("\n" .. diff):gsub("\n%+", "")), "OrcaAdded" })
    table.insert(parts, { " -" .. select(2, ("\n" .. diff):gsub("\n%-", "")), "OrcaRemoved" })
  end
  if result and result.denial then
    table.insert(parts, { "  " .. words.one_line(result.denial), "OrcaDim" })
  elseif result and result.isError and self.event.kind == "execute" then -- its cause stands before its exit code
    local said = vim.split(words.plain(result.output:sub(-2000)), "\n+", { trimempty = true })
    local cause = #said > SHORT_DIFF_LINES - 2 and said[#said - 1]
    table.insert(parts, cause and { "  " .. words.cut(words.one_line(cause), 80), "OrcaError" } or nil)
  end
  return vim.list_extend(parts, { self.ms and { "  " .. words.duration(self.ms), "OrcaDim" } })
end

---@param parts [string, string?][]
---@return string
local function joined(parts)
  return table.concat(vim.tbl_map(function(part)
    return part[1]
  end, parts))
end

--- Returns the call's row, followed by the rows of its subagent's calls.
---@param indent string
---@return string[]
function Call:rows(indent)
  local rows = { indent .. joined(self:head()) }
  for _, child in ipairs(self.children) do
    vim.list_extend(rows, child:rows(indent .. "  "))
  end
  return rows
end

---@return string[]
function Call:body()
  local input, diff = self.event.inputText, self:diff()
  local output = self.result and (self.result.denial and "" or self.result.output) or self.output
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
  local lines, body, diff, fence = self:rows(""), self:body(), self:diff(), "```"
  for _, line in ipairs(body) do
    local ticks = line:match("^%s*(```+)") or ""
    fence = #ticks >= #fence and ticks .. "`" or fence
  end
  if #body > 0 then
    vim.list_extend(lines, vim.iter({ fence .. (diff and "diff" or ""), body, fence }):flatten():totable())
  end
  local is_worth_a_look = self.ms and (diff or self.result.isError) and #body <= SHORT_DIFF_LINES
  local fold = self.result and (is_worth_a_look and "open" or "closed")
  return { lines = lines, head = self:head(), colour = diff and "diff" or "OrcaDim", fold = fold }
end

return Call
