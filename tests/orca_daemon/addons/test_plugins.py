import json
import os
import subprocess
from argparse import Namespace

import pytest

from harness.kernel import RunError
from orca_daemon.addons import plugins
from orca_daemon.cli.plugin import main
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch

SCHEMA = "https://agent-plugins.org/schemas/1.0.0/{}.schema.json"


def folders():
    return Launch.of_process({}).folders


GOOD = {"type": "stdio", "command": "node"}
REMOTE = {"type": "streamable-http", "url": "https://example.invalid/${PLUGIN_ROOT}"}


def make(bench, folder="source", servers=None, **fields):
    if servers:
        bench.write(f"{folder}/mcp.json", json.dumps({"$schema": SCHEMA.format("mcp"), "mcpServers": servers}))
    manifest = {"$schema": SCHEMA.format("plugin"), "name": "kit", **fields}
    return bench.write(f"{folder}/plugin.json", json.dumps(manifest)).parent


def add(source):
    assert main(Namespace(names=(), action="add", source=str(source)), Launch.of_process({})) == 0


def test_add_list_update_and_remove(bench, capsys):
    bench.skill("old", under="source/skills")
    add(make(bench, servers={"db": {**GOOD, "args": ["a b"], "env": {"X": "1"}}}, version="1"))
    assert capsys.readouterr().out == "Added kit 1\n  skills: old\n  server db starts: X=1 node 'a b'\n"
    assert list(bench.skills()) == ["old"]
    data = bench.write("state/plugin-data/kit/kept", "")

    bench.skill("new", under="second/skills")
    add(make(bench, "second", version="2"))
    main(Namespace(action="list"), Launch.of_process({}))
    assert capsys.readouterr().out.endswith("\nkit 2\n  skills: new\n")
    assert list(bench.skills()) == ["new"] and data.exists()

    main(Namespace(action="remove", name="kit"), Launch.of_process({}))
    assert bench.skills() == {} and not data.exists()
    for name in "kit", "..", "../plugins", "":
        with pytest.raises(UsageError, match="no plugin"):
            main(Namespace(action="remove", name=name), Launch.of_process({}))


def test_one_that_is_too_large_is_refused_and_the_installed_one_stays(bench):
    add(make(bench, version="1"))
    os.truncate(bench.write("source/.git/pack", ""), 3 * 10**9)  # this is not copied
    add(make(bench, version="2"))
    os.truncate(bench.write("source/data/huge", ""), 3 * 10**9)
    with pytest.raises(UsageError, match="at most 200,000 files and 2 GB"):
        add(make(bench, version="3"))
    assert [each.version for each in plugins.installed(pytest.fail, folders())] == ["2"]


def test_git_is_never_the_projects_own(bench, monkeypatch):
    (own := bench.folder / "opened" / "bin" / "git").parent.mkdir(parents=True)
    own.write_text("#!/bin/sh\n"), own.chmod(0o755)
    monkeypatch.chdir(own.parents[1]), monkeypatch.setenv("PATH", str(own.parent))
    with pytest.raises(RunError, match="git is not installed"):
        add(bench.folder.as_uri())


def test_from_git(bench):
    source = make(bench, "a repository")
    for arguments in ["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-m", "One"]:
        subprocess.run(["git", *arguments], cwd=source, check=True, capture_output=True)
    add(source.as_uri())
    assert [path.name for path in (folders().plugins / "kit").iterdir()] == ["plugin.json"]
    with pytest.raises(RunError, match="Cannot clone"):
        add((bench.folder / "missing").as_uri())
    assert [path.name for path in folders().plugins.iterdir() if path.is_dir()] == ["kit"]


@pytest.mark.parametrize("source", ["--upload-pack=true", "ext::true", "no/such/folder", ""])
def test_a_source_is_never_an_option_or_a_command(bench, source):
    with pytest.raises(UsageError, match="neither a folder nor a git URL"):
        add(source)


