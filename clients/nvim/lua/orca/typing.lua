-- Some states of Neovim hold on to a position. If an edit moves the text then, the next key garbles other text.
local task = require("orca.task")

local api = vim.api
local M = {}

local CLOSE_MENU = vim.keycode("<C-x><C-z>")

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

--- Returns whether the splices can be made safely now. It first closes a completion menu that is in the way, and leaves
--- the text as it is. The caller has to wait out any other state that holds a position.
---@async
---@param buf integer
---@param splices orca.Splice[]
---@return boolean is_safe
function M.make_way(buf, splices)
  local function is_typing_here()
    return api.nvim_get_current_buf() == buf and api.nvim_get_mode().mode:find("^[iR]") ~= nil
  end
  local function is_menu_in_the_way()
    return is_typing_here() and is_completing() and moves_cursor(splices)
  end
  if is_menu_in_the_way() then
    api.nvim_feedkeys(CLOSE_MENU, "in", false)
    task.sleep(1)
  end
  local is_held = is_typing_here() and is_inserting_in_block() or is_in_mid_command()
  return not (is_menu_in_the_way() or api.nvim_get_current_buf() == buf and is_held)
end

return M
