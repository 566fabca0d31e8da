import pytest

from orca_daemon.common.launch import Launch
from orca_daemon.mcp.definitions import definitions


@pytest.mark.parametrize(
    ("entry", "may_run"),
    [
        ({"command": "node", "args": ["tools/server.js"]}, True),
        ({"command": "./server"}, True),
        ({"command": "npx", "args": ["-y", "a-server"]}, True),
        ({"command": "python3", "args": ["-m", "server"]}, True),
        ({"command": "node", "args": ["/opt/server.js"]}, False),
        ({"command": "npx", "args": ["a-server"], "cwd": "/opt"}, False),
        ({"url": "http://localhost:1/mcp"}, False),
    ],
)
def test_which_servers_may_run_the_projects_code(tmp_path, entry, may_run):
    (server,) = definitions({"a": entry}, {}, str(tmp_path), Launch.of_process({}))
    assert server.may_run_project(str(tmp_path)) is may_run
