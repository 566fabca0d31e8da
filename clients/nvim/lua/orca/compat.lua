-- What differs between Neovim 0.10 and later versions.
local M = {}

local is_old = vim.fn.has("nvim-0.11") == 0
local old = vim --[[@as any]]

--- Returns how many bytes the first `units` UTF-16 units of `line` take, or the length of the line if it is shorter.
---@param line string
---@param units integer
---@return integer
function M.byte_column(line, units)
  if not is_old then
    return vim.str_byteindex(line, "utf-16", units, false)
  end
  local is_within, bytes = pcall(old.str_byteindex, line, units, true)
  return is_within and bytes or #line
end

--- Runs `work` with `buf` as the current buffer. It avoids `nvim_buf_call` where it can, because in Neovim 0.10 that
--- takes the end of the line out of a selection, even in the current buffer.
---@param buf integer
---@param work function
function M.in_buffer(buf, work)
  if buf == vim.api.nvim_get_current_buf() then
    work()
  else
    vim.api.nvim_buf_call(buf, work)
  end
end

--- Starts a language client that is attached to no buffer.
---@param config vim.lsp.ClientConfig
---@return integer? id
function M.start_client(config)
  if is_old then
    return (old.lsp.start_client(config))
  end
  return vim.lsp.start(config, {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
end

--- Calls one of a client's methods, which in 0.10 take no `self`.
---@param client vim.lsp.Client
---@param name "request"|"notify"
---@return boolean is_sent, integer? id
function M.send(client, name, ...)
  if is_old then
    return client[name](...)
  end
  return client[name](client, ...)
end

--- Returns whether the server has announced the method `name`. Neovim's own check is not enough, since in 0.10 a method
--- that Neovim does not know counts as supported.
---@param client vim.lsp.Client
---@param name string This is the method without its `textDocument/`, such as `rename`.
---@param buf integer
---@return boolean
function M.offers(client, name, buf)
  local any, method =
    client, --[[@as any]]
    "textDocument/" .. name
  if (client.server_capabilities or {})[name .. "Provider"] then
    return true
  end
  return is_old and any.dynamic_capabilities:supports(method, { bufnr = buf })
    or not is_old and any:supports_method(method, buf)
end

--- Returns the blocks of lines that differ, each as its first line and its length in `before`, and the same in `after`.
---@param before string[]
---@param after string[]
---@return integer[][]
function M.diff(before, after)
  local one, other = table.concat(before, "\n") .. "\n", table.concat(after, "\n") .. "\n"
  return (old.text.diff or old.diff)(one, other, { result_type = "indices", algorithm = "histogram", linematch = 60 })
end

---@return string
function M.log_path()
  return is_old and old.lsp.get_log_path() or vim.lsp.log.get_filename()
end

return M
