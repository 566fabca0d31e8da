-- Turns numbers and untrusted text into what is shown.
local M = {}

-- Controls, unusual spaces, and the characters that hide or reorder text, as UTF-8.
local HIDDEN = {
  "[%z\1-\8\11-\31\127]",
  "\194[\128-\160\173]",
  "\216\156",
  "\226\128[\128-\143\168-\175]",
  "\226\129[\159-\175]",
  "\227\128\128",
  "\239\187\191",
  "\243\160[\128\129].",
}

--- Returns a piece of one line with its hidden characters written out, as in `\u202e`. The daemon's text comes ready,
--- so this is only for what the plugin holds exactly: paths from URIs, ids, prompts and the text of buffers.
---@param text string
---@return string
function M.written_out(text)
  for _, pattern in ipairs(HIDDEN) do
    text = text:gsub(pattern, function(char)
      local code = #char == 1 and char:byte() or vim.fn.char2nr(char)
      return (code > 0xFFFF and "\\U%08x" or "\\u%04x"):format(code)
    end)
  end
  return text
end

--- Returns a command's output without a terminal's colours and cursor moves.
---@param output string
---@return string
function M.plain(output)
  return (output:gsub("\27%[[0-?]*[ -/]*[@-~]", ""):gsub("\r\n?", "\n"))
end

---@param text string
---@return string[]
function M.lines(text)
  return vim.split(text, "\r?\n")
end

---@param text string
---@return string
function M.one_line(text)
  return M.written_out((text:gsub("[\r\n\t]+", " ")))
end

---@param text string
---@param cells integer
---@return string
function M.cut(text, cells)
  if vim.api.nvim_strwidth(text) <= cells then
    return text
  end
  text = vim.fn.strcharpart(text, 0, cells - 1)
  while text ~= "" and vim.api.nvim_strwidth(text) >= cells do
    text = vim.fn.strcharpart(text, 0, vim.fn.strchars(text) - 1)
  end
  return text .. "…"
end

--- Returns `text` as rows of at most `cells` cells, which break at spaces where they can. It stops after `most` rows.
---@param text string
---@param cells integer
---@param most integer
---@return string[]
function M.wrapped(text, cells, most)
  local rows = {}
  for _, line in ipairs(M.lines((text:gsub("\t", "    ")))) do
    repeat
      local row = vim.fn.strcharpart(line, 0, cells, true)
      while vim.api.nvim_strwidth(row) > cells do
        row = vim.fn.strcharpart(row, 0, vim.fn.strchars(row, true) - 1, true)
      end
      if line:find("^%S", #row + 1) then
        row = row:match("^(.*%S) ") or row
      end
      table.insert(rows, row)
      line = line:sub(#row + 1):gsub("^ +", "")
    until line == "" or #rows == most
    if #rows == most then
      break
    end
  end
  return rows
end

--- Returns `text` as one line that is safe in a winbar or statusline, where `%` starts an expression.
---@param text string
---@return string
function M.literal(text)
  return (M.one_line(text):gsub("%%", "%%%%"))
end

---@param number integer
---@return string
function M.count(number)
  if number < 1000 then
    return tostring(number)
  end
  return number < 1e6 and ("%.1fk"):format(number / 1e3) or ("%.2fM"):format(number / 1e6)
end

---@param number integer
---@param noun string
---@return string
function M.plural(number, noun)
  return ("%d %s%s"):format(number, noun, number == 1 and "" or "s")
end

---@param ms number
---@return string
function M.duration(ms)
  return ms < 1000 and ("%d ms"):format(math.max(1, ms)) or ("%.1f s"):format(ms / 1000)
end

--- Returns the Ex command that does what a notice's remedy asks for.
---@param remedy { command: string }
---@return string
function M.remedy_command(remedy)
  return ":Orca " .. remedy.command:sub(2)
end

--- Returns the text of a notice, with the plugin's own command in place of any advice for a shell.
---@param event { message: string, remedy: { text: string, label: string, command: string, warning: string? }? }
---@return string
function M.notice(event)
  local remedy = event.remedy
  if not remedy then
    return event.message
  end
  local warning = remedy.warning and "\nIf you do: " .. remedy.warning or ""
  return ("%s\n%s with %s%s"):format(remedy.text, remedy.label, M.remedy_command(remedy), warning)
end

--- Returns a sentence that tells the user what to do after an error.
---@param event { needsSetup: boolean?, canRetry: boolean?, code: string? }
---@return string
function M.advice(event)
  if event.code == "attachment" then
    return "Nothing was sent. Correct the prompt with :Orca ask, or use :Orca detach."
  elseif event.canRetry == false then
    return "Nothing was sent."
  end
  return event.needsSetup and ":Orca provider sets up a model." or ":Orca retry goes on."
end

return M
