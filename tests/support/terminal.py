"""This module runs a program in a tmux server of its own, so that a test can type at the program and read its screen as
a person would.
"""

import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import editors

# A status line would take a row, and a wait after Escape would join it to the next key. A notice of the
# program's end would push its first row off the screen.
_CONFIG = """
set -g status off
set -g remain-on-exit on
set -g remain-on-exit-format ''
set -g default-terminal tmux-256color
set -s escape-time 0
"""


class Terminal:
    """A terminal is a context manager that runs one program. The program gets `env` and the variables that tmux adds,
    and its screen can still be read after it ends.
    """

    def __init__(self, argv, *, env, cwd, columns=120, rows=30):
        self._program = editors.program("tmux")
        self._env = env
        self._folder = Path(tempfile.mkdtemp(prefix="tmux-"))  # a test's own folder can be too long for a socket
        config = self._folder / "config"
        config.write_text(_CONFIG)
        # tmux gives a command of one word to a shell.
        self._tmux("-f", config, "new-session", "-d", "-x", columns, "-y", rows, "-c", cwd, "env", *argv)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def type(self, text):
        self._tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        """Presses keys, which are given by their names in tmux, such as `Enter`, `Escape`, `C-c` and `M-x`."""
        self._tmux("send-keys", "--", *keys)

    def paste(self, text):
        self._tmux("set-buffer", "--", text)
        self._tmux("paste-buffer", "-p")

    def resize(self, columns, rows):
        self._tmux("resize-window", "-x", columns, "-y", rows)

    def record(self, path):
        """Copies all that the program writes from now on to a file, with its control codes."""
        path.touch()
        self._tmux("pipe-pane", f"cat >> {shlex.quote(str(path))}")

    def ask(self, variable):
        """Returns the value of one of tmux's own variables, such as `pane_pid`."""
        return self._tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def screen(self, *, colours=False):
        return self._tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def copied(self):
        """Returns the screen as it would be copied, with the lines that the terminal has wrapped in one piece."""
        return self._tmux("capture-pane", "-p", "-J")

    def wait_for(self, text, seconds=30):
        return self._wait(lambda screen: text in screen, f"{text!r} never showed", seconds)

    def wait_until_gone(self, text, seconds=30):
        return self._wait(lambda screen: text not in screen, f"{text!r} never went", seconds)

    def close(self):
        """Hangs up on the program, as closing a window does."""
        if self._folder.exists():
            self._tmux("kill-server")
            shutil.rmtree(self._folder)

    def _wait(self, condition, complaint, seconds):
        deadline = time.monotonic() + seconds
        while not condition(screen := self.screen()):
            assert time.monotonic() < deadline, f"{complaint}:\n{screen}"
            time.sleep(0.05)
        return screen

    def _tmux(self, *arguments):
        # An argument that ends in a bare semicolon would end the tmux command.
        words = [f"{word[:-1]}\\;" if word.endswith(";") else word for word in map(str, arguments)]
        argv = [self._program, "-u", "-S", self._folder / "socket", *words]
        done = subprocess.run(argv, env=self._env, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout


def enter(terminal, text, then):
    terminal.type(f"{text}\r")
    return terminal.wait_for(then)


def answer(terminal, question, text):
    terminal.wait_for(question)
    time.sleep(0.4)  # a yes that comes sooner is not taken
    terminal.type(f"{text}\r")


def refused(terminal, text, why):
    """Enters a command that the chat refuses, checks that it comes back into the input, and clears the input."""
    enter(terminal, text, why)
    terminal.wait_for(f"{text}\n")
    terminal.press("C-u")
    terminal.wait_until_gone(f"{text}\n")
