"""This module has one small file, and the steps with which a model works on that file while the user types."""

from support.model_server import tool

TEXT = "import sys\n\n\ndef load(path):\n    check(path)\n    debug(path)\n    return path\n\n\ndef save():\n    pass\n"
TYPED = TEXT.replace("import sys", "import os, sys")
READ = tool("read_file", path="a.py")


def edit(old="check(path)", new="verify(path)"):
    return tool("edit_file", path="a.py", old_text=old, new_text=new)


def replacing(old, new):
    return f"perl -pi -e 's/{old}/{new}/' a.py"


def listed(editor):
    return [(each["oldText"], each["newText"], each["conflict"]) for each in editor.orca("review/list")["changes"]]
