-- Shows the plugin's messages where they can be read. In Insert mode, 'showmode' writes over the command line.
local signals = require("orca.signals")
local words = require("orca.words")

local api = vim.api
local M = {}

--- Neither typing nor a later message removes a message from the input before it has stood for this long.
local LEAST_MS = 2000
local MOST_ROWS = 6
local NAMESPACE = api.nvim_create_namespace("orca.remarks")

---@type { text: string, colour: string, said_at: integer }[] These messages stand below the text in the input.
local standing = {}
---@type string?
local last_said

---@param least_age integer
local function remove(least_age)
  local count = #standing
  standing = vim.tbl_filter(function(each)
    return vim.uv.now() - each.said_at < least_age
  end, standing)
  if #standing ~= count then
    signals.send("changed")
  end
end

--- Notifies the user. While they type, the notice is cut to fit, since a longer one would take their next key. In the
--- input, all of the message stands below their text. In a file, it is shown again once they leave Insert mode.
---@param message string
---@param level? integer
function M.say(message, level)
  local is_in_input, is_typing = vim.fn.bufname() == "orca://input", api.nvim_get_mode().mode:find("^[iRt]")
  local colour = (level or 0) >= vim.log.levels.WARN and "OrcaWarning" or "OrcaDim"
  local notice = "Orca: " .. message
  if is_in_input or is_typing then
    notice = words.cut(words.one_line(notice), vim.v.echospace)
  end
  if is_in_input then
    remove(LEAST_MS)
    table.insert(standing, 1, { text = message, colour = colour, said_at = vim.uv.now() })
    signals.send("changed")
  elseif is_typing and vim.o.showmode then
    api.nvim_create_autocmd("InsertLeave", {
      group = api.nvim_create_augroup("orca.remarks", {}),
      once = true,
      callback = vim.schedule_wrap(function()
        api.nvim_echo({ { notice, colour } }, false, {})
      end),
    })
  end
  last_said = message
  vim.notify(notice, level)
end

function M.dismiss()
  remove(0)
end

--- Removes a message that is no longer true, from the input and from the command line.
---@param message string
function M.withdraw(message)
  standing = vim.tbl_filter(function(each)
    return each.text ~= message
  end, standing)
  if last_said == message and vim.fn.getcmdtype() == "" then
    api.nvim_echo({}, false, {})
  end
end

--- Draws the standing messages below the last line of the input, the newest first.
---@param buf integer
---@param columns integer
function M.draw(buf, columns)
  local rows = {}
  for _, each in ipairs(standing) do
    for _, row in ipairs(words.wrapped(each.text, columns, MOST_ROWS)) do
      table.insert(rows, { { row, each.colour } })
    end
  end
  api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
  if #rows > 0 then
    local last = api.nvim_buf_line_count(buf) - 1
    api.nvim_buf_set_extmark(buf, NAMESPACE, last, 0, { virt_lines = vim.list_slice(rows, 1, MOST_ROWS) })
  end
end

signals.on("drafted", function()
  remove(LEAST_MS)
end)

return M
