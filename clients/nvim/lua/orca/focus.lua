-- Keeps the user's next keys from landing where a picker or a command has left the cursor.
local api = vim.api
local M = {}

--- Notes where the user is, and returns a function that takes them back there, into Insert mode if they were in it.
---@return function
function M.note()
  local win, was_typing = api.nvim_get_current_win(), api.nvim_get_mode().mode:find("^i") ~= nil
  return function()
    if not pcall(api.nvim_set_current_win, win) or not was_typing then -- the window may be gone
      return
    end
    vim.schedule(function() -- by then, the next picker may have taken the cursor
      if api.nvim_get_current_win() == win and api.nvim_get_mode().mode == "n" then
        vim.cmd.startinsert({ bang = vim.fn.charcol(".") >= vim.fn.charcol("$") - 1 })
      end
    end)
  end
end

--- Runs `work`. If the user was typing and it takes the cursor to another buffer, Insert mode ends.
---@async
---@param work async fun(...)
function M.without_stray_typing(work, ...)
  local buf, is_typing = api.nvim_get_current_buf(), api.nvim_get_mode().mode:find("^i") ~= nil
  local watch = api.nvim_create_autocmd("InsertLeave", {
    callback = function()
      is_typing = false -- what they type from now on, they have begun themselves
    end,
  })
  local is_done, failure = pcall(work, ...)
  api.nvim_del_autocmd(watch)
  if is_typing and api.nvim_get_current_buf() ~= buf then
    vim.cmd.stopinsert()
  end
  if not is_done then
    error(failure, 0)
  end
end

return M
