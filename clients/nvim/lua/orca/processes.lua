-- The commands that the shown session has running in the background, and their output.
local daemon = require("orca.daemon")
local scratch = require("orca.scratch")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api

local MAX_LINES = 10000
local HEIGHT = 12

---@alias orca.Process { processId: integer, command: string, running: boolean }

local M = {
  ---@type orca.Process[]
  running = {},
}

---@type orca.Process[] These are all of the session's processes, with those that have ended.
local all = {}

---@param listed orca.Process[]
local function show(listed)
  all = listed
  M.running = vim.tbl_filter(function(each)
    return each.running
  end, listed)
  signals.send("changed")
end

---@async
local function refresh()
  local id = session.id
  local listed = daemon.request("orca/process/list", { sessionId = id }).processes
  if id == session.id then
    show(listed)
  end
end

local function refresh_soon()
  task.run(pcall, refresh) -- the next notice tries again
end

---@async
---@param prompt string
---@param processes orca.Process[]
---@return orca.Process
local function choose(prompt, processes)
  if #processes == 0 then
    task.fail("Nothing is running in the background.")
  end
  return task.choose(prompt, processes, function(each)
    return words.one_line(each.command) .. (each.running and "" or "  (ended)")
  end)
end

--- Adds text at the end of a buffer. A window whose cursor is on the last line follows it.
---@param buf integer
---@param text string
local function append(buf, text)
  local count = api.nvim_buf_line_count(buf)
  local following = vim.tbl_filter(function(win)
    return api.nvim_win_get_cursor(win)[1] == count
  end, vim.fn.win_findbuf(buf))
  scratch.write(buf, count - 1, count, vim.split(api.nvim_buf_get_lines(buf, -2, -1, true)[1] .. text, "\n"))
  scratch.write(buf, 0, math.max(api.nvim_buf_line_count(buf) - MAX_LINES, 0), {})
  for _, win in ipairs(following) do
    api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(buf), 0 })
  end
end

--- Shows the output of the process that the user chooses, and follows it until it ends or its window is closed.
---@async
function M.follow()
  local process = #all == 1 and all[1] or choose("Show the output of", all)
  local buf, params = scratch.buffer("output", "orca-output"), { sessionId = session.id, processId = process.processId }
  vim.bo[buf].bufhidden = "wipe"
  local winbar = words.literal(words.one_line(process.command))
  scratch.window(buf, { split = "below", win = -1, height = HEIGHT }, { winbar = winbar })
  local output = { ["end"] = 0 }
  while not output.ending do
    output =
      daemon.request("orca/process/output", vim.tbl_extend("force", params, { after = output["end"], wait = true }))
    if not scratch.is_usable(buf) then
      return
    end
    append(buf, output.text .. (output.ending and "\n" .. output.ending or ""))
  end
end

--- Opens the session's dev server in the browser.
---@async
function M.open()
  local urls = session.request("orca/process/open").urls
  local url = #urls == 1 and urls[1] or task.choose("Open in the browser", urls)
  task.say("The server is at " .. url)
  vim.ui.open(url)
end

--- Stops the running process that the user chooses.
---@async
function M.stop()
  local chosen = choose("Stop a process", M.running)
  session.request("orca/process/stop", { processId = chosen.processId })
  task.say("Stopped " .. words.one_line(chosen.command))
end

daemon.handle("orca/process/changed", refresh_soon)
signals.on("opened", refresh_soon)
signals.on("stopped", function()
  show({})
end)

return M
