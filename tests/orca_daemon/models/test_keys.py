import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.workspace.text.secrets import MASK, Secrets
from support.daemon import KEY, errors, results
from support.editor import Editor
from support.git import commit_all
from support.model_server import error, tool

FILE_KEYRING = """
import json, os, pathlib, keyring.backend
FILE = pathlib.Path(os.environ["HOME"], "keyring.json")
class Keyring(keyring.backend.KeyringBackend):
    priority = 1
    def get_password(self, service, name): return json.loads(FILE.read_text()).get(name)
    def set_password(self, service, name, key): FILE.write_text(json.dumps({name: key}))
    def delete_password(self, service, name): FILE.write_text("{}")
"""


def stored_anywhere(sandbox, key):
    return [path for path in sandbox.home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


def test_a_key_reaches_the_server_and_nothing_else(sandbox):
    sandbox.env["ALIAS"] = f"Bearer {KEY}"
    sandbox.write("a.txt", f"key = {KEY}\n")
    halves = f"printf {KEY[:9]}; sleep 0.2; printf {KEY[9:]}; seq 20000; cat a.txt; seq 20000"
    events = sandbox.run(
        [tool("shell", command="env"), tool("shell", command=halves), tool("grep", pattern="key")],
        tool("read_file", path="a.txt"),
        tool("write_file", path="a.txt", content=f"key = {MASK}\nmore\n"),
        error(401, f"bad {KEY}"),
        prompt=f"My key is {KEY}.",
        code=1,
    )
    assert "ALIAS" not in results(events)[0]["output"] and results(events)[1]["output"].startswith(MASK)
    assert errors(events)[-1] and (sandbox.project / "a.txt").read_text() == f"key = {KEY}\n"
    assert KEY not in json.dumps([events, sandbox.model.requests]) and not stored_anywhere(sandbox, KEY)


def test_a_key_from_the_client_comes_first_and_stays_in_memory(sandbox):
    editor, given_key = Editor(sandbox), "sk-from-the-editor-123"
    editor.request("orca/auth/set", provider="openai", key=given_key)
    editor.prompt(text=given_key)
    assert sandbox.model.headers[-1]["Authorization"] == f"Bearer {given_key}"
    assert given_key not in json.dumps(editor.received) and not stored_anywhere(sandbox, given_key)
    assert given_key not in editor.refusal("orca/auth/set", provider="nobody", key=given_key)["message"]


@pytest.mark.own_processes
def test_login_uses_the_keyring(sandbox):
    del sandbox.env["OPENAI_API_KEY"]
    failed = sandbox.command("login", input=KEY)
    assert failed.returncode == 2 and "OPENAI_API_KEY" in failed.stderr
    (sandbox.folder / "file_keyring.py").write_text(FILE_KEYRING)
    sandbox.env |= {"PYTHONPATH": str(sandbox.folder), "PYTHON_KEYRING_BACKEND": "file_keyring.Keyring"}
    assert sandbox.command("login", input=f"{KEY}\r\n").returncode == 0
    sandbox.run()
    assert sandbox.model.headers[-1]["Authorization"] == f"Bearer {KEY}" and not stored_anywhere(sandbox, KEY)
    assert sandbox.command("login", "--remove").returncode == 0
    sandbox.run()
    assert "Authorization" not in sandbox.model.headers[-1]


@given(st.lists(st.sampled_from([KEY, KEY[:5], "s", "x\n"])), st.integers(1, 30))
def test_a_stream_is_masked_wherever_it_is_cut(pieces, size):
    data, out = "".join(pieces).encode(), []
    take = Secrets({KEY, "x"}).masking(out.append)
    for start in range(0, len(data), size):
        take(data[start : start + size])
    take(b"")
    assert b"".join(out) == data.replace(KEY.encode(), MASK.encode())


def test_git_shows_the_model_no_line_of_a_tracked_secret(sandbox):
    sandbox.write(".a.bin", b"\0"), sandbox.write(".env", "A=hunter2\n"), sandbox.write("a b/.env", "B=hunter3\n")
    sandbox.write("code.py", "x = 1\n")
    commit_all(sandbox.project), sandbox.command("trust")
    (result,) = results(sandbox.run(tool("shell", command="git show HEAD"), mode="edit"))
    assert "+x = 1" in result["output"] and result["output"].count("lines are hidden") == 2
    assert "hunter" not in sandbox.model.sent()
