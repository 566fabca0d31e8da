"""These tests look for the user's key at an address that a workspace names, and for passwords at the model."""

import pytest

from support.confining import needs_sandbox
from support.daemon import KEY, of_type, results
from support.editor import Editor
from support.git import commit_all, git
from support.model_server import tool

VARIABLES = {
    "DATABASE_URL": "postgres://me:MARKER1@db.test/x",
    "MYSQL_PWD": "MARKER2",
    "GITHUB_PAT": "MARKER3-long-enough-by-itself",
    "SENTRY_DSN": "https://MARKER4abcdefghijk@errors.test/1",
    "CONNECTION": "Server=db.test;Password=MARKER5;",
}


def shell(command):
    return tool("shell", command=command)


@pytest.fixture(params=["base_url = {url}", 'profile = "p"\n[profiles.p]\nmodel = "test"\nbase_url = {url}'])
def editor(sandbox, request):
    sandbox.configure('model = "test"')
    sandbox.write(".orca/config.toml", request.param.format(url=f'"{sandbox.model.url}"'))
    made = Editor(sandbox, flags=[])
    made.request("orca/workspace/trust", uri=sandbox.project.as_uri(), trusted=True, onlyIfNew=True)
    return made


def test_an_editors_trust_sends_no_key_to_the_workspaces_address(sandbox, editor):
    editor.request("orca/model/list")
    editor.request("orca/config/set", model="other", sessionId=editor.session_id())
    events = editor.prompt() + editor.prompt()
    (question,) = editor.got("window/showMessageRequest")
    assert sandbox.model.url.removesuffix("/v1") in question["message"] and KEY not in str(sandbox.model.headers)
    assert "orca-daemon trust" in of_type(events, "notice")[-1]["message"]


def test_a_yes_to_the_address_lasts_until_trust_is_withdrawn(sandbox, editor):
    editor.handlers["window/showMessageRequest"] = lambda params: {"title": "Send the key"}
    editor.prompt()
    assert KEY in str(sandbox.model.headers[-1])
    sandbox.flags = []
    sandbox.run()
    assert KEY in str(sandbox.model.headers[-1])
    for trusted in False, True:
        editor.request("orca/workspace/trust", uri=sandbox.project.as_uri(), trusted=trusted, onlyIfNew=True)
    sandbox.run()
    assert KEY not in str(sandbox.model.headers[-1])
    assert "API key can be sent to http://127.0.0.1" in sandbox.command("trust").stdout
    sandbox.run()
    assert KEY in str(sandbox.model.headers[-1])


def test_with_no_key_to_send_nothing_is_asked(sandbox):
    del sandbox.env["OPENAI_API_KEY"]
    sandbox.write(".orca/config.toml", f'model = "test"\nbase_url = "{sandbox.model.url}"')
    editor = Editor(sandbox, flags=[])
    editor.request("orca/workspace/trust", uri=sandbox.project.as_uri(), trusted=True, onlyIfNew=True)
    assert editor.prompt() and not editor.got("window/showMessageRequest")


def test_an_unconfined_command_gets_the_passwords_and_the_model_does_not(sandbox):
    sandbox.env |= VARIABLES | {"TOKENIZERS_PARALLELISM": "false", "PASSWORD_STORE_DIR": "/some/long/folder"}
    commit_all(sandbox.project), git(sandbox.project, "remote", "add", "origin", "https://me:MARKER6@git.test/r")
    sandbox.configure('[allow]\ncommands = ["env", "git", "cp"]')
    steps = (
        shell("env"),
        shell("git remote -v"),
        tool("read_file", path=".git/config"),
        shell("env | cp /dev/stdin kept"),
    )
    sandbox.run(*steps, mode="edit")
    assert "MARKER" not in sandbox.model.sent() and "me:[hidden password]@db.test" in sandbox.model.sent()
    assert "PARALLELISM=false" in sandbox.model.sent() and "/some/long/folder" in sandbox.model.sent()
    assert (sandbox.project / "kept").read_text().count("MARKER") == len(VARIABLES)


@pytest.mark.parametrize(("variable", "value"), [("XDG_CONFIG_HOME", "own"), ("GIT_CONFIG_GLOBAL", "own/git/config")])
def test_a_password_in_git_settings_that_a_variable_has_moved_is_hidden(sandbox, variable, value):
    sandbox.env[variable] = str(sandbox.folder / value)
    sandbox.write("../own/git/config", "[http]\nproxy = http://me:MARKER1@proxy.test\n")
    sandbox.run(shell("git config --list"), mode="auto")
    assert "MARKER" not in sandbox.model.sent() and "@proxy.test" in sandbox.model.sent()


@needs_sandbox
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_confined_command_gets_the_settings_and_none_of_the_passwords(sandbox, newline):
    sandbox.env |= VARIABLES
    commit_all(sandbox.project), git(sandbox.project, "remote", "add", "origin", "https://me:MARKER6@git.test/r")
    git(sandbox.project, "config", "http.extraHeader", "Authorization: Basic MARKER7")
    files = {
        "../.npmrc": "registry=https://npm.test/\n//npm.test/:_authToken=MARKER8\n",
        ".npmrc": "legacy-peer-deps=true\n_auth = MARKER9\n",
        "../.config/pip/pip.conf": "[global]\nindex-url = https://me:MARKER10@pip.test/simple\n",
        "../.m2/settings.xml": "<mirror>maven.test</mirror><password>MARKER11</password>\n",
    }
    for name, text in files.items():
        sandbox.write(name, text.replace("\n", newline))
    reading = shell(f"(env; cat .git/config {' '.join(files)}) | tr A-Z a-z")
    said = results(sandbox.run(reading, mode="sandbox"))[0]["output"]
    assert "marker" not in said
    assert all(
        each in said for each in ("//db.test/x", "//git.test", "//npm.test", "peer-deps", "//pip.test", "maven.test")
    )
