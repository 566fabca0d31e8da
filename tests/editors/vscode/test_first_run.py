import json

import pytest
from playwright.sync_api import expect

import editors
from orca_daemon import __version__
from support import release
from support.daemon import COMMAND, KEY
from support.model_server import ModelServer, tool
from support.workbench import WELCOME, bare_path, workbench

pytestmark = [pytest.mark.editors, pytest.mark.timeout(400)]


def set_up(code, saved, address, key):
    code.command("Orca: Set Up a Provider")
    code.pick("OpenAI or compatible")
    expect(code.picker.locator("input").first).to_have_value(saved)
    code.answer("address", address)
    code.pick(key)


def is_updated_from_an_older_daemon(code):
    (record,) = code.sandbox.folder.glob("code/User/globalStorage/*/daemon/installed.json")
    (package,) = record.parent.glob("lib/*/site-packages/orca_daemon/__init__.py")
    record.write_text(json.dumps({"version": 1, "wheel": "that of 0.1.0", "extras": []}))
    package.write_text('__version__ = "0.1.0"')
    code.command("Orca: Restart the Daemon")
    code.sees("comes with a newer daemon")
    code.button("Update").click()
    code.sees("Installing Orca")
    expect(code.panel.get_by_text("Installing Orca")).to_be_hidden(timeout=240_000)
    assert __version__ in package.read_text()


def test_from_no_daemon_to_an_answer(chromium, sandbox, model):
    del sandbox.env["OPENAI_API_KEY"]
    path = bare_path(sandbox.folder / "bin")
    # VS Code asks a login shell, which would bring in the system's Python, and the wheels are not for that one.
    (sandbox.folder / ".profile").write_text(f"PATH={path}\n")
    sandbox.env |= {"PATH": path, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(editors.wheelhouse()), "PIP_COMPILE": "0"}
    model.pages["/v1/models"] = {"data": [{"id": "small"}, {"id": "large"}]}
    with workbench(chromium, sandbox, {}, "--disable-workspace-trust") as code:
        code.load()
        code.show_panel()
        for named in ("orca-daemon", "orca.path", "the PATH is /"):
            code.sees(named)
        code.button("Install").click()
        code.sees("Installing Orca")
        code.button("Set up a provider").click(timeout=240_000)
        code.pick("OpenAI or compatible")
        code.answer("address", model.url)
        code.pick("Enter a key")
        code.answer("API key", KEY)
        code.pick("large")
        code.sees(WELCOME)
        code.send("Hello", "Hello to you.")
        code.sees("Hello to you.")
        with ModelServer() as other:
            other.pages["/v1/models"] = {"data": [{"id": "theirs"}]}
            set_up(code, model.url, other.url, "Enter a key")
            code.answer("API key", "key-of-the-other-server")
            expect(code.picker).to_contain_text("theirs")
            code.keys.press("Escape")
            code.command("Orca: Restart the Daemon")
            code.send("Still you?", "Still me.")
            code.sees("Still me.")
            set_up(code, other.url, other.url, "Send no key")  # the address of the last try is offered again
            code.pick("theirs")
            expect(code.panel.get_by_role("button", name="theirs")).to_be_visible()
            code.send("And you?")
            code.sees("Finished.")
        is_updated_from_an_older_daemon(code)
    assert "Authorization" not in other.headers[-1]
    assert (model.requests[-1]["model"], model.headers[-1]["Authorization"]) == ("large", f"Bearer {KEY}")
    config = (sandbox.home / "config.toml").read_text()
    assert "theirs" in config and KEY not in config


def test_an_older_daemon_of_the_users_is_named(chromium, sandbox, tmp_path):
    settings = {"orca.path": release.command(tmp_path / "release")}
    with workbench(chromium, sandbox, settings, "--disable-workspace-trust") as code:
        code.load()
        code.show_panel()
        code.sees("needs orca-daemon 0.3.0 or later, and found 0.1.0")


def test_several_folders_follow_workspace_trust(chromium, sandbox, model):
    sandbox.configure(f'model = "test"\nbase_url = "{model.url}"\n')
    sandbox.write(".orca/config.toml", '[allow]\ncommands = ["touch"]\n')
    (second := sandbox.folder / "second").mkdir()
    (second / "far.txt").write_text("far away\n")
    file = sandbox.folder / "both.code-workspace"
    file.write_text(json.dumps({"folders": [{"path": str(sandbox.project)}, {"path": str(second)}]}))
    with workbench(chromium, sandbox, {"orca.path": COMMAND}) as code:
        code.load(workspace=file)
        code.page.get_by_role("button", name="No, I don't trust the authors").click()
        code.show_panel()
        code.sees(WELCOME)
        expect(code.panel.get_by_role("group", name="New settings")).to_contain_text("Settings not applied: allow")
        code.send("Go.", tool("read_file", path=str(second / "far.txt")), tool("shell", command="touch made"))
        expect(code.question).to_contain_text("touch made")
        assert "far away" in model.sent()
        code.button("Deny").click()
        code.sees("Finished.")
        code.command("Workspaces: Manage Workspace Trust")
        code.page.locator(".workspace-trust-buttons").get_by_text("Trust", exact=True).click()
        expect(code.page.locator(".statusbar")).not_to_contain_text("Restricted Mode")
        code.page.locator(".monaco-modal-editor-block").click(position={"x": 5, "y": 400})
        code.command("Orca: New Chat")
        code.sees(WELCOME)
        code.send("Again.", tool("shell", command="touch made"), "Made it.")
        code.sees("Made it.")
    assert (sandbox.project / "made").exists()
