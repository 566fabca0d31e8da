-- Has a commit message drafted, and puts it where the user writes one.
local choices = require("orca.choices")
local git = require("orca.git")
local places = require("orca.places")
local scratch = require("orca.scratch")
local session = require("orca.session")
local splice = require("orca.splice")
local task = require("orca.task")
local typing = require("orca.typing")
local words = require("orca.words")

local api = vim.api
local M = {}

local REGISTER = "c"
local MAX_ROWS = 12
--- Git starts its comments with one of these characters.
local COMMENT = "^[#;@!$%%^&|:] "

---@type integer? This buffer shows the last draft that had no commit buffer to go into.
local spare

--- Returns a buffer for a commit of the repository at `root`, or nil. The current one comes first, and then those in
--- sight.
---@param root string
---@return integer?
local function commit_buffer(root)
  local bufs = vim.list_extend({ api.nvim_get_current_buf() }, vim.fn.tabpagebuflist())
  return vim.iter(vim.list_extend(bufs, api.nvim_list_bufs())):find(function(buf)
    if not (api.nvim_buf_is_loaded(buf) and vim.bo[buf].filetype == "gitcommit" and vim.bo[buf].modifiable) then
      return false
    end
    local folder = vim.fs.dirname(api.nvim_buf_get_name(buf))
    local is_gits_own = vim.uv.fs_stat(vim.fs.joinpath(folder, "HEAD")) ~= nil
    return not is_gits_own or vim.uv.fs_realpath(folder) == git.own_folder(root)
  end)
end

--- Returns the splice that adds the message: at the top if there is no subject yet, and otherwise between the user's
--- text and git's comments.
---@param buf integer
---@param message string
---@return orca.Splice
local function addition(buf, message)
  local lines, last_typed = api.nvim_buf_get_lines(buf, 0, -1, true), 0
  for number, line in ipairs(lines[1]:find("%S") and lines or {}) do
    if line:find(COMMENT) then
      break
    end
    last_typed = line:find("%S") and number or last_typed
  end
  local point = last_typed == 0 and { 0, 0 } or { last_typed - 1, #lines[last_typed] }
  return { from = point, to = point, lines = words.lines(last_typed == 0 and message .. "\n" or "\n\n" .. message) }
end

--- Shows the message in a window that does not take the cursor, and puts it into a register.
---@param drafted { message: string, about: string }
local function show_apart(drafted)
  local lines = words.lines(drafted.message)
  vim.fn.setreg(REGISTER, lines, "l")
  spare = scratch.is_usable(spare) and spare or scratch.buffer("commit-message", "gitcommit")
  scratch.write(spare, 0, -1, lines)
  vim.bo[spare].bufhidden = "wipe"
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = spare, nowait = true, desc = "Close" })
  local win = scratch.window_of(spare) or scratch.window(spare, { split = "below", win = places.window() or -1 }, {})
  scratch.set(win, { winbar = words.literal(drafted.about), foldenable = false })
  api.nvim_win_set_height(win, math.min(#lines, MAX_ROWS) + 1)
  task.say(('No commit is open, so the draft is in register "%s.'):format(REGISTER))
end

---@async
function M.draft()
  local is_drafted, drafted = session.while_sending(function()
    choices.ensure_model()
    task.say("Drafting a commit message…")
    return session.request("orca/review/commitMessage")
  end)
  vim.cmd.redraw() -- or the next message would ask for Enter
  if not is_drafted then
    error(drafted, 0)
  end
  while vim.fn.getcmdwintype() ~= "" do -- no window can be opened from there
    task.sleep(50)
  end
  local buf = commit_buffer(vim.uri_to_fname(drafted.rootUri))
  while buf and scratch.is_usable(buf) and not typing.make_way(buf, { addition(buf, drafted.message) }) do
    task.sleep(50)
  end
  if not (buf and scratch.is_usable(buf)) then
    return show_apart(drafted)
  end
  splice.apply(buf, { addition(buf, drafted.message) })
  local where = scratch.window_of(buf) and "" or (" It is in buffer %d."):format(buf)
  task.say(drafted.about .. where)
end

return M
