"""This module has one small file, and the steps with which a model works on that file while the user types."""

from contextlib import contextmanager

from support.daemon import eventually
from support.model_server import tool

TEXT = "import sys\n\n\ndef load(path):\n    check(path)\n    debug(path)\n    return path\n\n\ndef save():\n    pass\n"
TYPED = TEXT.replace("import sys", "import os, sys")
READ = tool("read_file", path="a.py")


def edit(old="check(path)", new="verify(path)"):
    return tool("edit_file", path="a.py", old_text=old, new_text=new)


def shell(command):
    return tool("shell", command=command)


def replacing(old, new):
    return f"perl -pi -e 's/{old}/{new}/' a.py"


@contextmanager
def paused(editor, sandbox, before, after="true"):
    """Runs the `with` block in the middle of a shell command, after the command's `before` part and before its `after`
    part.
    """
    run = editor.begin(shell(f"{before}; touch ../paused; until [ -e ../go ]; do sleep 0.02; done; {after}"))
    eventually((sandbox.folder / "paused").exists)
    yield
    (sandbox.folder / "go").touch()
    run.result(30)


def listed(editor):
    return [(each["oldText"], each["newText"], each["conflict"]) for each in editor.orca("review/list")["changes"]]
