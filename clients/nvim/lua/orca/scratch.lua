-- The plugin's own buffers and windows, and its colours.
local api = vim.api
local M = {}

local LINKS = {
  OrcaPrompt = "Title",
  OrcaDim = "Comment",
  OrcaTool = "Function",
  OrcaKey = "Special",
  OrcaOk = "DiagnosticOk",
  OrcaWarning = "DiagnosticWarn",
  OrcaUncertain = "DiagnosticHint",
  OrcaComment = "DiagnosticInfo",
  OrcaFinding = "DiagnosticWarn",
  OrcaReply = "DiagnosticOk",
  OrcaError = "DiagnosticError",
  OrcaAdded = "Added",
  OrcaRemoved = "Removed",
  OrcaAddedLine = "DiffAdd",
  OrcaAddedText = "DiffText",
  OrcaRemovedLine = "DiffDelete",
}
local WINDOW_OPTIONS = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  statuscolumn = "",
  colorcolumn = "",
  spell = false,
  list = false,
  diff = false,
  cursorline = false,
  scrollbind = false,
  cursorbind = false,
  wrap = true,
  linebreak = true,
  breakindent = true,
  conceallevel = 0,
  scrolloff = 0,
  winfixwidth = true,
  winfixbuf = true,
  winhighlight = "markdownError:NONE", -- the underscore in snake_case
}

local function link_colours()
  for name, target in pairs(LINKS) do
    api.nvim_set_hl(0, name, { link = target, default = true })
  end
  api.nvim_set_hl(0, "OrcaRemovedText", { strikethrough = true, default = true })
end

link_colours()
api.nvim_create_autocmd("ColorScheme", { group = api.nvim_create_augroup("orca.colours", {}), callback = link_colours })

--- Makes and returns a buffer that is never saved, and that runs no modeline.
---@param name string
---@param filetype string
---@return integer
function M.buffer(name, filetype)
  name = "orca://" .. name
  if vim.fn.bufexists(name) == 1 then -- unloaded, or brought back by a session file
    api.nvim_buf_delete(vim.fn.bufadd(name), { force = true })
  end
  local buf = api.nvim_create_buf(false, true)
  vim.bo[buf].modeline = false
  api.nvim_buf_set_name(buf, name)
  vim.bo[buf].filetype = filetype
  return buf
end

---@param buf? integer
---@return boolean
function M.is_usable(buf)
  return buf ~= nil and api.nvim_buf_is_loaded(buf)
end

--- Replaces the rows from `first` to before `last` in a buffer that the user cannot change.
---@param buf integer
---@param first integer
---@param last integer
---@param lines string[]
function M.write(buf, first, last, lines)
  vim.bo[buf].undolevels, vim.bo[buf].modifiable = -1, true
  api.nvim_buf_set_lines(buf, first, last, true, lines)
  vim.bo[buf].modifiable = false
end

--- Sets options for this window and its buffer alone.
---@param win integer
---@param options table<string, any>
function M.set(win, options)
  for name, value in pairs(options) do
    api.nvim_set_option_value(name, value, { win = win, scope = "local" })
  end
end

--- Puts `text` into the window's status line, in place of a buffer name and a cursor position that mean nothing there.
--- A status line that the user has set, or that all windows share, stays as it is.
---@param win integer
---@param text string
function M.set_bar(win, text)
  local is_default = vim.go.statusline == api.nvim_get_option_info2("statusline", {}).default
  if is_default and vim.o.laststatus ~= 3 and api.nvim_win_get_config(win).relative == "" then
    M.set(win, { statusline = text .. " %<" })
  end
end

--- Opens a window for `buf` and returns it, without moving the cursor there.
---@param buf integer
---@param place vim.api.keyset.win_config
---@param options table<string, any>
---@return integer
function M.window(buf, place, options)
  local win = api.nvim_open_win(buf, false, place)
  M.set(win, vim.tbl_extend("force", WINDOW_OPTIONS, options))
  return win
end

--- Closes one of the plugin's windows. If it is the last one, as after `:only`, the latest file takes its place.
---@param win integer
function M.close(win)
  if pcall(api.nvim_win_close, win, true) then
    return
  end
  local listed = vim.fn.getbufinfo({ buflisted = 1 })
  table.sort(listed, function(one, other)
    return one.lastused > other.lastused
  end)
  vim.cmd(listed[1] and "sbuffer " .. listed[1].bufnr or "new")
  api.nvim_win_close(win, true)
end

--- Returns the window that shows `buf` in this tab page, or nil.
---@param buf? integer
---@return integer?
function M.window_of(buf)
  local win = buf and vim.fn.bufwinid(buf) or -1
  return win ~= -1 and win or nil
end

return M
