-- The keys of the plugin's own buffers.
local input = require("orca.input")
local page = require("orca.page")
local places = require("orca.places")
local questions = require("orca.questions")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")

local M = {}

local EVERYWHERE = {
  gy = "Orca allow",
  gs = "Orca allow session",
  gw = "Orca allow workspace",
  gb = "Orca allow sandbox",
  gn = "Orca deny",
  gN = "Orca deny ?",
  gd = "Orca diff",
  ["<C-c>"] = "Orca stop",
  ["g?"] = "help orca-keys",
}
local INSERTING = { "i", "a", "o", "I", "A" }
local PLAIN_ANSWERS = { y = "gy", yes = "gy", n = "gn", no = "gn" }

---@param buf integer
---@param mode string|string[]
---@param key string
---@param desc string
---@param action string|function
local function map(buf, mode, key, desc, action)
  vim.keymap.set(mode, key, action, { buffer = buf, desc = desc, nowait = true })
end

--- Opens the file under the cursor, as in `src/a.py:12`, or that of the call there.
local function open_file()
  local named, line = vim.fn.expand("<cWORD>"):match("([^%s`'\"(<%[:]+[%w_]):?(%d*)")
  local block = page.above(vim.fn.line(".") - 1)
  for _, name in ipairs({ named or "", block and block.path or "" }) do
    local path = name:find("^[/\\]") and name or vim.fs.joinpath(session.root or "", name)
    if vim.fn.filereadable(path) == 1 then
      places.show(vim.uri_from_fname(path), name == named and tonumber(line) or nil)
      return true
    end
  end
end

--- Returns whether keys such as `gy` work where the cursor is.
---@return boolean
function M.are_at_hand()
  return vim.b.orca_answers == true
end

--- Returns whether the input holds text that was begun before the question came. Whatever is added to such text goes to
--- the model as a prompt, so the question has to be answered in another way.
---@param question orca.Question
---@return boolean
function M.is_draft_in_the_way(question)
  return input.text() ~= "" and vim.uv.now() - input.typing_seconds() * 1000 < (question.shown_at or math.huge)
end

---@param buf integer
function M.common(buf)
  vim.b[buf].orca_answers = true
  for key, command in pairs(EVERYWHERE) do
    map(buf, "n", key, command, ("<Cmd>%s<CR>"):format(command))
  end
end

--- Returns whether words that are typed into the input answer the question. The input sends to the open chat, so it
--- cannot answer another chat.
---@param question orca.Question
---@return boolean
function M.can_input_answer(question)
  return not (questions.is_of_another_chat(question) or M.is_draft_in_the_way(question))
end

--- Takes the user to where an answer is typed.
local function write_answer()
  local question = questions.first()
  if question and question.choices and not M.can_input_answer(question) then
    vim.api.nvim_feedkeys(":Orca answer ", "in", true)
  else
    signals.send("writing")
  end
end

---@param buf integer
function M.question(buf)
  M.common(buf)
  for _, key in ipairs(INSERTING) do
    map(buf, "n", key, "Write an answer", write_answer)
  end
  map(buf, "n", "<CR>", "Answer with the number that was typed, or write an answer", function()
    if vim.v.count > 0 then
      vim.cmd("Orca answer " .. vim.v.count)
    else
      write_answer()
    end
  end)
end

---@param buf integer
---@param close function
function M.page(buf, close)
  M.common(buf)
  map(buf, "n", "q", "Close the chat", close)
  map(buf, "n", "gf", "Open the file", open_file)
  map(buf, "n", "<CR>", "Open or close the fold, offer the remedy, or open the file", function()
    local block = page.above(vim.fn.line(".") - 1)
    if block and block.command then
      vim.api.nvim_feedkeys(block.command, "in", true) -- a second Enter runs it
    elseif vim.fn.foldlevel(".") > 0 then
      vim.cmd("normal! za")
    else
      open_file()
    end
  end)
  for _, key in ipairs(INSERTING) do
    map(buf, "n", key, "Write a prompt", function()
      signals.send("writing")
    end)
  end
end

--- Returns whether a bare yes or no was meant for another question than the open one: it was begun before that came, or
--- it follows close on the last answer. The model could only misread it.
---@param typed string
---@return boolean
local function is_stray(typed)
  local question = questions.first()
  if not (PLAIN_ANSWERS[typed:lower()] or typed:find("^g[yswbnN]$")) then
    return false
  elseif question then
    return M.is_draft_in_the_way(question)
  end
  return session.is_running and questions.was_just_answered()
end

--- Returns the keys that `typed` stands for while a question or a plan waits, or nil. A plain yes or no counts for the
--- open chat alone, and is ordinary text for a question of the model's.
---@param typed string
---@return string?
local function as_keys(typed)
  local question = questions.first()
  if not question then
    return session.plan_mode and typed == "gy" and typed or nil
  elseif not (question.choices or questions.is_of_another_chat(question)) then
    typed = PLAIN_ANSWERS[typed:lower()] or typed
  end
  return typed:find("^g%a$") and typed
end

--- Returns whether `typed` is a plain yes or no that can only be meant for another chat's question, because nothing has
--- been said in the open chat.
---@param typed string
---@return boolean
local function is_for_another_chat(typed)
  local question = questions.first()
  local is_plain = PLAIN_ANSWERS[typed:lower()] ~= nil
  return is_plain and #session.prompts == 0 and question ~= nil and questions.is_of_another_chat(question)
end

--- Sends what is in the input. The input stays in Insert mode, where the keys that answer a question are typed as text.
--- If such keys are all that it holds, they answer the question instead.
---@param buf integer
local function send(buf)
  local typed = vim.trim(input.text())
  local command = EVERYWHERE[as_keys(typed)]
  if is_stray(typed) then
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, {})
    task.say(("“%s” came too soon, and was not sent."):format(typed), vim.log.levels.WARN)
  elseif is_for_another_chat(typed) then
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, {})
    local how = assert(questions.first()).choices and ":Orca answer" or "gy or gn"
    task.say(("“%s” was not sent. The question is another chat's: use %s."):format(typed, how), vim.log.levels.WARN)
  elseif command then
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, {})
    vim.cmd(command)
  else
    vim.cmd("Orca send")
  end
end

---@param buf integer
function M.input(buf)
  M.common(buf)
  map(buf, { "n", "i" }, "<Plug>(orca-enter)", "Send", function()
    send(buf)
  end)
  map(buf, "n", "<CR>", "Send", "<Plug>(orca-enter)")
  map(buf, { "n", "i" }, "<M-CR>", "Send after this run", "<Cmd>Orca queue<CR>")
  map(buf, "i", "<C-j>", "New line", "<CR>")
  map(buf, "i", "<S-CR>", "New line", "<CR>")
  vim.keymap.set("i", "<CR>", function()
    local is_chosen = vim.fn.pumvisible() == 1 and vim.fn.complete_info({ "selected" }).selected ~= -1
    return is_chosen and "<C-y> " or (vim.fn.pumvisible() == 1 and "<C-e>" or "") .. "<Plug>(orca-enter)"
  end, { buffer = buf, expr = true, desc = "Send, or take the match" })
end

return M
