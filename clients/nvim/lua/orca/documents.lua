-- Keeps the daemon's copy of each buffer current.
--
-- Neovim's own sync would not do: it holds changes back, has no name for an unnamed buffer, and would run the user's
-- LspAttach code in every buffer.
local daemon = require("orca.daemon")
local places = require("orca.places")
local signals = require("orca.signals")
local text = require("orca.text")

local api = vim.api
local M = {}

local MAX_BYTES = 20e6

---@class orca.Document
---@field buf integer
---@field uri string
---@field version integer
---@field rows integer This is the number of rows in the daemon's copy.
---@field shape string This encodes the line ending, and whether the last line has one.
---@field has_cr boolean
---@field opened_at integer
---@field changed_at? integer
---@field is_new? boolean This is true if it was loaded for its problems, so servers have yet to report on it.
---@field upset_at? integer At this time a file went that this one may use, so servers have to report on it anew.
---@field dirty? boolean This is true if the daemon was last told that the buffer has unsaved text.
---@field writes integer This is how often the buffer had been written when the daemon was last told.
---@field unsent? { above: integer, below: integer, rows: integer } This counts the unchanged rows at each end.

---@type table<integer, orca.Document>
local open = {}
local last_version = 0

--- This is true once a buffer has been written with no event, as by an autocommand that is not nested.
M.has_silent_writes = false

---@param buf integer
local function count_writes(buf)
  return vim.fn.undotree(buf).save_last
end

---@param document orca.Document
local function tell_of_save(document)
  document.writes = count_writes(document.buf)
  daemon.notify("textDocument/didSave", { textDocument = { uri = document.uri } })
end

--- Returns a new version number. No number repeats, so an edit made for a buffer's old text cannot match after the
--- buffer is opened again.
local function next_version()
  last_version = last_version + 1
  return last_version
end

---@param buf integer
local function shape(buf)
  return text.ending(buf) .. tostring(text.is_terminated(buf))
end

---@param document orca.Document
---@return table? change
local function take_change(document)
  local buf, unsent, rows = document.buf, document.unsent, api.nvim_buf_line_count(document.buf)
  local is_reshaped = shape(buf) ~= document.shape
  if not unsent and not is_reshaped then
    return nil
  end
  local old_rows = document.rows
  document.unsent, document.rows, document.shape = nil, rows, shape(buf)
  if unsent and unsent.rows == rows and not is_reshaped and not document.has_cr then
    -- One more row at each end, so that a last line with no ending is no special case.
    local first, below = math.max(0, unsent.above - 1), math.max(0, unsent.below - 1)
    local new, has_cr = text.slice(buf, first, rows - below)
    document.has_cr = has_cr
    local range = { start = { line = first, character = 0 }, ["end"] = { line = old_rows - below, character = 0 } }
    return { range = range, text = new }
  end
  local whole, has_cr = text.slice(buf, 0, rows)
  document.has_cr = has_cr
  return { text = whole }
end

--- Sends the changes to the document that the daemon does not have yet, and a save that came with no event.
---@param document orca.Document
function M.flush(document)
  if open[document.buf] ~= document or not api.nvim_buf_is_loaded(document.buf) then
    return
  end
  local change, dirty = take_change(document), vim.bo[document.buf].modified
  if change then
    document.version, document.changed_at = next_version(), vim.uv.now()
    local named = { uri = document.uri, version = document.version }
    daemon.notify("textDocument/didChange", { textDocument = named, contentChanges = { change } })
  end
  if change or dirty ~= document.dirty then
    document.dirty = dirty
    daemon.notify("orca/editor/state", { uri = document.uri, version = document.version, dirty = dirty })
    if not dirty and count_writes(document.buf) > document.writes then
      M.has_silent_writes = true
      tell_of_save(document)
    end
  end
end

---@param document orca.Document
local function close(document)
  if open[document.buf] == document then
    open[document.buf] = nil
    daemon.notify("textDocument/didClose", { textDocument = { uri = document.uri } })
  end
