-- What the daemon asks of buffers: edits and saves. Also follows files that change on disk.
local compat = require("orca.compat")
local config = require("orca.config")
local daemon = require("orca.daemon")
local documents = require("orca.documents")
local places = require("orca.places")
local session = require("orca.session")
local signals = require("orca.signals")
local splice = require("orca.splice")
local task = require("orca.task")
local text = require("orca.text")
local typing = require("orca.typing")

local api = vim.api

local MERGE_MS = 1000

local group = api.nvim_create_augroup("orca.files", {})

--- Runs `work` while one of the buffer's options is turned off, and returns whether it ran without an error.
---@param buf integer
---@param option string
---@param work function
---@return boolean is_done
local function without(buf, option, work)
  local was = vim.bo[buf][option]
  vim.bo[buf][option] = false
  local is_done = pcall(work)
  vim.bo[buf][option] = was
  return is_done
end

---@param named { uri: string, version: integer }
---@return orca.Document?
local function at_version(named)
  local document = documents.find(named.uri)
  return document and document.version == named.version and document or nil
end

daemon.handle("workspace/applyEdit", function(params)
  local change = params.edit.documentChanges[1]
  local document = at_version(change.textDocument)
  if not document then
    return { applied = false }
  end
  local buf = document.buf
  if vim.bo[buf].readonly or not vim.bo[buf].modifiable then
    return nil, vim.lsp.rpc_response_error(vim.lsp.protocol.ErrorCodes.InvalidRequest, "the buffer is read-only")
  end
  local to_point, splices = text.locator(buf, document.has_cr), {}
  for edit in vim.iter(change.edits):rev() do
    local from, to = to_point(edit.range.start), to_point(edit.range["end"])
    table.insert(splices, { from = from, to = to, lines = text.split(buf, edit.newText) })
  end
  local is_safe, reopen_menu = typing.make_way(buf, splices)
  local is_applied = is_safe and at_version(change.textDocument) ~= nil
  if is_applied then
    splice.apply(buf, splices)
    documents.flush(document)
    reopen_menu()
  end
  return { applied = is_applied }
end)

--- Writes the buffer without autocommands, and without the question that a newer time on the file would raise.
---@param buf integer
local function write(buf)
  without(buf, "fixendofline", function()
    compat.in_buffer(buf, function()
      vim.cmd("silent noautocmd lockmarks write! ++p")
    end)
  end)
  documents.note_write(buf)
end

--- Has the daemon bring in what a command has done to the buffer's file, before the user's own write.
---@param buf integer
local function prepare_write(buf)
  local document, advice = documents.sync(buf), nil
  if not document then
    return
  end
  task.run(function()
    local is_answered, answer = pcall(daemon.request, "orca/editor/willSave", { uri = document.uri })
    advice = is_answered and answer or {}
  end)
  vim.wait(MERGE_MS, function()
    return advice ~= nil
  end, 2)
  if advice and advice.isMerged then
    write(buf)
  end
end

api.nvim_create_autocmd("BufWritePre", {
  group = group,
  callback = function(event)
    if vim.fn.fnamemodify(event.file, ":p") == api.nvim_buf_get_name(event.buf) then
      prepare_write(event.buf)
    end
  end,
})

--- Returns whether the user has an auto-save that raises no event, going by its writes so far or by its command.
local function has_silent_auto_save()
  local known = api.nvim_get_autocmds({ event = { "InsertLeave", "TextChanged" } })
  return documents.has_silent_writes
    or vim.iter(known):any(function(each)
      return vim.fn.match(each.command or "", [[\v<(up%[date]|w%[rite]|wa%[ll])>]]) >= 0
    end)
end

-- The usual auto-save writes as Insert mode ends, from an autocommand that is not nested, and so with no BufWritePre.
api.nvim_create_autocmd("InsertLeavePre", {
  group = group,
  callback = function(event)
    if vim.bo[event.buf].modified and has_silent_auto_save() then
      prepare_write(event.buf)
    end
  end,
})

