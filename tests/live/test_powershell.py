"""These tests run commands in the way that the daemon does on Windows, but with PowerShell 7 on this system."""

import os
import shutil
import subprocess
import sys
import tempfile

import pytest

import editors
from harness.platform import powershell

pytestmark = pytest.mark.live

PYTHON = f"& '{sys.executable}' -c"


@pytest.fixture
def run(tmp_path, monkeypatch):
    (temporary := tmp_path / "it's \u2019 $odd").mkdir()
    program = shutil.which("pwsh") or str(editors.prefix("powershell") / "bin" / "pwsh")
    env = {**os.environ, "POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "NO_COLOR": "1"}
    if not shutil.which("pwsh"):
        env["DOTNET_ROOT"] = str(editors.prefix("powershell") / "lib" / "dotnet")
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))

    def run(command):
        argv = powershell.shell_argv(command, lambda name: program)
        assert len(subprocess.list2cmdline(argv)) < 1000
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(argv, cwd=tmp_path, env=env, encoding="utf-8", **pipes)
        assert not any(temporary.iterdir()) and "CLIXML" not in done.stdout
        return done.returncode, done.stdout.strip()

    return run


@pytest.mark.parametrize(
    ("command", "code", "output"),
    [
        ("""echo 'a "b" \\" c' "d 'e'" # a remark""", 0, """a "b" \\" c\nd 'e'"""),
        ("echo 'naïve 日本 🙂'", 0, "naïve 日本 🙂"),
        (f"'é' | {PYTHON} 'import sys; print(sys.stdin.buffer.read().strip())'", 0, r"b'\xc3\xa9'"),
        ("using namespace System.IO\n[Path]::GetExtension('a.b')", 0, ".b"),
        ("$text = @'\none\n'@\n$text", 0, "one"),
        ("exit 7", 7, ""),
        (f"{PYTHON} 'exit(3)'", 3, ""),
        (f"{PYTHON} 'print(1); exit(3)' | Select-Object -Last 1", 3, "1"),
        (f"{PYTHON} 'exit(3)'; echo fine", 0, "fine"),
        (f"'{'x' * 119_000}'.Length", 0, "119000"),
    ],
    ids=lambda value: repr(value)[-20:],
)
def test_a_command_arrives_as_written_and_its_code_comes_back(run, command, code, output):
    assert run(command) == (code, output)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-program", "no-such-program"),
        ("cat missing.txt", "missing.txt"),
        ("if (", "Missing"),
        ("throw 'no'", "no"),
    ],
)
def test_a_failure_is_plain_text_that_names_its_cause(run, command, cause):
    code, output = run(command)
    assert code == 1 and cause in output


def test_a_table_is_printed_before_the_exit(run):
    code, output = run(f"[pscustomobject]@{{Name='row'}}; {PYTHON} 'exit(3)'")
    assert code == 3 and "row" in output


def test_a_script_can_be_started(run, tmp_path):
    (tmp_path / "npm.ps1").write_text("echo started")
    assert run("./npm.ps1") == (0, "started")
