"""These tests try each recipe in `examples/editors` in its real editor, by pressing keys."""

import os
import shutil
import threading
import time

import pytest

import editors
from support.daemon import COMMAND, eventually
from support.model_server import tool
from support.terminal import Terminal

# The first test of each editor installs it.
pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]

RECIPES = editors.ROOT / "examples" / "editors"
# Before the edit, bytes, characters and UTF-16 units all count differently.
TEXT = '# double the value\nname = "é🐋"; value = 1\n'
EDITED = '# double the value\nname = "é🐋"; value = 2\nother = "ü"\n'
READ = tool("read_file", path="a.py")
EDIT = tool("edit_file", path="a.py", old_text="value = 1", new_text='value = 2\nother = "ü"')


class Driver:
    """A driver does what a person does in one editor, with the keys that `docs/other-editors.md` gives."""

    def __init__(self, terminal, home):
        self.terminal = terminal
        self.home = home

    def enter(self, line):
        self.terminal.type(line)
        self.terminal.press("Enter")

    def type_at_top(self, text):
        self.begin_typing()
        self.terminal.type(text)
        self.terminal.wait_for(text)
        self.end_typing()

    def begin_typing(self):
        self.terminal.type("ggi")

    def end_typing(self):
        self.terminal.press("Escape")
        self.terminal.wait_until_gone("INS")


class Helix(Driver):
    @staticmethod
    def argv(home):
        (home / ".config/helix").mkdir(parents=True)
        shutil.copy(RECIPES / "languages.toml", home / ".config/helix")
        return [editors.prefix("helix") / "bin/hx", "-v", "--log", home / "helix.log"]

    def connect(self):
        """Waits until Helix's log shows that the server was sent the file, because nothing on the screen says that a
        server is ready.
        """
        log = self.home / "helix.log"
        eventually(lambda: log.exists() and b"textDocument/didOpen" in log.read_bytes(), seconds=60)

    def ask(self, text):
        self.enter(f':lsp-workspace-command orca.ask "{text}"')

    def answer(self, choice):
        self.terminal.wait_for("Orca asks: Edit a.py")
        self.choose(f"Orca: {choice}")

    def choose(self, action):
        self.terminal.type(" a")
        menu = [line for line in self.terminal.wait_for(action).splitlines() if "Orca: " in line]
        self.terminal.press(*["Down"] * [action in line for line in menu].index(True), "Enter")

    def undo(self):
        self.enter(":lsp-workspace-command orca.undo")

    def open_answer(self):
        self.choose("Orca: open the answer")

    def save(self):
        self.enter(":w!")


class Emacs(Driver):
    @staticmethod
    def argv(home):
        return [editors.prefix("emacs") / "bin/emacs", "-nw", "-Q", "-l", RECIPES / "orca.el"]

    def connect(self):
        self.run("eglot")
        self.terminal.wait_for("Connected!")

    def run(self, command):
        self.terminal.press("M-x")
        self.enter(command)

    def ask(self, text):
        self.run("orca-ask")
        self.enter(text)

    def answer(self, choice):
        self.terminal.wait_for("Orca asks")
        self.run("orca-answer")
        self.terminal.wait_for("1 Allow once")
        self.enter({"Allow once": "1", "Deny": "4"}[choice])

    def open_answer(self):
        self.run("orca-open")

    def begin_typing(self):
        self.terminal.press("M-<")

    def end_typing(self):
        """Does nothing, because Emacs has no insert mode to leave."""

    def undo(self):
        self.run("orca-undo")

    def save(self):
        self.terminal.press("C-x", "C-s")


class Vim(Driver):
    @staticmethod
    def argv(home):
        (home / ".vim/plugin").mkdir(parents=True)
        shutil.copy(RECIPES / "orca.vim", home / ".vim/plugin")
        return [editors.prefix("vim") / "bin/vim"]

    def connect(self):
        """Does nothing, because in Vim the first prompt starts the daemon."""

    def ask(self, text):
        self.enter(f":Orca {text}")

    def answer(self, choice):
        number = {"Allow once": 1, "Deny": 4}[choice]
        self.terminal.wait_for(f":OrcaAnswer {number}  {choice}")
        self.enter(f":OrcaAnswer {number}")

    def open_answer(self):
        self.enter(":OrcaOpen")

    def undo(self):
        self.enter(":OrcaUndo")

    def save(self):
        self.enter(":w")


every_editor = pytest.mark.parametrize("kind", [Helix, Emacs, Vim])


@pytest.fixture
def start(sandbox):
    terminals = []

    def start(kind, text=TEXT, mode="ask"):
        file = sandbox.write("a.py", text)
        sandbox.configure(f'model = "test"\nbase_url = "{sandbox.model.url}"\nmode = "{mode}"')
        # Only the daemon is added to the PATH, or Helix would start the venv's ruff too.
        (programs := sandbox.folder / "bin").mkdir()
        (programs / "orca-daemon").symlink_to(COMMAND)
        env = {**sandbox.env, "PATH": f"{programs}{os.pathsep}{os.defpath}"}
        terminals.append(Terminal([*kind.argv(sandbox.folder), file.name], env=env, cwd=sandbox.project))
        terminals[-1].wait_for(file.name)
        editor = kind(terminals[-1], sandbox.folder)
        editor.connect()
        return editor, file

    yield start
    for terminal in terminals:
        terminal.close()


