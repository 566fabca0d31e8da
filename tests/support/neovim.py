"""This module starts a real Neovim with the plugin, and drives it over its API."""

import subprocess
from contextlib import suppress

import pynvim

import editors
from support.daemon import COMMAND, eventually

PLUGIN = editors.ROOT / "clients/nvim"

# Notices are recorded, and each picker takes the first item that matches the next pattern in `picks`.
_SPIES = """
_G.notices, _G.picks = {}, {}
vim.notify = function(message) table.insert(notices, message) end
vim.ui.select = function(items, options, choose)
  local pattern = table.remove(picks, 1)
  choose(vim.iter(items):find(function(item) return options.format_item(item):find(pattern) end))
end
"""


def program(version):
    return str(editors.prefix(f"nvim-{version}") / "bin/nvim")


def _attach(address):
    with suppress(FileNotFoundError, ConnectionRefusedError):  # the file is there before anything listens
        return pynvim.attach("socket", path=str(address))


class Neovim:
    def __init__(self, version, sandbox):
        self.sandbox, self.model = sandbox, sandbox.model
        self.shows_chat = True
        """If this is true, `ask` opens the chat first."""
        (address := sandbox.folder / "s").unlink(missing_ok=True)
        argv = [program(version), "--clean", "--headless", "-n", "--listen", address]
        argv += ["--cmd", f"set rtp^={PLUGIN} columns=160 lines=50"]
        self.process = subprocess.Popen(argv, env=sandbox.env, cwd=sandbox.project, stdin=subprocess.DEVNULL)
        self.vim = eventually(lambda: _attach(address))
        self.lua, self.call, self.ex = self.vim.exec_lua, self.vim.call, self.vim.command
        eventually(lambda: self.vim.vvars["vim_did_enter"])
        self.lua(_SPIES)
        self.lua("require('orca').setup({ cmd = ... })", [COMMAND, "serve", "--shared"])

    def close(self):
        with suppress(EOFError, OSError):
            self.vim.input("<C-\\><C-n>:qa!<CR>")
        self.process.wait(20)
        self.vim.close()

    def open(self, name, content):
        file = self.sandbox.write(name, content)
        self.ex(f"edit {self.call('fnameescape', str(file))}")
        return file

    def keys(self, keys):
        self.vim.input(keys)
        self.vim.eval("0")  # Neovim answers only after it has taken the keys

    def lines(self, name="%"):
        return self.call("getbufline", name, 1, "$")

    def chat(self):
        return "\n".join(self.lines("orca://chat"))

    def sees(self, text):
        try:
            eventually(lambda: text in self.chat())
        except AssertionError:
            raise AssertionError((text, self.chat(), self.notices(), self.errors())) from None

    def notices(self):
        return self.lua("return notices")

    def errors(self):
        """Returns Neovim's messages about Lua errors, and the plugin's notices about its own faults."""
        said = [*self.call("execute", "messages").split("\n"), *self.notices()]
        return [each for each in said if ".lua" in each]

    def status(self):
        return self.lua("return require('orca').statusline()")

    def mode(self, mode):
        self.ex(f"Orca mode {mode}")
        eventually(lambda: self.lua("return require('orca.session').mode") == mode)

    def ask(self, *steps, text="Go."):
        self.model.play(*steps)
        if self.shows_chat:
            self.lua("require('orca.commands'); require('orca.chat').open()")
        self.ex(f"Orca ask {text}")

    def run(self, *steps, text="Go."):
        self.ask(*steps, text=text)
        self.settle()

    def settle(self):
        eventually(lambda: not self.status().startswith(("Orca: working", "Orca: needs an answer")), 60)

    def window(self, name):
        """Returns the id of the window that shows `orca://NAME`, or None if no such window is open."""
        return self.lua("return vim.fn.win_findbuf(vim.fn.bufnr(...))[1]", f"orca://{name}")

    def question(self):
        """Waits until a question is shown and can be answered, and returns the question's text."""
        eventually(lambda: self.window("question"))
        self.lua("vim.wait(400)")
        return "\n".join(self.lines("orca://question"))

    def winbar(self, name):
        winbar = self.call("getwinvar", self.window(name), "&winbar")
        return self.vim.api.eval_statusline(winbar, {"maxwidth": 200})["str"]

    def pick(self, command, *patterns):
        self.lua("picks = ...", list(patterns))
        self.ex(command)
        eventually(lambda: not self.lua("return picks"))