@pytest.mark.parametrize(
    "fields",
    [{"name": "../up"}, {"name": "a--b"}, {"name": "a\n"}, {"$schema": "2"}, {"version": 2}, {"author": {"x": ""}}],
    ids=str,
)
def test_a_bad_manifest_leaves_the_installed_plugin(bench, fields):
    add(make(bench, version="1"))
    with pytest.raises(UsageError, match=next(iter(fields)).lstrip("$")):
        add(make(bench, **fields))
    assert [plugin.version for plugin in plugins.installed(pytest.fail, folders())] == ["1"]


def test_what_is_bad_is_skipped_alone(bench):
    root = "state/plugins/kit"
    make(bench, root, hooks={}, extensions=[])
    bench.write("state/plugins/broken/plugin.json", "{")
    bench.write(f"{root}/mcp.json", '{"mcpServers": {}}')
    bench.skill("good", under=f"{root}/skills")
    bench.skill("Capital", under=f"{root}/skills")
    bench.skill("out", under="elsewhere")
    bench.link(f"{root}/skills/out", "elsewhere/out")
    assert list(bench.skills()) == ["good"]
    for warning, word in zip(bench.warnings, ["broken", "'extensions', 'hooks'", "outside", "Capital"], strict=True):
        assert word in warning
    assert plugins.mcp_servers(bench.warnings.append, folders())[1] == {} and "$schema" in bench.warnings[-1]


def test_variables_expand_once_and_only_where_the_standard_says(bench, monkeypatch):
    monkeypatch.setenv("ORCA_DAEMON_HOME", str(state := bench.folder / "${PLUGIN_DATA}"))
    local = {"command": "./bin/run", "args": ["${PLUGIN_ROOT}/x", "${HOME}"], "env": {"D": "${PLUGIN_DATA}"}}
    add(make(bench, servers={"a.b": {**GOOD, **local, "cwd": "${PLUGIN_DATA}/work"}, "a_b": REMOTE, "kit": GOOD}))
    root, data = state / "plugins/kit", state / "plugin-data/kit"
    variables = {"PLUGIN_ROOT": str(root), "PLUGIN_DATA": str(data)}
    assert plugins.mcp_servers(pytest.fail, folders())[1] == {
        "kit-a-b": {
            "command": str(root / "bin/run"),
            "args": [f"{root}/x", "${HOME}"],
            "env": {"D": str(data), **variables},
            "cwd": str(data / "work"),
        },
        "kit-a-b-2": {"url": REMOTE["url"], "headers": {}},
        "kit": {"command": "node", "args": [], "env": variables, "cwd": str(root)},
    }
    assert (data / "work").is_dir()


def test_a_bad_server_is_skipped_alone(bench):
    bad = [
        *({**GOOD, "command": each} for each in ("../x", "./../x", "./link", "/bin/sh", "node x.js", "./\0", 1)),
        *({**GOOD, "cwd": each} for each in ("data", "./..", "${PLUGIN_DATA}/..", "${PLUGIN_ROOT}x")),
        *({**GOOD, **each} for each in ({"env": {"PLUGIN_ROOT": ""}}, {"args": [1]}, {"url": ""}, {"type": []})),
        *({**REMOTE, "url": each} for each in ("http://a.invalid", "https://u@a.invalid", "https://a.invalid#", "/")),
        *({**REMOTE, "headers": each} for each in ({"A": "", "a": ""}, {"A": "\n"}, {"A B": ""})),
        {**REMOTE, "type": "sse"},
        None,
    ]
    good = {"good": GOOD, "near": {**REMOTE, "url": "http://[::1]:1/mcp"}}
    make(bench, "state/plugins/kit", {**good, **{f"bad{n}": each for n, each in enumerate(bad)}})
    bench.link("state/plugins/kit/link", "project")
    assert list(plugins.mcp_servers(bench.warnings.append, folders())[1]) == ["kit-good", "kit-near"]
    assert len(bench.warnings) == len(bad)
