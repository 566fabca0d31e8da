-- The mode, the provider, the model and its effort. The daemon says which there are.
local daemon = require("orca.daemon")
local session = require("orca.session")
local signals = require("orca.signals")
local task = require("orca.task")
local words = require("orca.words")

local M = {}

local OTHER = { id = "Type a name…" }

--- Lets the user pick from one of the lists in the daemon's status, and returns the id of their choice.
---@async
---@param title string
---@param list "modes"|"efforts"
---@return string
local function picked(title, list)
  return task.choose(title, daemon.request("orca/status")[list], function(each)
    return ("%s: %s"):format(each.id, each.description)
  end).id
end

---@async
---@param mode string
function M.mode(mode)
  session.ensure()
  mode = mode ~= "" and mode or picked("Mode", "modes")
  session.request("orca/session/configure", { mode = mode })
  session.mode, session.chosen_mode = mode, mode
  signals.send("changed")
end

---@async
---@param effort string
function M.effort(effort)
  session.ensure()
  effort = effort ~= "" and effort or picked("Reasoning effort", "efforts")
  session.request("orca/session/configure", { effort = effort })
end

---@async
---@param place table
---@return string
local function choose_model(place)
  local listed = daemon.request("orca/model/list", next(place) and place or nil)
  if #listed.models == 0 then
    task.say(listed.problem or "The provider lists no models.", vim.log.levels.WARN)
  end
  local chosen = #listed.models > 0
      and task.choose("Model", vim.list_extend(listed.models, { OTHER }), function(each)
        local window = each.windowTokens and ("  %s tokens"):format(words.count(each.windowTokens)) or ""
        local price = each.inputPrice
          and each.outputPrice
          and ("  $%g in, $%g out"):format(each.inputPrice, each.outputPrice)
        return each.id .. window .. (price or each.name and "  " .. each.name or "")
      end)
    or OTHER
  local name = chosen == OTHER and task.input("Model: ") or chosen.id
  return name ~= "" and name or task.fail()
end

--- Switches to the model `name`, and saves the choice for new chats too. If `name` is empty, the user picks a model.
---@async
---@param name string
---@param place? table This holds a provider and its address.
function M.model(name, place)
  session.ensure()
  local choice = vim.tbl_extend("force", place or {}, { model = name ~= "" and name or choose_model(place or {}) })
  choice.storeKey = choice.key ~= nil
  local saved = session.request("orca/config/set", choice)
  task.run(session.refresh_status)
  if saved.keyNote then
    task.say(saved.keyNote)
  end
  if #saved.overridden > 0 then
    local what = table.concat(saved.overridden, " and ")
    task.say(("Saved %s, but in new chats a flag, a variable or the workspace comes first."):format(what))
  end
end

--- Asks which API key the provider gets, and returns the answer. Nothing is saved until a model has been chosen too.
---@async
---@param place table This holds a provider and its address.
---@return table
local function choose_key(place)
  local source = daemon.request("orca/auth/find", place).source
  local choices = { { label = "Enter a key" }, { label = "Send no key", sendKey = false } }
  if source then
    table.insert(choices, 1, { label = "Use " .. source, sendKey = true })
  end
  local chosen = task.choose("Which API key does it get?", choices, function(each)
    return each.label
  end)
  if chosen.sendKey ~= nil then
    return { sendKey = chosen.sendKey }
  end
  local key = vim.trim(vim.fn.inputsecret("API key: "))
  return key ~= "" and { key = key } or task.fail()
end

---@async
function M.provider()
  session.ensure()
  local provider = task.choose(
    "Where does the model run?",
    daemon.request("orca/provider/list").providers,
    function(each)
      return ("%s: %s"):format(each.name, each.description)
    end
  )
  if provider.missingExtra then
    task.fail(
      ("In the checkout of orca-daemon, first run: python -m pip install '.[%s]'"):format(provider.missingExtra)
    )
  end
  local address = provider.asksBaseUrl and task.input("Address: ", provider.savedBaseUrl or provider.baseUrl) or ""
  local place = { provider = provider.id, baseUrl = address == provider.baseUrl and "" or address }
  if provider.keyVariable then
    place = vim.tbl_extend("force", place, choose_key(place))
  end
  M.model("", place)
end

--- Starts the set-up if there is no model yet. Ends the task if the user gives up.
---@async
function M.ensure_model()
  session.ensure()
  if not session.model then
    local status = daemon.request("orca/status")
    if status.provider and not (status.ready or status.model) then
      M.provider()
    end
  end
end

return M
