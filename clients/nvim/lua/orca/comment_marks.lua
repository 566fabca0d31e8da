-- Draws comments in a buffer: a sign on their lines, and their text in virtual lines below.
local text = require("orca.text")
local typing = require("orca.typing")
local views = require("orca.views")
local words = require("orca.words")

local api = vim.api
local M = {}

local NAMESPACE = api.nvim_create_namespace("orca.comments")
local LOOKS = {
  user = { sign = "»", colour = "OrcaComment", name = "You" },
  agent = { sign = "◆", colour = "OrcaFinding", name = "Orca" },
}
--- The sign of a change has a higher priority, since it says whether the change can be undone.
local SIGN_PRIORITY = 100
local SIGN_CELLS = 2
local LEAST_CELLS, MOST_CELLS = 20, 100
local MAX_ROWS = 15

--- For each buffer, this holds the comments that are drawn there, each with the extmark that covers its lines.
---@type table<integer, { comment: table, mark: integer }[]>
local drawn = {}

--- Returns how many cells a virtual line may have in the narrowest window of the buffer. Returns nil if the buffer is
--- being compared, since virtual lines would put the panes out of step.
---@param buf integer
---@param is_signed boolean This says whether the buffer has a sign column already.
---@return integer?
local function room(buf, is_signed)
  local cells = MOST_CELLS
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    if vim.wo[win].diff then
      return nil
    end
    local margin = vim.fn.getwininfo(win)[1].textoff + (is_signed and 0 or SIGN_CELLS)
    cells = math.min(cells, api.nvim_win_get_width(win) - margin)
  end
  return math.max(LEAST_CELLS, cells)
end

---@param comment table
---@return string
local function heading(comment)
  return ("#%s %s · %s"):format(comment.commentId, LOOKS[comment.author].name, comment.statusLabel)
end

---@param comment table
---@param cells integer
---@return [string, string][][]
local function virtual_lines(comment, cells)
  local colour, head = LOOKS[comment.author].colour, "╭ " .. heading(comment)
  local is_finding = comment.author == "agent" and comment.status == "waiting"
  local hint = is_finding and "  :Orca comments fix, or dismiss" or ""
  local lines = { { { head, colour }, { api.nvim_strwidth(head .. hint) <= cells and hint or "", "OrcaDim" } } }
  local function add(said, text_colour, where_the_rest_is)
    local rows = words.wrapped(said, cells - 2, MAX_ROWS + 1)
    for index, row in ipairs(rows) do
      local chunk = index > MAX_ROWS and { "… " .. where_the_rest_is, "OrcaDim" } or { row, text_colour }
      table.insert(lines, { { "│ ", colour }, chunk })
    end
  end
  local rest = comment.author == "user" and ":Orca comment has the rest" or "The chat has the rest"
  add(comment.shownText, comment.status == "answered" and "OrcaDim" or colour, rest)
  if comment.reply then
    add("Orca: " .. comment.reply, "OrcaReply", "The chat has the rest")
  end
  lines[#lines][1][1] = "╰ "
  return lines
end

---@param document orca.Document
---@param comments table[]
local function redraw(document, comments)
  local buf = document.buf
  local is_signed = #api.nvim_buf_get_extmarks(buf, -1, 0, -1, { type = "sign", limit = 1 }) > 0
  -- A first sign would push the line being typed to the right.
  local may_sign = is_signed or not typing.is_inserting_in(buf)
  local cells, below = room(buf, is_signed), {}
  local to_point, last_row = text.locator(buf, document.has_cr), api.nvim_buf_line_count(buf) - 1
  api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
  drawn[buf] = #comments > 0 and {} or nil
  for _, comment in ipairs(comments) do
    local look = LOOKS[comment.author]
    local first = math.min(to_point(comment.range.start)[1], last_row)
    local last = math.min(to_point(comment.range["end"])[1], last_row)
    local mark = api.nvim_buf_set_extmark(buf, NAMESPACE, first, 0, {
      end_row = last,
      end_right_gravity = true,
      sign_text = may_sign and look.sign or nil,
      sign_hl_group = may_sign and look.colour or nil,
      priority = SIGN_PRIORITY,
      virt_text = not cells and { { " " .. heading(comment), look.colour } } or nil,
    })
    table.insert(drawn[buf], { comment = comment, mark = mark })
    below[last] = cells and vim.list_extend(below[last] or {}, virtual_lines(comment, cells))
  end
  for row, lines in pairs(below) do
    api.nvim_buf_set_extmark(buf, NAMESPACE, row, 0, { virt_lines = lines })
  end
end

--- Replaces the comments that are drawn in a document. The line that is being typed stays where it is on the screen.
---@param document orca.Document
---@param comments table[] Their ranges must be for the document's present text.
function M.draw(document, comments)
  if typing.is_inserting_in(document.buf) then
    views.hold_cursor(function()
      redraw(document, comments)
    end)
  else
    redraw(document, comments)
  end
end

--- Returns the loaded buffers in which comments are drawn.
---@return integer[]
function M.buffers()
  return vim.tbl_filter(api.nvim_buf_is_loaded, vim.tbl_keys(drawn))
end

--- Returns the comments that are drawn on any of these lines, each with its lines as they are now. All lines are
--- counted from 1.
---@param buf integer
---@param first integer
---@param last integer
---@return { comment: table, first: integer, last: integer }[]
function M.in_lines(buf, first, last)
  local found = {}
  for _, each in ipairs(drawn[buf] or {}) do
    local row, _, details = unpack(api.nvim_buf_get_extmark_by_id(buf, NAMESPACE, each.mark, { details = true }))
    if details and row < last and details.end_row + 1 >= first then
      table.insert(found, { comment = each.comment, first = row + 1, last = details.end_row + 1 })
    end
  end
  return found
end

return M
