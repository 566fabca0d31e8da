import os
import subprocess
import sys

import pytest

import editors


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs a test that is marked `isolated` in another pytest process, which has no network. When that process ends, so
    does every process that it started.
    """
    if os.environ.get("IS_ISOLATED") or not pyfuncitem.get_closest_marker("isolated"):
        return None
    argv = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "isolated", pyfuncitem.nodeid]
    env = {**os.environ, "IS_ISOLATED": "1"}
    if subprocess.run(editors.isolated(argv), env=env, cwd=pyfuncitem.config.rootpath).returncode:
        pytest.fail("See its output.", pytrace=False)
    return True