daemon.handle("orca/editor/save", function(params)
  local document = at_version(params)
  -- A clean buffer may hold a state that a command has passed through, and must not be written over a later one.
  if not (document and vim.bo[document.buf].modified) then
    return { saved = false }
  end
  local buf, name = document.buf, api.nvim_buf_get_name(document.buf)
  if name == "" or vim.bo[buf].readonly or vim.uv.fs_stat(name) and vim.fn.filewritable(name) == 0 then
    return { saved = false }
  end
  write(buf) -- the daemon has compared the file's content
  documents.flush(document)
  return { saved = not vim.bo[buf].modified }
end)

--- Returns a value that changes whenever the file is written.
---@param path string
local function stamp(path)
  local stat = vim.uv.fs_stat(path) or {}
  return { stat.mtime, stat.size, stat.ino }
end

--- Keeps Neovim from asking what to do about the file's present content, which the daemon merges into unsaved text. A
--- later change by anybody else is asked about as usual.
---@param buf integer
---@param path string
local function spare_warning(buf, path)
  local merged = stamp(path)
  api.nvim_clear_autocmds({ group = group, event = "FileChangedShell", buffer = buf })
  api.nvim_create_autocmd("FileChangedShell", {
    group = group,
    buffer = buf,
    callback = function()
      if vim.v.fcs_choice == "" and not (vim.v.fcs_reason == "conflict" and vim.deep_equal(stamp(path), merged)) then
        vim.v.fcs_choice = "ask"
      end
    end,
  })
end

--- Only the current buffer's reload can have to wait, so one timer is enough.
local pause_timer = assert(vim.uv.new_timer())

--- Reloads a buffer that has no unsaved text. If that would disturb what is being typed, it waits until the user has
--- paused or moved on; a change before then makes the buffer unsaved, and the daemon merges the file into it.
---@param buf integer
local function reload(buf)
  if not api.nvim_buf_is_loaded(buf) then
    return
  end
  vim.b[buf].orca_awaits_reload = nil
  if vim.bo[buf].modified or not vim.o.autoread then
    return
  elseif not (typing.holds_position(buf) or typing.is_on_changed_line(buf)) then
    return without(buf, "modeline", function()
      splice.reload(buf)
    end)
  end
  vim.b[buf].orca_awaits_reload = true
  local try_again = vim.schedule_wrap(function()
    if api.nvim_buf_is_loaded(buf) and vim.b[buf].orca_awaits_reload then
      reload(buf)
      documents.sync(buf)
    end
  end)
  local events = { "ModeChanged", "CursorMoved", "BufLeave" }
  api.nvim_clear_autocmds({ group = group, event = events, buffer = buf })
  api.nvim_create_autocmd(events, { group = group, buffer = buf, once = true, callback = try_again })
  pause_timer:start(typing.PAUSE_MS, 0, try_again)
  spare_warning(buf, api.nvim_buf_get_name(buf))
end

-- The model may have written the file, and the user has not asked to open it, so its modelines are not run.
signals.on("file_changed", function(event, is_of_shown_chat)
  local is_absolute = event.path:find("^[/\\]") or event.path:find("^%a:[/\\]")
  local path = is_absolute and event.path or vim.fs.joinpath(session.root, event.path)
  local is_wanted = is_of_shown_chat and event.by == "agent" and config.options.load_edited_files
  if vim.fn.filereadable(path) == 0 or not (is_wanted or vim.fn.bufloaded(path) == 1) then
    return
  end
  if vim.fn.bufloaded(path) == 0 and places.has_swap_file(path) then
    local name = vim.fn.fnamemodify(path, ":~:.")
    return task.say(
      ("%s was changed, and has a swap file. :edit it to recover that."):format(name),
      vim.log.levels.WARN
    )
  end
  local buf = vim.fn.bufadd(path)
  if api.nvim_buf_is_loaded(buf) then
    reload(buf)
  else
    vim.bo[buf].buflisted = true
    without(buf, "modeline", function()
      vim.cmd("silent! call bufload(" .. buf .. ")")
    end)
  end
  if event.by == "agent" and vim.bo[buf].modified then
    spare_warning(buf, path)
  end
  documents.sync(buf)
end)
