-- The comments of the shown chat: fetches them, and keeps what is drawn of them current.
local daemon = require("orca.daemon")
local documents = require("orca.documents")
local marks = require("orca.comment_marks")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local api = vim.api
local M = {
  ---@type table[] These are the comments, by file and line. Each also has the `sessionId` of its chat.
  all = {},
}

local SOON_MS = 20
local AFTER_TYPING_MS = 300

local timer = assert(vim.uv.new_timer())
---@type table<string, true> These are the ids of the comments that were there when the last run began.
local before_run = {}

--- Returns the comments that wait: the user's that are not sent, or the agent's findings.
---@param author "user"|"agent"
---@return table[]
function M.waiting(author)
  return vim.tbl_filter(function(comment)
    return comment.author == author and comment.status == "waiting"
  end, M.all)
end

--- Returns a few words for each kind of comment that waits, such as "2 findings".
---@return string[]
function M.counts()
  local own, found, counts = #M.waiting("user"), #M.waiting("agent"), {}
  vim.list_extend(counts, { own > 0 and words.plural(own, "comment") .. " to send" or nil })
  return vim.list_extend(counts, { found > 0 and words.plural(found, "finding") or nil })
end

---@param comments table[]
local function show(comments)
  local by_uri, by_document = {}, {}
  for _, comment in ipairs(comments) do
    comment.sessionId = session.id
    by_uri[comment.uri] = by_uri[comment.uri] or {}
    table.insert(by_uri[comment.uri], comment)
  end
  for _, buf in ipairs(marks.buffers()) do
    by_document[documents.sync(buf) or { buf = buf }] = {}
  end
  for uri, own in pairs(by_uri) do
    local document = documents.find(uri)
    if document then
      by_document[document] = own
    end
  end
  for document, own in pairs(by_document) do
    marks.draw(document, own)
  end
  if not vim.deep_equal(comments, M.all) then
    M.all = comments
    signals.send("commented")
    signals.send("changed")
  end
end

--- Fetches the comments, and draws them. It asks again if a buffer changed meanwhile, since the ranges are then for
--- older text.
---@async
function M.refresh()
  session.ensure()
  for _ = 1, 5 do
    local id, version = session.id, documents.newest_version()
    local listed = session.request("orca/comment/list")
    if id == session.id and version == documents.newest_version() then
      return show(listed.comments)
    end
  end
  M.refresh_soon()
end

---@param ms? integer This is how long to wait. A later call takes the place of this one.
function M.refresh_soon(ms)
  timer:start(
    ms or SOON_MS,
    0,
    vim.schedule_wrap(function()
      if daemon.is_ready() then
        task.run(pcall, M.refresh) -- the next notice tries again
      end
    end)
  )
end

--- Tells the user how to reach the findings, if the run that has just ended left any.
---@async
local function point_to_findings()
  M.refresh()
  local new = vim.tbl_filter(function(finding)
    return not before_run[finding.commentId]
  end, M.waiting("agent"))
  if #new > 0 then
    task.say(("%s. :Orca comments opens the list."):format(words.plural(#new, "new finding")))
  end
end

daemon.handle("orca/comment/changed", function(params)
  if params.sessionId == session.id then
    M.refresh_soon()
  end
end)
signals.on("opened", function()
  if M.all[1] and M.all[1].sessionId ~= session.id then
    show({}) -- their numbers mean other comments in this chat
  end
  M.refresh_soon()
end)
signals.on("stopped", function()
  show({})
end)
signals.on("event", function(event)
  if event.parentCallId then
    return
  elseif event.type == "user" and not event.steered then
    before_run = {}
    for _, comment in ipairs(M.all) do
      before_run[comment.commentId] = true
    end
  elseif event.type == "result" then
    task.run(pcall, point_to_findings)
  end
end)

local function redraw_soon()
  if #M.all > 0 then
    M.refresh_soon()
  end
end

local group = api.nvim_create_augroup("orca.comments", {})
api.nvim_create_autocmd(
  { "BufReadPost", "BufWinEnter", "BufFilePost", "WinResized", "TabClosed", "InsertLeave" },
  { group = group, callback = redraw_soon }
)
api.nvim_create_autocmd(
  "OptionSet",
  { group = group, pattern = { "diff", "number", "relativenumber", "signcolumn" }, callback = redraw_soon }
)
api.nvim_create_autocmd("TextChanged", {
  group = group,
  desc = "The daemon follows lines that extmarks lose, as when a formatter replaces them all",
  callback = function(event)
    if not timer:is_active() and vim.list_contains(marks.buffers(), event.buf) then
      M.refresh_soon(AFTER_TYPING_MS)
    end
  end,
})

return M
