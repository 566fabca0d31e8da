-- Has the daemon keep what is in the input, so that it outlasts Neovim. The input stays as it is when another chat is
-- opened, and so its text becomes the draft of that chat.
local daemon = require("orca.daemon")
local input = require("orca.input")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")

--- This is the draft that the daemon has, and the session that it has it for.
---@type { sessionId?: string, text: string, attachments: table[] }
local kept = { text = "", attachments = {} }
local is_storing = false

---@param draft { text: string, attachments: table[] }
local function is_empty(draft)
  return draft.text == "" and #draft.attachments == 0
end

--- Sends the latest draft, one request at a time. The attachments, which may be large, go only when they change.
---@async
local function store()
  while kept.sessionId and daemon.is_ready() do
    local before, now = kept, { sessionId = kept.sessionId, text = input.text(), attachments = input.attachments() }
    if vim.deep_equal(now, before) then
      return
    end
    local attachments = not vim.deep_equal(now.attachments, before.attachments) and now.attachments or nil
    daemon.request("orca/session/draft", { sessionId = now.sessionId, text = now.text, attachments = attachments })
    kept = kept == before and now or kept
  end
end

local function store_soon()
  if not is_storing then
    is_storing = true
    vim.schedule_wrap(task.run)(function()
      pcall(store) -- the next change tries again
      is_storing = false
    end)
  end
end

signals.on("drafted", store_soon)
signals.on("opened", function(_, draft)
  local previous = kept
  kept = vim.tbl_extend("force", draft or { text = "", attachments = {} }, { sessionId = session.id })
  if previous.sessionId ~= session.id then
    if previous.sessionId and not is_empty(previous) then
      local cleared = { sessionId = previous.sessionId, text = "", attachments = {} }
      task.run(pcall, daemon.request, "orca/session/draft", cleared) -- that session may be gone
    end
    if draft and not (draft.text ~= "" and input.text():find(draft.text, 1, true)) then
      input.give_back(draft)
    end
  end
  store_soon()
end)
