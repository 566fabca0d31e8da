"""These tests check that the syntax which models write means the same in zsh, which macOS gets, as in bash."""

import os
import shutil
import subprocess

import pytest

from harness.platform import posix_shells, powershell

needs_zsh = pytest.mark.skipif(not shutil.which("zsh") and not os.environ.get("CI"), reason="needs zsh")

EVERYDAY = [
    """echo "$(cat <<'EOF'\nDon't (ever\nEOF\n)" """,
    "ls missing |& wc -l",
    "mapfile -t lines < <(printf 'a\\n\\nb c'); echo ${#lines[@]} ${lines[2]}",
    "path=src status=3; ls -d .; echo $path $status",
    "echo {a,b} {1..3} =ls none* a[1] HEAD^ x#y ====",
    'words="a b"; for each in $words; do echo $each; done; echo ${words// /_} ${words:0:1} $words:h',
    'all=(1 2); all+=(3); echo ${all[0]} ${#all[@]} "${all[@]:1}"',
    "declare -A by; by[a]=1; echo ${by[a]}",
    "[[ ab =~ (a)(b) ]] && echo ${BASH_REMATCH[2]}; [ a == a ] && echo same",
    """echo "a\\tb"; echo -e "a\\tb"; echo -n $'c\\n'; printf '%-3s|%03d\\n' a 7""",
    "set -euo pipefail; diff <(echo a) <(echo a) &>/dev/null; cat <<< here; exit 3",
    "echo a > one > two; cat one two",
    """touch a.py b.py; all='*.py'; echo *.py $all; odd='*(e:touch ran:)'; echo $odd; ls ran 2>/dev/null""",
    "echo one\necho $LINENO",
    "printf %d 'PATH[$(touch ran)]' 2>/dev/null; ls ran 2>/dev/null",
    "pgrep -f no-such-process-at-all || echo none",
]


def run(name, command, folder):
    argv, variables = posix_shells.for_model(shutil.which, name).launch(command)
    done = subprocess.run(argv, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    return done.returncode, done.stdout


@needs_zsh
@pytest.mark.parametrize("command", EVERYDAY, ids=lambda command: command[:25])
def test_zsh_does_what_bash_does(command, tmp_path):
    assert run("zsh", command, tmp_path) == run("bash", command, tmp_path)


@needs_zsh
def test_a_here_document_is_kept_in_the_temporary_folder_of_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert run("zsh", "echo $TMPPREFIX", tmp_path) == (0, f"{tmp_path}/zsh\n")


@pytest.mark.parametrize(
    ("system", "bash", "wanted", "chosen"),
    [
        ("darwin", "/bin/bash", "", "/bin/zsh"),
        ("darwin", "/opt/homebrew/bin/bash", "", "/opt/homebrew/bin/bash"),
        ("darwin", "/bin/bash", "bash", "/bin/bash"),
        ("linux", "/bin/bash", "", "/bin/bash"),
        ("linux", "/bin/bash", "zsh", "/bin/zsh"),
    ],
)
def test_only_the_old_bash_of_macos_is_passed_over(monkeypatch, system, bash, wanted, chosen):
    monkeypatch.setattr("sys.platform", system)
    monkeypatch.setattr("os.path.realpath", str)
    assert posix_shells.for_model({"bash": bash, "zsh": "/bin/zsh"}.get, wanted).program == chosen


@needs_zsh
def test_the_model_is_told_which_shell_it_has():
    assert posix_shells.for_model(shutil.which, "zsh").description.startswith("zsh 5.")
    assert powershell.for_model({"pwsh": r"C:\PowerShell\7\pwsh.EXE"}.get, "").description == "PowerShell 7"
    assert "5.1 (it has no &&" in powershell.for_model({}.get, "").description
