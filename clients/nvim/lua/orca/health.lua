-- For `:checkhealth orca`.
local M = {}

local WAIT_MS = 20000

---@param status table
local function report(status)
  if status.ready then
    vim.health.ok(
      ("Provider %s, model %s, mode %s"):format(status.provider, status.model or "the starter", status.mode)
    )
  end
  if status.provider and not (status.ready or status.model) then
    vim.health.warn("No model is set up yet", ":Orca provider does that")
  elseif not status.ready then
    vim.health.error(table.concat(status.problems, " "), status.provider and ":Orca provider sets up a model" or nil)
  end
  for _, warning in ipairs(status.warnings) do
    vim.health.warn(warning)
  end
  if #status.ignoredSettings > 0 then
    vim.health.warn("Ignored: " .. table.concat(status.ignoredSettings, ", "), ":Orca trust shows and applies them")
  end
  if status.sandboxProblem then
    vim.health.info("Commands cannot be confined, so they ask first: " .. status.sandboxProblem)
  else
    vim.health.ok("The sandbox works: `:Orca mode sandbox`")
  end
  for _, server in ipairs(status.mcpServers) do
    local level = ({ ready = "ok", starting = "info" })[server.state] or "warn"
    vim.health[level]("MCP server " .. require("orca.mcp").line(server))
  end
end

function M.check()
  vim.health.start("orca")
  if vim.fn.has("nvim-0.10") == 0 or not jit then
    return vim.health.error("Neovim 0.10 or later is needed, built with LuaJIT")
  end
  require("orca.commands")
  local daemon = require("orca.daemon")
  local missing = daemon.missing()
  if missing then
    return vim.health.error(missing)
  end
  vim.health.ok("Found " .. vim.fn.exepath(vim.fs.normalize(require("orca.config").options.cmd[1])))
  local is_done, answer
  require("orca.task").run(function()
    is_done, answer = pcall(function()
      daemon.start()
      return daemon.request("orca/status")
    end)
  end)
  vim.wait(WAIT_MS, function()
    return is_done ~= nil
  end)
  if is_done then
    report(answer)
  else
    vim.health.error(answer and answer.message or "The daemon does not answer", ":Orca log has its output")
  end
end

return M
