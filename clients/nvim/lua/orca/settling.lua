-- Works out which changes `:Orca keep` and `:Orca undo` mean. They are always those of one chat.
local daemon = require("orca.daemon")
local quickfix = require("orca.quickfix")
local review = require("orca.review")
local session = require("orca.session")
local task = require("orca.task")
local undos = require("orca.undos")
local writing = require("orca.writing")

local M = {}

---@alias orca.Verb "keep"|"undo"

--- Returns the id of the open chat if it has one of the items. Otherwise the user picks a chat by its title, unless
--- `is_pointed_at` is true and all the items are of one chat.
---@async
---@param verb orca.Verb
---@param items table[] These are changes or groups.
---@param is_pointed_at boolean
---@return string
local function chat_of(verb, items, is_pointed_at)
  local ids = {}
  for _, item in ipairs(items) do
    if not vim.list_contains(ids, item.sessionId) then
      table.insert(ids, item.sessionId)
    end
  end
  if #ids == 0 or vim.list_contains(ids, session.id) then
    return assert(session.id)
  elseif is_pointed_at and #ids == 1 then
    return ids[1]
  end
  local titles = {}
  for _, each in ipairs(daemon.request("orca/session/list", { all = true }).sessions) do
    titles[each.sessionId] = each.title
  end
  return task.choose(("This chat has no such changes. Instead, %s those of"):format(verb), ids, function(id)
    return titles[id] or id
  end)
end

--- Returns the changes in the buffer that the command is for. Beside the agent's own changes, and in a whole file, an
--- undo leaves those that must be named.
---@param buf integer
---@param verb orca.Verb
---@param call orca.Invocation
---@return table[]
local function changes_in(buf, verb, call)
  local is_whole = call.text == "file"
  local changes = review.in_lines(buf, is_whole and 1 or call.first, is_whole and math.huge or call.last)
  local certain = vim.tbl_filter(function(change)
    return change.undoneWithAll
  end, changes)
  if verb == "undo" and is_whole and #certain == 0 and #changes > 0 then
    task.fail("Nothing was undone. The changes here may be your own, so :Orca undo takes them only under the cursor.")
  end
  return verb == "undo" and #certain > 0 and certain or changes
end

--- Returns the group that a change is listed under. Anything else is returned as it is.
---@param item table
---@return table
local function whole_call(item)
  return item.changeId and review.group_of(item) or item
end

--- Undoes changes of the session `id` for a reason. If the reason is empty, it opens a window to write one.
---@async
---@param id string
---@param change_ids string[]
---@param force? boolean
---@param reason string
local function undo_because(id, change_ids, force, reason)
  local form = { title = "Undo, because…" }
  function form.save(text)
    if text ~= "" then
      undos.undo(id, change_ids, force, text)
    end
  end
  if reason == "" then
    writing.start(form, "")
  else
    writing.submit(form, reason)
  end
end

---@async
---@param verb orca.Verb
---@param call orca.Invocation
function M.settle(verb, call)
  local buf, is_all = vim.api.nvim_get_current_buf(), call.text == "all"
  local rows = call.text ~= "file" and quickfix.in_rows(call.first, call.last) -- before a refresh can move them
  review.refresh()
  local items = is_all and review.changes or rows or changes_in(buf, verb, call)
  if call.text == "call" then
    items = vim.tbl_map(whole_call, items)
  end
  if #items == 0 and not is_all then
    task.fail(
      #review.changes == 0 and "There are no changes."
        or ("No change here. Try :Orca next or :Orca %s all"):format(verb)
    )
  end
  local id, ids = chat_of(verb, items, not is_all and call.text ~= "file"), {}
  for _, item in ipairs(items) do
    if item.sessionId == id then
      vim.list_extend(ids, verb == "undo" and item.undoIds or item.changeIds or { item.changeId })
    end
  end
  local reason = call.text:match("^because%s*(.*)")
  if reason then
    undo_because(id, ids, call.is_forced or nil, reason)
  elseif verb == "undo" then
    undos.undo(id, not is_all and ids or nil, call.is_forced or nil)
  else
    session.request_of(id, "orca/review/keep", { changeIds = not is_all and ids or nil })
    review.refresh_soon()
  end
end

return M
