-- Tells a user who quits Neovim that the work goes on, and how to come back to it or stop it.
local session = require("orca.session")

local TO_MAIN_SCREEN, TO_NEOVIMS_SCREEN = "\27[?1049l", "\27[?1049h"

vim.api.nvim_create_autocmd("VimLeavePre", {
  group = vim.api.nvim_create_augroup("orca.leaving", {}),
  callback = function()
    local is_in_terminal = vim.iter(vim.api.nvim_list_uis()):any(function(ui)
      return ui.stdout_tty
    end)
    if session.leaving_note and is_in_terminal then
      local lines = ("Orca: %s\n"):format(session.leaving_note):gsub("\n", "\r\n")
      vim.fn.chansend(vim.v.stderr, TO_MAIN_SCREEN .. lines .. TO_NEOVIMS_SCREEN)
    end
  end,
})
