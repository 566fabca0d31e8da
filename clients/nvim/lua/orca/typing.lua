-- Some states of Neovim hold on to a position. If an edit moves the text then, the next key garbles other text.
local compat = require("orca.compat")
local task = require("orca.task")

local api = vim.api
local M = {}

local CLOSE_MENU = vim.keycode("<C-x><C-z>")

--- For this long after leaving Insert mode, the user is taken to be still at work on the line.
M.PAUSE_MS = 4000

local left_insert = { buf = 0, time = 0 }
api.nvim_create_autocmd("ModeChanged", {
  group = api.nvim_create_augroup("orca.typing", {}),
  pattern = "[iR]*:*",
  callback = function(event)
    left_insert = { buf = event.buf, time = vim.uv.now() }
  end,
})

local function is_completing()
  return vim.fn.complete_info({ "mode" }).mode ~= ""
end

local function is_inserting_in_block()
  return vim.fn.state("o") ~= "" and vim.fn.visualmode() == "\22" and vim.fn.line("'<") == vim.fn.line(".")
end

--- Returns whether the user is in the middle of a command that holds a position. An operator has noted where it starts,
--- and so has a search or a substitution. A range may be typed in numbers.
local function is_in_mid_command()
  local kind = vim.fn.getcmdtype()
  local is_prose = kind == "@" or kind == ":" and vim.fn.getcmdline():find("^[%s'<>,]*Orca ") ~= nil
  return api.nvim_get_mode().mode:find("^no") ~= nil or kind ~= "" and not is_prose
end

---@param splices orca.Splice[]
local function moves_cursor(splices)
  local row = vim.fn.line(".") - 1
  return vim.iter(splices):any(function(splice)
    return splice.from[1] <= row and (splice.to[1] >= row or splice.to[1] - splice.from[1] ~= #splice.lines - 1)
  end)
end

--- Returns whether the user is typing in the buffer.
---@param buf integer
---@return boolean
function M.is_inserting_in(buf)
  return api.nvim_get_current_buf() == buf and api.nvim_get_mode().mode:find("^[iR]") ~= nil
end

--- Returns whether the user is in the middle of something in the buffer that any change of its rows would garble.
---@param buf integer
---@return boolean
function M.holds_position(buf)
  return api.nvim_get_current_buf() == buf
    and (M.is_inserting_in(buf) and is_inserting_in_block() or is_in_mid_command())
end

--- Returns whether the user is typing, or has only just stopped, in a line that the buffer's file no longer has as it is.
--- Loading the file now would send their next keys somewhere else.
---@param buf integer
---@return boolean
function M.is_on_changed_line(buf)
  local has_just_typed = left_insert.buf == buf and vim.uv.now() - left_insert.time < M.PAUSE_MS
  if not (M.is_inserting_in(buf) or has_just_typed and api.nvim_get_current_buf() == buf) then
    return false
  end
  local is_read, on_disk = pcall(vim.fn.readfile, api.nvim_buf_get_name(buf))
  local row = vim.fn.line(".")
  return not is_read
    or vim.iter(compat.diff(api.nvim_buf_get_lines(buf, 0, -1, false), on_disk)):any(function(block)
      return block[1] <= row and row < block[1] + block[2]
    end)
end

--- Returns a function that shows the present completion menu again, so that its keys go on meaning what they mean now.
---@return function
local function remember_menu()
  local menu = vim.fn.complete_info({ "pum_visible", "items", "selected" })
  return function()
    if menu.pum_visible == 0 or api.nvim_get_mode().mode ~= "i" then
      return
    end
    local before, options = api.nvim_get_current_line():sub(1, vim.fn.col(".") - 1), vim.o.completeopt
    local word = (menu.items[menu.selected + 1] or {}).word
    local start = word and vim.endswith(before, word) and #before - #word or vim.fn.match(before, [[\k*$]])
    vim.cmd("noautocmd set completeopt=menuone,noselect")
    vim.fn.complete(start + 1, menu.items)
    vim.o.completeopt = options
    if word then
      api.nvim_select_popupmenu_item(menu.selected, false, false, {})
    end
  end
end

--- Returns whether the splices can be made safely now. It first closes a completion menu that is in the way, and leaves
--- the text as it is. The caller has to wait out any other state that holds a position.
---@async
---@param buf integer
---@param splices orca.Splice[]
---@return boolean is_safe
---@return function reopen_menu The caller calls this once it has made the splices.
function M.make_way(buf, splices)
  local function is_menu_in_the_way()
    return M.is_inserting_in(buf) and is_completing() and moves_cursor(splices)
  end
  local reopen_menu = function() end
  if is_menu_in_the_way() then
    reopen_menu = remember_menu()
    api.nvim_feedkeys(CLOSE_MENU, "in", false)
    task.sleep(1)
  end
  local is_behind = vim.b[buf].orca_awaits_reload and not vim.bo[buf].modified
  local is_held = is_menu_in_the_way() or M.holds_position(buf) or api.nvim_get_current_buf() == buf and is_behind
  return not is_held, reopen_menu
end

return M
