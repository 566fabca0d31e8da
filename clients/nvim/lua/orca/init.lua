-- The plugin's public functions.
local M = {}

--- Sets the plugin's options. Calling this is optional, and options that are left out have their defaults.
---@param options? orca.Options
function M.setup(options)
  require("orca.config").set(options or {})
  require("orca.entry").register()
end

--- Returns a few words for a statusline, or an empty string. They hold no text from the model, and no `%`.
---@return string
function M.statusline()
  return package.loaded["orca.status"] and require("orca.status").short() or ""
end

return M
