import os
import subprocess
import sys
from pathlib import Path

import pytest

DEMO = Path(__file__).parents[2] / "scripts" / "demo.py"


@pytest.mark.live
@pytest.mark.timeout(1800)
def test_the_starter_model_fixes_the_example(pytestconfig):
    pytest.importorskip("xllamacpp")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ORCA_DAEMON_", "OPENAI_"))}
    env["ORCA_DAEMON_LOCAL_SERVERS"] = "none"
    env["ORCA_DAEMON_HOME"] = str(pytestconfig.cache.mkdir("local-model"))  # so that the download is kept
    done = subprocess.run([sys.executable, DEMO], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Fixed: the tests pass." in done.stdout
    assert "is tiny" in done.stderr
    assert "llama_" not in done.stdout + done.stderr
