-- Work that waits for the daemon or the user, without holding up the editor.
local focus = require("orca.focus")
local remarks = require("orca.remarks")
local words = require("orca.words")

local M = { say = remarks.say }

---@class orca.Failure
---@field message? string This is what to tell the user. It is nil if the user knows already.
---@field code? string This is the daemon's code for the cause.

--- This maps each task that has asked the user something to the way back to where they were at its first question.
---@type table<thread, function>
local ways_back = setmetatable({}, { __mode = "k" })
--- This maps each task to the number of keys that had been typed when it began, or got its last answer.
---@type table<thread, integer>
local keys_known = setmetatable({}, { __mode = "k" })
local key_count = 0
vim.on_key(function(_, typed)
  key_count = key_count + (typed ~= "" and 1 or 0)
end, vim.api.nvim_create_namespace("orca.task"))

--- Runs `work` as a coroutine, and tells the user if it fails.
---@param work async fun(...)
function M.run(work, ...)
  coroutine.wrap(function(...)
    keys_known[coroutine.running()] = key_count
    local is_done, failure = xpcall(work, function(raised)
      local refusal = tostring(raised):match("E11: .*") -- in the command-line window, which is no fault of ours
      return type(raised) == "table" and raised or { message = refusal or debug.traceback(tostring(raised), 2) }
    end, ...)
    if not is_done and failure and failure.message then
      M.say(failure.message, vim.log.levels.WARN)
    end
  end)(...)
end

--- Suspends the task until `start` calls back, and returns what it was called with.
---@async
---@param start fun(resume: function)
---@return any ...
function M.await(start)
  local thread, early, is_suspended = coroutine.running(), nil, false
  start(function(...)
    if is_suspended then
      is_suspended = false
      assert(coroutine.resume(thread, ...))
    else
      early = vim.F.pack_len(...)
    end
  end)
  if early then
    return vim.F.unpack_len(early)
  end
  is_suspended = true
  return coroutine.yield()
end

---@async
---@param ms integer
function M.sleep(ms)
  M.await(function(resume)
    vim.defer_fn(resume, ms)
  end)
end

--- Ends the task. Without a message, it ends quietly.
---@param message? string
---@return any never
function M.fail(message)
  error({ message = message })
end

--- Opens a picker or a prompt, and returns its answer once the cursor is back where it was. Ends the task if there is no
--- answer. Every use of `vim.ui` goes through here, so that no command can leave the cursor in the user's file.
---@async
---@param open fun(on_answer: function)
---@return any
local function ask(open)
  local thread = coroutine.running()
  if keys_known[thread] ~= key_count and vim.fn.mode() ~= "n" then
    M.fail("You were typing when its question came, so that command has stopped. Run it again.")
  end
  ways_back[thread] = ways_back[thread] or focus.note()
  local answer = M.await(function(resume)
    open(vim.schedule_wrap(resume)) -- a picker may close its windows only after it has answered
  end)
  keys_known[thread] = key_count
  ways_back[thread]()
  return answer or M.fail()
end

--- Asks the user to choose an item, and returns it. Ends the task if the user chooses nothing.
---@async
---@generic T
---@param prompt string
---@param items T[]
---@param label? fun(item: T): string
---@return T
function M.choose(prompt, items, label)
  local function format_item(item)
    return words.one_line((label or tostring)(item))
  end
  return ask(function(on_answer)
    vim.ui.select(items, { prompt = prompt, format_item = format_item }, on_answer)
  end)
end

--- Asks the user for a line of text, and returns it trimmed. Ends the task if the user gives up.
---@async
---@param prompt string
---@param default? string
---@return string
function M.input(prompt, default)
  return vim.trim(ask(function(on_answer)
    vim.ui.input({ prompt = prompt, default = default }, on_answer)
  end))
end

return M
