-- The buffer in which the user writes a prompt, and what they have attached to it.
local completion = require("orca.completion")
local places = require("orca.places")
local scratch = require("orca.scratch")
local signals = require("orca.signals")
local task = require("orca.task")
local typing = require("orca.typing")

local api = vim.api
local M = {}

local NAMESPACE = api.nvim_create_namespace("orca.input")

---@class orca.Chip A chip is something attached to the input: a file, lines of a buffer, an image or a text.
---@field given table This is the attachment as it was when it was added.
---@field buf? integer
---@field mark? integer This extmark makes the attached lines follow edits until they are sent.
---@field is_for_text? boolean This is true if it came back with a text, and so goes with no other prompt.

---@type integer?
M.buf = nil
---@type orca.Chip[]
local chips = {}
--- This is when the text in the input was begun, in milliseconds. It is nil while the input is empty.
---@type number?
local begun_at = nil

--- Returns the input's buffer. It makes one if there is none, or if the user has deleted it.
---@return integer
function M.buffer()
  if not scratch.is_usable(M.buf) then
    M.buf = scratch.buffer("input", "orca-input")
    completion.attach(M.buf)
    api.nvim_buf_attach(M.buf, false, {
      on_lines = function()
        begun_at = M.text() ~= "" and (begun_at or vim.uv.now()) or nil
        signals.send("drafted")
      end,
    })
  end
  return M.buf
end

--- Returns an attachment for the whole lines from `first` to `last` of a buffer, counted from 1.
---@param buf integer
---@param first integer
---@param last integer
---@return table
function M.lines_of(buf, first, last)
  local range = { start = { line = first - 1, character = 0 }, ["end"] = { line = last, character = 0 } }
  local lines = table.concat(api.nvim_buf_get_lines(buf, first - 1, last, false), "\n")
  return { uri = places.uri(buf), range = range, lines = lines }
end

---@param attachment table
---@param is_for_text? boolean
function M.attach(attachment, is_for_text)
  local chip, range = { given = attachment, is_for_text = is_for_text }, attachment.range
  local buf = range and places.buffer(attachment.uri)
  if range and scratch.is_usable(buf) then
    local extent = { end_row = range["end"].line, strict = false }
    chip.buf, chip.mark = buf, api.nvim_buf_set_extmark(buf, NAMESPACE, range.start.line, 0, extent)
  end
  table.insert(chips, chip)
  signals.send("drafted")
  signals.send("changed")
end

--- Returns the attachments. Selected lines that their extmark has lost, as in a reload, are for the daemon to find.
---@return table[]
function M.attachments()
  return vim.tbl_map(function(chip)
    local at = scratch.is_usable(chip.buf)
      and api.nvim_buf_get_extmark_by_id(chip.buf, NAMESPACE, chip.mark, { details = true })
    local now = at and at[1] and M.lines_of(chip.buf, at[1] + 1, math.max(at[1] + 1, at[3].end_row))
    return now and now.lines == chip.given.lines and now or chip.given
  end, chips)
end

---@return string
function M.text()
  return scratch.is_usable(M.buf) and table.concat(api.nvim_buf_get_lines(M.buf, 0, -1, true), "\n") or ""
end

--- Returns how long ago the text was begun. If that was before a question came, the text is no answer.
---@return number
function M.typing_seconds()
  return (vim.uv.now() - (begun_at or vim.uv.now())) / 1000
end

--- Returns the text and attachments in the input, and leaves the input empty.
---@return orca.Draft
function M.take()
  local text = vim.trim(M.text())
  local indent = text:find("\n") and M.text():match("^%s*"):match("[^\n]*$") or "" -- pasted code needs that of its first line
  local draft = { text = indent .. text, attachments = M.detach() }
  completion.set_lines(M.buffer(), -1, {})
  return draft
end

---@return table[] attachments These are the attachments that were removed.
function M.detach()
  local attachments = M.attachments()
  for _, chip in ipairs(chips) do
    if scratch.is_usable(chip.buf) then
      api.nvim_buf_del_extmark(chip.buf, NAMESPACE, chip.mark)
    end
  end
  chips = {}
  signals.send("drafted")
  signals.send("changed")
  return attachments
end

--- Removes the attachments for a prompt that is not written in the input. Those of the input's own text stay.
---@return table[]
function M.detach_loose()
  local kept, loose = {}, {}
  for _, chip in ipairs(chips) do
    table.insert(chip.is_for_text and M.text() ~= "" and kept or loose, chip)
  end
  chips = loose
  local attachments = M.detach()
  chips = kept
  signals.send("changed")
  return attachments
end

---@async
---@param draft orca.Draft
local function put_above(draft)
  while api.nvim_get_current_buf() == M.buf and (typing.holds_position(M.buf) or vim.fn.mode():find("^[vV\22]")) do
    task.sleep(50) -- the rest of that command would act on the wrong line
  end
  local buf = M.buffer()
  local is_empty = M.text() == ""
  local lines = vim.split(draft.text, "\n")
  completion.set_lines(buf, is_empty and -1 or 0, lines)
  begun_at = begun_at and 0
  for _, win in ipairs(is_empty and vim.fn.win_findbuf(buf) or {}) do
    api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
  end
  for _, attachment in ipairs(draft.attachments) do
    M.attach(attachment, draft.text ~= "")
  end
end

--- Puts a draft back into the input, above whatever is being typed there. If the input was empty, the cursor goes to
--- the end of the draft. The text was written earlier, so it answers no question.
---@param draft orca.Draft
function M.give_back(draft)
  task.run(put_above, draft)
end

signals.on("unsent", M.give_back)

return M
