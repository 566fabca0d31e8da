"""These tests run the client scenarios of the MCP conformance suite. A warning counts as a failure, as it does in the
suite.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"

PASSING = {
    "initialize",
    "tools_call",
    "sse-retry",
    "auth/metadata-default",
    "auth/metadata-var1",
    "auth/metadata-var2",
    "auth/metadata-var3",
    "auth/scope-from-www-authenticate",
    "auth/scope-from-scopes-supported",
    "auth/scope-omitted-when-undefined",
    "auth/scope-retry-limit",
    "auth/token-endpoint-auth-basic",
    "auth/token-endpoint-auth-post",
    "auth/token-endpoint-auth-none",
    "auth/pre-registration",
    "auth/2025-03-26-oauth-endpoint-fallback",
    "auth/resource-mismatch",
    "auth/offline-access-scope",
    "auth/offline-access-not-supported",
    "elicitation-sep1034-client-defaults",
    "auth/basic-cimd",
    "auth/scope-step-up",
    "auth/client-credentials-jwt",
    "auth/client-credentials-basic",
}
FAILING = {
    "auth/2025-03-26-oauth-metadata-backcompat": "its metadata names another issuer, which RFC 8414 says to refuse",
    "auth/cross-app-access-complete-flow": "it needs a login at a company's identity provider, which we do not have",
}


@pytest.mark.live
@pytest.mark.timeout(1200)
def test_which_scenarios_pass(tmp_path):
    installed = runpy.run_path(str(SCRIPTS / "mcp_servers.py"))["install"]()
    try:
        suite = installed.argv("conformance")
    except FileNotFoundError as error:
        pytest.skip(str(error))
    client = shlex.join([sys.executable, str(SCRIPTS / "mcp_conformance_client.py")])

    def run(*arguments):
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return subprocess.run([*suite, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)

    scenarios = re.findall(r"^ +- (\S+)", run("list", "--client").stdout, re.MULTILINE)
    assert set(scenarios) == PASSING | FAILING.keys()
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(lambda name: run("client", "--command", client, "--scenario", name), scenarios)
        done = dict(zip(scenarios, runs, strict=True))
    passed = {name for name in scenarios if done[name].returncode == 0}
    assert passed == PASSING, "\n".join(done[name].stderr for name in PASSING - passed)
