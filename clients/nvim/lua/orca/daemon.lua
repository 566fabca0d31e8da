-- The connection to the daemon, as a client of the built-in LSP.
local compat = require("orca.compat")
local config = require("orca.config")
local places = require("orca.places")
local signals = require("orca.signals")
local task = require("orca.task")

local M = {}

local VERSION = "0.3.0"
local OLDEST_DAEMON = VERSION
--- A daemon that ends again within this time is not started once more.
local CRASH_WINDOW_MS = 60000

--- These are the built-in slash commands that the plugin carries out, each as the `:Orca` command of its name.
local SLASH_COMMANDS = vim.split(
  "new isolated discard sessions rewind fork rename export mode model effort provider review keep undo redo undone"
    .. " trust mcp subagents processes comments commit-message",
  " "
)

---@class orca.Link
---@field rpc? vim.lsp.rpc.PublicClient
---@field is_ready? boolean
---@field farewell? string|false This is set once the end is expected: to a message for the user, or to false.
---@field waiting table<function, true> These resume the tasks that must be woken if the daemon ends.

---@type orca.Link?
local link
local crashed_at = -math.huge
---@type table<string, async fun(params: any): any>
local handlers = {}

--- Runs before each request. `orca.documents` replaces it, so that the daemon has the newest text.
M.before_request = function() end

--- Registers the handler of a message from the daemon. The handler of a request may wait, and returns the answer, or
--- nil and an error.
---@param method string
---@param handler async fun(params: any): any, lsp.ResponseError?
function M.handle(method, handler)
  handlers[method] = handler
end

---@return boolean
function M.is_ready()
  return link ~= nil and link.is_ready == true
end

--- Removes JSON's nulls from `value` in place, and returns it. Neovim 0.12 keeps them, and they are true in Lua.
local function without_nulls(value)
  if type(value) == "table" then
    for key, each in pairs(value) do
      value[key] = without_nulls(each)
    end
  end
  if value ~= vim.NIL then
    return value
  end
end

---@async
---@param on orca.Link
---@param start? fun(resume: function)
local function wait(on, start)
  local failure, result = task.await(function(resume)
    on.waiting[resume] = true
    if start then
      start(function(...)
        if on.waiting[resume] then
          on.waiting[resume] = nil
          resume(...)
        end
      end)
    end
  end)
  return failure and error(failure) or result
end

---@param on orca.Link
---@param failure? orca.Failure
local function wake_all(on, failure)
  local waiting = on.waiting
  on.waiting = {}
  for resume in pairs(waiting) do
    resume(failure)
  end
end

---@param ended orca.Link
---@param problem? string
local function on_end(ended, problem)
  if link == ended then
    link = nil
    signals.send("stopped", problem)
    wake_all(ended, {})
  end
end

--- Returns a message for the user if `version` is too old for the plugin, and otherwise nil.
---@param version? string
---@return string?
local function complaint_about(version)
  local problem = "This plugin needs orca-daemon %s or later, and `%s` is %s. Upgrade it (:help orca-install)."
  local is_too_old = version and vim.version.lt(version, OLDEST_DAEMON)
  return is_too_old and problem:format(OLDEST_DAEMON, config.options.cmd[1], version) or nil
end

--- Asks a daemon that did not start for its version, since an old one refuses our arguments.
---@return string?
local function installed_version()
  local is_run, process = pcall(vim.system, { vim.fn.exepath(vim.fs.normalize(config.options.cmd[1])), "--version" })
  return is_run and (process:wait(5000).stdout or ""):match("^orca%-daemon (%d+%.%d+%.%d+)") or nil
end

---@param ended orca.Link
---@param how string
local function on_exit(ended, how)
  if ended.farewell ~= nil or vim.v.exiting ~= vim.NIL then
    on_end(ended, ended.farewell or nil)
  elseif link == ended and ended.is_ready and vim.uv.now() - crashed_at > CRASH_WINDOW_MS then
    crashed_at = vim.uv.now()
    on_end(ended, "The daemon ended. Starting it again.")
    signals.send("lost")
  elseif link == ended then
    local too_old = not ended.is_ready and complaint_about(installed_version())
    on_end(ended, too_old or ("The daemon ended (%s). Try :Orca restart or :Orca log"):format(how))
  end