end

--- Notes which rows changed, and sends them later, since a macro or a substitution reports thousands of changes.
---@param document orca.Document
local function note_change(document, first, old_last, new_last)
  if not document.unsent then
    document.unsent = { above = first, below = document.rows, rows = document.rows }
    vim.schedule(function()
      M.flush(document)
    end)
  end
  local unsent = assert(document.unsent)
  unsent.above, unsent.below = math.min(unsent.above, first), math.min(unsent.below, unsent.rows - old_last)
  unsent.rows = unsent.rows + new_last - old_last
  if unsent.rows == 0 then -- an empty buffer still has a row
    unsent.rows, unsent.above, unsent.below = 1, 0, 0
  end
end

---@param buf integer
---@param uri string
local function track(buf, uri)
  local rows = api.nvim_buf_line_count(buf)
  local whole, has_cr = text.slice(buf, 0, rows)
  local version = next_version()
  ---@type orca.Document
  local document = {
    buf = buf,
    uri = uri,
    version = version,
    rows = rows,
    shape = shape(buf),
    has_cr = has_cr,
    opened_at = vim.uv.now(),
    writes = count_writes(buf),
  }
  open[buf] = document
  local item = { uri = uri, version = version, languageId = vim.bo[buf].filetype, text = whole }
  daemon.notify("textDocument/didOpen", { textDocument = item })
  api.nvim_buf_attach(buf, false, {
    on_lines = function(_, _, _, first, old_last, new_last)
      if open[buf] ~= document then
        return true
      end
      note_change(document, first, old_last, new_last)
    end,
    on_reload = function()
      document.shape = ""
      note_change(document, 0, 0, 0)
    end,
    on_detach = function()
      close(document)
    end,
  })
end

--- Brings the daemon's copy of the buffer up to date, by opening, renaming, closing or flushing its document. Returns
--- the document, or nil if the buffer has none.
---@param buf integer
---@return orca.Document?
function M.sync(buf)
  local uri = daemon.is_ready() and api.nvim_buf_is_loaded(buf) and places.uri(buf) or nil
  if open[buf] and open[buf].uri ~= uri then
    close(open[buf])
  end
  if uri and not open[buf] and api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)) <= MAX_BYTES then
    track(buf, uri)
  end
  if open[buf] then
    M.flush(open[buf])
  end
  return open[buf]
end

--- Returns the open document with this URI, or nil. It is flushed first, so its version is that of the buffer's text.
---@param uri string
---@return orca.Document?
function M.find(uri)
  for buf, document in pairs(open) do
    if document.uri == uri then
      return M.sync(buf) == document and document or nil
    end
  end
end

--- Notes a write that the daemon knows of or is about to hear of, so that it is not taken for one with no event.
---@param buf integer
function M.note_write(buf)
  if open[buf] then
    open[buf].writes = count_writes(buf)
  end
end

local function sync_all()
  vim.tbl_map(M.sync, api.nvim_list_bufs())
end

--- Returns the newest version of any document. The number rises with every change to any buffer.
---@return integer
function M.newest_version()
  sync_all()
  return last_version
end

daemon.before_request = sync_all
signals.on("started", sync_all)
signals.on("stopped", function()
  open = {}
end)

local group = api.nvim_create_augroup("orca.documents", {})
api.nvim_create_autocmd({ "BufReadPost", "BufNewFile", "BufFilePost", "BufEnter", "BufModifiedSet", "InsertLeave" }, {
  group = group,
  callback = function(event)
    vim.schedule(function()
      M.sync(event.buf)
    end)
  end,
})
api.nvim_create_autocmd("BufWritePost", {
  group = group,
  callback = function(event)
    M.note_write(event.buf)
    local document = M.sync(event.buf)
    if document and not vim.bo[event.buf].modified then -- `:write other` leaves it unsaved
      tell_of_save(document)
    end
  end,
})

return M
