-- Keeps the user's next keys from landing where a picker or a command has left the cursor.
local api = vim.api
local M = {}

--- Notes where the user is, and returns a function that takes them back there, into Insert mode if they were in it.
---@return function
function M.note()
  local win, was_typing = api.nvim_get_current_win(), api.nvim_get_mode().mode:find("^i") ~= nil
  local was_at_end = vim.fn.col(".") == vim.fn.col("$")
  return function()
    if not pcall(api.nvim_set_current_win, win) or not was_typing then -- the window may be gone
      return
    elseif was_at_end then -- while a picker is open, any redraw moves the cursor onto the last character
      api.nvim_win_set_cursor(win, { vim.fn.line("."), vim.fn.col("$") - 1 })
    end
    vim.schedule(function() -- by then, the next picker may have taken the cursor
      if api.nvim_get_current_win() == win and api.nvim_get_mode().mode == "n" then
        vim.cmd.startinsert({ bang = vim.fn.charcol(".") >= vim.fn.charcol("$") - 1 })
      end
    end)
  end
end

--- Calls `go_back` if the user closes the current window, or its tab page, from within. A window that shows a file in
--- the tab page `home` is the user's own, and is not watched.
---@param home integer
---@param go_back function
local function when_closed(home, go_back)
  local win, tab = api.nvim_get_current_win(), api.nvim_get_current_tabpage()
  if tab == home and vim.bo.buftype == "" then
    return
  end
  local is_there = true
  local watch = api.nvim_create_autocmd("WinEnter", {
    callback = vim.schedule_wrap(function() -- Neovim leaves a tab page just before it closes it
      is_there = api.nvim_get_current_win() == win or (tab ~= home and api.nvim_get_current_tabpage() == tab)
    end),
  })
  api.nvim_create_autocmd("WinClosed", {
    pattern = tostring(win),
    once = true,
    callback = function()
      api.nvim_del_autocmd(watch)
      if is_there then
        vim.schedule(go_back)
      end
    end,
  })
end

--- Runs `work`. If the user was typing and it takes the cursor to another buffer, Insert mode ends. It resumes where
--- they were once they close what `work` has opened.
---@async
---@param work async fun(...)
function M.without_stray_typing(work, ...)
  local buf, is_typing = api.nvim_get_current_buf(), api.nvim_get_mode().mode:find("^i") ~= nil
  local home, go_back = api.nvim_get_current_tabpage(), M.note()
  local watch = api.nvim_create_autocmd("InsertLeave", {
    callback = function()
      is_typing = false -- what they type from now on, they have begun themselves
    end,
  })
  local is_done, failure = pcall(work, ...)
  api.nvim_del_autocmd(watch)
  if is_typing and api.nvim_get_current_buf() ~= buf then
    vim.cmd.stopinsert()
    when_closed(home, go_back)
  end
  if not is_done then
    error(failure, 0)
  end
end

return M