def wait_for_disk(editor, file, text):
    try:
        eventually(lambda: file.read_bytes().decode() == text)
    except AssertionError:
        assert file.read_bytes().decode() == text, editor.terminal.screen()


@every_editor
def test_a_change_is_approved_lands_and_is_undone(start, model, kind):
    editor, file = start(kind)
    model.play(READ, EDIT, "Doubled.")
    editor.ask("Double it, señor.")
    editor.answer("Allow once")
    screen = editor.terminal.wait_for("Orca: Doubled.")
    assert "; value = 2\n" in screen and screen.count('other = "ü"') == 1
    assert file.read_text("utf-8") == EDITED and "Double it, señor." in model.sent(0)

    editor.undo()
    assert "other" not in editor.terminal.wait_for("; value = 1\n")
    wait_for_disk(editor, file, TEXT)


@every_editor
def test_a_denied_change_is_not_made(start, model, kind):
    editor, file = start(kind)
    model.play(READ, EDIT, "Left alone.")
    editor.ask("Double it.")
    editor.answer("Deny")
    assert "; value = 1\n" in editor.terminal.wait_for("Orca: Left alone.")
    assert file.read_text("utf-8") == TEXT


@every_editor
def test_typing_after_a_change_is_saved_and_outlives_the_undo(start, model, kind):
    editor, file = start(kind, mode="edit")
    model.play(READ, EDIT, "Doubled.")
    editor.ask("Double it.")
    editor.terminal.wait_for("Orca: Doubled.")
    editor.type_at_top("#mine")
    editor.save()
    wait_for_disk(editor, file, "#mine" + EDITED)
    editor.undo()
    wait_for_disk(editor, file, "#mine" + TEXT)


@every_editor
@pytest.mark.parametrize("ends_in_question", [False, True], ids=["answer", "question"])
def test_typing_through_a_whole_run_loses_no_key(start, model, kind, ends_in_question):
    editor, file = start(kind, "\n\n" + TEXT, mode="edit" if ends_in_question else "auto")
    typing, long = threading.Event(), "It sets a name. " * 20 + "\n\nThen it sets a value."
    command = tool("shell", command="sed -i s/double/twice/ a.py")
    model.play(lambda request: typing.wait(30) and READ, EDIT, command, long)
    editor.ask("Go.")
    eventually(lambda: model.requests)
    editor.begin_typing()
    typed, after = "", 0
    while after < 8:
        editor.terminal.type(key := "#quickd"[len(typed) % 7])
        typed += key
        typing.set()
        time.sleep(0.6 if len(typed) % 4 == 0 else 0.05)
        if len(model.requests) == (3 if ends_in_question else 4):
            after += 1
    editor.terminal.wait_for(typed)
    editor.end_typing()
    if not ends_in_question:
        editor.save()
        wait_for_disk(editor, file, f"{typed}\n\n{EDITED.replace('double', 'twice')}")
        editor.open_answer()
        editor.terminal.wait_for("Then it sets a value.")


@pytest.mark.parametrize("kind", [Emacs, Vim])
def test_an_edit_for_older_text_is_refused_and_made_again(start, model, kind):
    editor, file = start(kind, mode="edit")
    typed = threading.Event()
    model.play(READ, lambda request: typed.wait(30) and EDIT, "Doubled.")
    editor.ask("Double it.")
    eventually(lambda: len(model.requests) == 2)
    # A new line that the editor does not report by itself, like a keystroke that is still on its way.
    if kind is Vim:
        editor.enter(":set eventignore=all | 0put ='#mine'")
    else:
        editor.terminal.press("M-:")
        editor.enter('(progn (setq eglot-send-changes-idle-time 600) (insert "#mine\\n"))')
    editor.terminal.wait_for("#mine\n")
    typed.set()
    editor.terminal.wait_for("Orca: Doubled.")
    assert file.read_text("utf-8") == TEXT
    editor.save()
    wait_for_disk(editor, file, "#mine\n" + EDITED)


def test_helix_takes_a_prompt_from_a_comment(start, model):
    editor, file = start(Helix, mode="edit")
    model.play(READ, EDIT, "Doubled.")
    editor.choose("Orca: do what this comment says")
    wait_for_disk(editor, file, EDITED)
    assert "double the value" in model.sent(0)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a\r\nb\r\n", "a\r\nx\r\ny\r\nb\r\n"),
        ("a\nb", "a\nb\nc\n"),
        ("a\nb\nc\n", "c\n"),
        ("a\nb\nc\n", "a\n"),
        ("", "a\n"),
        ("e\u0301 🐋 one 🐋 two\nsame\n🐋 three\n", "e\u0301 🐋 1\n🐋 2\nsame\n🐋 3\n"),
    ],
    ids=["crlf", "no final newline", "first lines", "last lines", "empty", "several in a line"],
)
def test_vim_edits_and_saves_a_hidden_buffer(start, model, before, after):
    editor, file = start(Vim, before, mode="edit")
    editor.enter(":set hidden nofixendofline | enew")
    model.play(READ, tool("write_file", path="a.py", content=after), "Written.")
    editor.ask("Write it.")
    editor.terminal.wait_for("Orca: Written.")
    assert file.read_bytes().decode() == after
    editor.enter(":buffer a.py | write copy")
    eventually(file.with_name("copy").exists)
    wait_for_disk(editor, file.with_name("copy"), after)
    editor.undo()
    wait_for_disk(editor, file, before)