end

---@param new orca.Link
---@param dispatchers vim.lsp.rpc.Dispatchers
local function spawn(new, dispatchers)
  local function ours_or(theirs)
    return function(method, params)
      if not handlers[method] then
        return theirs(method, params)
      elseif link ~= new then
        return vim.NIL
      end
      return handlers[method](without_nulls(params))
    end
  end
  local cmd = { vim.fn.exepath(vim.fs.normalize(config.options.cmd[1])), unpack(config.options.cmd, 2) }
  new.rpc = vim.lsp.rpc.start(cmd, {
    notification = ours_or(dispatchers.notification),
    server_request = ours_or(dispatchers.server_request),
    on_error = dispatchers.on_error,
    on_exit = function(code, signal)
      dispatchers.on_exit(0, 0) -- or Neovim would add a message of its own
      vim.schedule_wrap(on_exit)(new, signal ~= 0 and "signal " .. signal or "exit code " .. code)
    end,
  }, { cwd = vim.uv.cwd() or vim.uv.os_homedir() })
  return new.rpc
end

--- Returns a message for the user if the daemon's command cannot be found, and otherwise nil.
---@return string?
function M.missing()
  local command = config.options.cmd[1]
  if vim.fn.executable(vim.fs.normalize(command)) == 0 then
    local advice = "Install it (:help orca-install), or set `cmd` in setup(). The PATH is"
    return ("Cannot find `%s`. %s %s"):format(command, advice, vim.env.PATH or "")
  end
end

--- Starts the daemon unless it is running, and waits until it is ready.
---@async
function M.start()
  if link then
    return link.is_ready or wait(link)
  elseif M.missing() then
    task.fail(M.missing())
  end
  local new = { waiting = {} }
  local ours = { pluginVersion = VERSION, approval = true, save = true, language = true, questions = true }
  ours.commands, ours.reloads = SLASH_COMMANDS, vim.o.autoread
  link = new
  local is_started, id = pcall(compat.start_client, {
    name = "orca",
    root_dir = places.root(),
    cmd = function(dispatchers)
      return spawn(new, dispatchers)
    end,
    before_init = function(params)
      params.capabilities = { workspace = { applyEdit = true }, experimental = { orca = ours } }
    end,
    on_init = function(_, result)
      local too_old = complaint_about(vim.tbl_get(result, "serverInfo", "version") or "0.0.0")
      if too_old then
        on_end(new, too_old)
        return new.rpc.terminate()
      end
      new.is_ready = true
      signals.send("started")
      wake_all(new)
    end,
  })
  if not (is_started and id) then
    link = nil
    task.fail(("Cannot start `%s`. %s"):format(config.options.cmd[1], id or ""))
  end
  wait(new)
end

--- Ends the connection, and waits until it has ended. A daemon that is not shared ends too, with its runs.
---@async
function M.stop()
  if link and link.rpc then
    local old = link
    old.farewell = false
    old.rpc.terminate()
    pcall(wait, old)
  end
end

--- Sends a request to the daemon, and returns the result. Raises an `orca.Failure` if the request fails.
---@async
---@param method string
---@param params? table
---@return any
function M.request(method, params)
  local on = M.is_ready() and link or task.fail() --[[@as orca.Link]]
  M.before_request()
  return wait(on, function(resume)
    on.rpc.request(method, params or vim.empty_dict(), function(failure, result)
      resume(
        failure and { message = failure.message, code = vim.tbl_get(failure, "data", "code") },
        without_nulls(result)
      )
    end)
  end)
end

---@param method string
---@param params table
function M.notify(method, params)
  if link and link.is_ready then
    link.rpc.notify(method, params)
  end
end

M.handle("orca/stopping", function()
  assert(link).farewell = "The daemon was stopped. Your next prompt starts it again."
end)

return M
