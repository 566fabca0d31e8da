-- Where the user is working, and what buffers are called on the wire.
local M = {}

local UNTITLED = "untitled:buffer-"

--- Returns the buffer's URI, or nil for a buffer that is no document, such as a terminal or a plugin's window.
---@param buf integer
---@return string?
function M.uri(buf)
  local name = vim.api.nvim_buf_get_name(buf)
  if vim.bo[buf].buftype ~= "" or name:find("^%a[%w+.-]+://") then
    return nil
  end
  return name == "" and UNTITLED .. buf or vim.uri_from_fname(name)
end

--- Returns the buffer of `uri`. It adds an unloaded buffer if there is none.
---@param uri string
---@return integer
function M.buffer(uri)
  return tonumber(uri:match("^untitled:buffer%-(%d+)$")) --[[@as integer?]] or vim.uri_to_bufnr(uri)
end

---@param uri string
---@return string
function M.label(uri)
  return uri:find("^file:") and vim.fn.fnamemodify(vim.uri_to_fname(uri), ":~:.") or "[No Name]"
end

--- Returns the window with a document that the user is in, or was in last.
---@return integer?
function M.window()
  local windows = { vim.fn.win_getid(), vim.fn.win_getid(vim.fn.winnr("#")), unpack(vim.api.nvim_tabpage_list_wins(0)) }
  return vim.iter(windows):find(function(win)
    return win ~= 0 and M.uri(vim.api.nvim_win_get_buf(win)) ~= nil
  end)
end

--- Goes to the window with a document that the user was in last, and makes a window if there is none.
function M.enter_window()
  local win = M.window()
  if win then
    vim.api.nvim_set_current_win(win)
  else
    vim.cmd("topleft vnew")
  end
end

--- Takes the user to a document.
---@param uri string
---@param line? integer This is counted from 1.
---@param column? integer
function M.show(uri, line, column)
  local buf = M.buffer(uri)
  if vim.api.nvim_get_current_buf() ~= buf and vim.fn.win_gotoid(vim.fn.bufwinid(buf)) == 0 then
    M.enter_window()
    vim.bo[buf].buflisted = true
    vim.cmd("hide buffer " .. buf)
  elseif line then
    vim.cmd("normal! m'")
  end
  if line then
    vim.fn.cursor(line, (column or 0) + 1)
    vim.cmd("normal! zv")
  end
end

--- Returns the folder that a chat should work in. That is the working directory, unless it is plainly not the project
--- of the current file. Then it is the file's repository or folder.
---@return string
function M.root()
  local win = M.window()
  local cwd = vim.fs.normalize(win and vim.fn.getcwd(win) or vim.fn.getcwd())
  local file = vim.fs.normalize(win and vim.api.nvim_buf_get_name(vim.api.nvim_win_get_buf(win)) or "")
  -- Git starts its editor in the checkout, but the message of a worktree or a submodule lies in another repository.
  local is_gits_editor = vim.env.GIT_INDEX_FILE ~= nil and vim.endswith(file, "/COMMIT_EDITMSG")
  if file == "" or is_gits_editor or (vim.startswith(file, cwd .. "/") and cwd ~= vim.fs.normalize("~")) then
    return cwd
  end
  local folder = vim.fs.root(file, ".git") or vim.fs.dirname(file)
  return vim.fn.isdirectory(folder) == 1 and folder or cwd
end

--- Returns whether the file has a swap file. That may hold work, which the user would not hear of if the file were
--- loaded without their asking.
---@param path string
---@return boolean
function M.has_swap_file(path)
  local in_own_folder = path:gsub("[/\\:]", "%%") .. ".sw"
  local beside = vim.fs.joinpath(vim.fs.dirname(path), "." .. vim.fs.basename(path) .. ".swp")
  return vim.uv.fs_stat(beside) ~= nil
    or vim.iter(vim.fn.swapfilelist()):any(function(name)
      return vim.startswith(vim.fs.basename(name), in_own_folder)
    end)
end

return M
