-- Offers files after `@`, and commands after `/`, as they are typed.
local daemon = require("orca.daemon")
local session = require("orca.session")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {}

--- This is the input's `changedtick` after the last change that was not the user's.
local untyped_tick = 0

---@return string? word This is the word before the cursor, or nil if it cannot be completed.
local function typed()
  local row, column = unpack(api.nvim_win_get_cursor(0))
  local before = api.nvim_get_current_line():sub(1, column)
  return row == 1 and before:match("^/%S*$") or (" " .. before):match("%s(@%S*)$")
end

---@async
---@param word string
---@return table[]
local function matches(word)
  local query = vim.fn.strcharpart(word, 1, 200)
  if word:find("^@") then
    return vim.tbl_map(function(file)
      -- The name comes first, since a narrow menu loses the end of a row.
      local folder, name = words.one_line(file.path):match("^(.-)([^/]*/?)$")
      return { word = file.mention, abbr = name, menu = folder, equal = 1 }
    end, session.request("orca/file/search", { query = query }).files)
  end
  local described, items = {}, {}
  for _, command in ipairs(session.request("orca/command/list").commands) do
    described[command.name] = vim.trim(command.hint .. " " .. command.description)
  end
  for name, description in vim.spairs(described) do
    if name:lower():find(query:lower(), 1, true) then
      table.insert(items, { word = "/" .. name, menu = words.cut(words.one_line(description), 50), equal = 1 })
    end
  end
  return items
end

---@async
---@param buf integer
---@param word string
local function offer(buf, word)
  local items = matches(word)
  if api.nvim_get_current_buf() == buf and api.nvim_get_mode().mode:find("^i") and typed() == word then
    vim.fn.complete(api.nvim_win_get_cursor(0)[2] - #word + 1, items)
  end
end

--- Replaces the first `count` lines of the input, or all for -1, and leaves the menu closed until the next key. An open
--- menu would go on in whichever line now has its row.
---@param buf integer
---@param count integer
---@param lines string[]
function M.set_lines(buf, count, lines)
  if api.nvim_get_current_buf() == buf and vim.fn.mode() == "i" then
    vim.fn.complete(vim.fn.col("."), {})
  end
  api.nvim_buf_set_lines(buf, 0, count, true, lines)
  untyped_tick = api.nvim_buf_get_changedtick(buf)
end

---@param buf integer
function M.attach(buf)
  local offered, completeopt
  local function on(events, callback)
    api.nvim_create_autocmd(events, { buffer = buf, callback = callback })
  end
  on({ "TextChangedI", "TextChangedP" }, function()
    local word = api.nvim_buf_get_changedtick(buf) ~= untyped_tick and typed() or nil
    local is_chosen = vim.fn.complete_info({ "selected" }).selected ~= -1
    if word and word ~= offered and not is_chosen and daemon.is_ready() then
      task.run(offer, buf, word)
    end
    offered = word
  end)
  -- In Neovim 0.10 the option is global.
  on("BufEnter", function()
    completeopt, vim.go.completeopt = completeopt or vim.go.completeopt, "menuone,noselect"
  end)
  on("BufLeave", function()
    completeopt, vim.go.completeopt = nil, completeopt or vim.go.completeopt
  end)
  vim.keymap.set("i", "<Tab>", function()
    return vim.fn.pumvisible() == 1 and "<C-n>" or "<Tab>"
  end, { buffer = buf, expr = true, desc = "Next match" })
end

return M
