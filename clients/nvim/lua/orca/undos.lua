-- Undoes changes and says what happened, and brings back what an undo has replaced.
local offer = require("orca.offer")
local review = require("orca.review")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")

local M = {}

local FORCE_ADVICE = ":Orca! undo takes back their edits too, and :Orca redo reverses that."

---@type string? This is the id of the session that had the last undo.
local last_undone

--- Returns the sentences that say what an undo or a rewind has done, and what it has left.
---@param result table
---@return string[]
local function sentences(result)
  return vim.list_extend({ result.summary }, result.notUndone)
end

--- Offers the uncertain files that an undo or a rewind has left, and undoes those that the user picks.
---@param id string This is the id of the session.
---@param result table
---@param said? string[] These sentences are shown above the question.
---@param on_undone? fun(result: table) This is called with the result of each undo that the user picks.
function M.offer(id, result, said, on_undone)
  if #result.uncertain > 0 then
    task.run(offer.show, said or {}, result.offer, result.uncertain, function(change_ids)
      task.run(function()
        local done = M.undo(id, change_ids)
        if on_undone then
          on_undone(done)
        end
      end)
    end)
  end
end

--- Undoes changes of the session `id`. Without `change_ids`, it undoes all that the agent certainly made there.
---@async
---@param id string
---@param change_ids? string[]
---@param force? boolean
---@param because? string This reason stays as a comment where the first of the changes was.
---@return table result This is the daemon's answer.
function M.undo(id, change_ids, force, because)
  last_undone = id
  local params = { changeIds = change_ids, force = force, because = because }
  local result = session.request_of(id, "orca/review/undo", params)
  review.refresh_soon()
  local said = sentences(result)
  local may_force = vim.iter(review.changes):any(function(change)
    return change.sessionId == id and change.conflict and vim.list_contains(result.conflicts, change.changeId)
  end)
  if may_force and not force then
    table.insert(said, FORCE_ADVICE)
  end
  if #result.uncertain > 0 then
    M.offer(id, result, said) -- a long message would take the key that answers
  else
    task.say(table.concat(said, " "), #result.notUndone > 0 and vim.log.levels.WARN or nil)
  end
  return result
end

--- Returns the id of the session that a redo is for.
---@async
---@return string
local function undoing_session()
  session.ensure()
  return last_undone or assert(session.id)
end

---@async
function M.redo()
  local redone = session.request_of(undoing_session(), "orca/review/redo")
  review.refresh_soon()
  if #redone.left > 0 then
    task.say(redone.summary .. " :Orca undone opens that list.", vim.log.levels.WARN)
  else
    task.say(redone.summary)
  end
end

--- Returns the local time of a UTC timestamp, to follow a label.
---@param timestamp? string
---@return string
local function when(timestamp)
  local year, month, day, hour, min = (timestamp or ""):match("^(%d+)-(%d+)-(%d+)T(%d+):(%d+)")
  if not year then
    return ""
  end
  local offset = os.time() - os.time(os.date("!*t") --[[@as osdateparam]])
  local time = os.time({ year = year, month = month, day = day, hour = hour, min = min, isdst = false })
  return os.date("  %b %d %H:%M", time + offset) --[[@as string]]
end

--- Lists what undos have replaced, and brings back the entry that the user picks. The list is that of the open chat,
--- after that of another chat if the last undo was there.
---@async
function M.bring_back()
  local entries, last = {}, undoing_session()
  for _, id in ipairs({ last, last ~= session.id and session.id or nil }) do
    for _, file in ipairs(session.request_of(id, "orca/review/undone").files) do
      table.insert(entries, vim.tbl_extend("force", file, { sessionId = id }))
    end
  end
  if #entries == 0 then
    task.fail("No undo has replaced anything in this chat.")
  end
  local chosen = task.choose("Bring back (newest first)", entries, function(entry)
    return entry.label .. when(entry.undoneAt) .. (entry.sessionId ~= session.id and "  (another chat)" or "")
  end)
  task.say(session.request_of(chosen.sessionId, "orca/review/bringBack", { undoneId = chosen.undoneId }).summary)
  review.refresh_soon()
end

signals.on("opened", function()
  last_undone = nil
end)

return M
