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

--- Returns the prompt for a line of text. It holds the problem itself, since it would cover a message.
---@param what string
---@param problem? string
---@return string
local function prompt_for(what, problem)
  return problem and ("%s (%s): "):format(what, (words.one_line(problem):gsub("%.$", ""))) or what .. ": "
end

---@async
---@param place table
---@return string
local function choose_model(place)
  local is_listed, listed = session.while_sending(function()
    return daemon.request("orca/model/list", next(place) and place or nil)
  end)
  if not is_listed then
    error(listed, 0)
  end
  local problem = #listed.models == 0 and (listed.problem or "The provider lists no models.") or nil
  local chosen = #listed.models > 0
      and task.choose("Model", vim.list_extend(listed.models, { OTHER }), function(each)
        local window = each.windowTokens and ("  %s tokens"):format(words.count(each.windowTokens)) or ""
        local price = each.inputPrice
          and each.outputPrice
          and ("  $%g in, $%g out"):format(each.inputPrice, each.outputPrice)
        return each.id .. window .. (price or each.name and "  " .. each.name or "")
      end)
    or OTHER
  local name = chosen == OTHER and task.input(prompt_for("Model", problem)) or chosen.id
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

--- Returns the provider with its address. If the daemon refuses the address, the user is asked again, with their text.
---@async
---@param provider table
---@return table
local function choose_place(provider)
  local place, address, problem = { provider = provider.id, baseUrl = "" }, provider.savedBaseUrl, nil
  while provider.asksBaseUrl do
    address = task.input(prompt_for("Address", problem), address or provider.baseUrl)
    place.baseUrl = address == provider.baseUrl and "" or address
    local is_taken, failure = pcall(daemon.request, "orca/auth/find", place)
    if is_taken then
      break
    end
    problem = (failure.message or task.fail()):gsub("^.*base_url: ", "")
  end
  return place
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
  local place = choose_place(provider)
  if provider.keyVariable then
    place = vim.tbl_extend("force", place, choose_key(place))
  end
  local is_chosen, result = pcall(choose_model, place)
  if not is_chosen then
    local failure = result --[[@as orca.Failure]]
    task.fail(failure.message or "You chose no model, so the provider, address and key are as before.")
  end
  M.model(result, place)
end

--- Starts the set-up if there is no model yet. Ends the task if the user gives up.
---@async
function M.ensure_model()
  session.ensure()
  if not session.model and session.lacks_model(daemon.request("orca/status")) then
    M.provider()
  end
end

return M
