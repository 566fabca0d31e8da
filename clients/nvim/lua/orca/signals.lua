-- How the parts hear of each other, and how the user's config hears of them.
local M = {}

---@alias orca.Signal
---| "started" The daemon is ready for documents.
---| "stopped" The daemon has ended. Listeners get a message for the user, if there is one.
---| "lost" The daemon has ended by itself, and another should be started.
---| "opened" Another session is shown, or the same one anew. Listeners get its events and its draft.
---| "event" The shown session has a live event.
---| "file_changed" Any session of this folder has changed a file. Listeners get the event, and whether it is the shown one's.
---| "state" Any session of this folder has a new state. Listeners get it.
---| "drafted" The text or the attachments in the input have changed.
---| "writing" The user wants to type in the input.
---| "changed" Something that a status shows has changed.
---| "reviewed" The list of pending changes is new.
---| "commented" The comments of the shown session have changed.
---| "unsent" A draft never reached the model. Listeners get the draft.

---@type table<orca.Signal, function[]>
local listeners = vim.defaulttable(function()
  return {}
end)

---@param signal orca.Signal
---@param listener function
function M.on(signal, listener)
  table.insert(listeners[signal], listener)
end

---@param signal orca.Signal
function M.send(signal, ...)
  for _, listener in ipairs(listeners[signal]) do
    listener(...)
  end
end

--- Fires a `User` autocommand.
---@param pattern string
---@param data? table
function M.publish(pattern, data)
  -- By default this would also run the modelines of the current buffer.
  pcall(vim.api.nvim_exec_autocmds, "User", { pattern = pattern, data = data, modeline = false })
end

return M
