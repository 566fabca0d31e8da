import socket

from orca_daemon.host import doctor
from orca_daemon.project import watcher
from orca_daemon.trial import report
from orca_daemon.trial.steps import Trial
from support.confining import needs_sandbox
from support.daemon import KEY
from support.model_server import error


async def findings(sandbox, monkeypatch, config):
    for name, value in sandbox.env.items():
        monkeypatch.setenv(name, value)
    sandbox.configure(config)
    found = [each async for each in doctor.examine(sandbox.launch())]
    assert not any(sandbox.project.iterdir()) and not sandbox.model.requests
    return {
        each.subject: f"{each.text} {each.fix}"
        for each in found
        if each.level != "ok" and each.subject not in ("search", "language")
    }


def test_a_good_setup_exits_with_0_and_a_fault_with_1(sandbox, model):
    model.pages["/v1/models"] = {"data": [{"id": "test"}]}
    done = sandbox.command("doctor", *sandbox.flags)
    assert done.returncode == 0 and all(f"ok    {each}" in done.stdout for each in ("key", "model", "watcher"))
    sandbox.configure("max_turn = 1")
    done = sandbox.command("doctor")
    assert done.returncode == 1 and "Did you mean max_turns?" in done.stdout and "ok    watcher" in done.stdout


async def test_each_fault_comes_with_its_fix(sandbox, model, monkeypatch):
    config = f'model = "tset"\nbase_url = "{model.url}"\n'
    model.pages["/v1/models"] = {"data": [{"id": "test"}]}
    found = await findings(sandbox, monkeypatch, config + '[mcp_servers.gone]\ncommand = "no-such-program"')
    assert found.keys() == {"model", "MCP"} and "like: test" in found["model"] and "no-such-program" in found["MCP"]
    model.pages["/v1/models"] = lambda: error(401, f"Bad key {KEY}")
    found = await findings(sandbox, monkeypatch, config)
    assert "orca-daemon login openai" in found["key"] and KEY not in found["key"]
    assert "--model" in (await findings(sandbox, monkeypatch, f'base_url = "{model.url}"'))["provider"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = f'model = "m"\nbase_url = "http://127.0.0.1:{deaf.getsockname()[1]}"'
        assert "Start the server" in (await findings(sandbox, monkeypatch, config))["provider"]


async def test_a_watcher_that_hears_nothing_is_a_fault(sandbox, model, monkeypatch):
    monkeypatch.setattr(watcher.Watcher, "_changed", lambda self, paths: None)
    monkeypatch.setattr(doctor, "DEAF_SECONDS", 0.1)
    assert "max_user_watches" in (await findings(sandbox, monkeypatch, "bad = 1"))["watcher"]


@needs_sandbox
def test_the_thorough_report_tries_each_job_and_uses_none_of_the_users_settings(sandbox, model):
    sandbox.configure("this is = = broken")
    done = sandbox.command("doctor", "--thorough")
    subjects = [line.split()[:2] for line in done.stdout.splitlines()]
    assert subjects[3:] == [["ok", each] for each in ("read", "edit", "command", "undo", "sandbox", "daemon")]
    assert done.returncode == 0 and not model.requests and not any(sandbox.project.iterdir())


async def test_a_step_that_fails_is_reported_without_what_is_private(sandbox, monkeypatch):
    async def failing():
        raise OSError(f"{sandbox.folder}/notes of ada, with {KEY} at https://ada:hunter22@example.com")

    monkeypatch.setattr(Trial, "steps", lambda self: {"read": failing})
    sandbox.env["USER"] = "ada"
    *_, last = [each async for each in report.findings(sandbox.launch().environment)]
    assert last.level == "FAULT" and last.text.startswith("OSError: ~/notes of <user>, with <secret> at https://")
    assert "hunter22" not in last.text and "ada" not in last.text
