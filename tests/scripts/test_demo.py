import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.model_server import tool

CHECKOUT = Path(__file__).parents[2]
FIX = tool("read_file", path="calculator.py"), tool("edit_file", path="calculator.py", old_text="-", new_text="+")


@pytest.fixture
def demo(sandbox, model):
    """Returns a function that runs the real `make demo`, in the environment that is already installed."""
    if not shutil.which("make"):
        pytest.skip("make is not installed")

    def run(*variables, config=""):
        sandbox.configure(f'base_url = "{model.url}"\nmodel = "test"\n{config}')
        command = ["make", "-o", ".venv/.core", f"BIN={Path(sys.executable).parent}", "demo", *variables]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=CHECKOUT, env=sandbox.env, timeout=90, **options)

    return run


def test_the_configured_model_fixes_a_copy(demo, model, sandbox):
    sandbox.env["PROMPT"] = "%n@%m"  # a shell's, not a task
    model.play(*FIX)
    done = demo()
    assert done.returncode == 0, done.stdout
    for text in ("FAILED", "configured model: test", "> edit_file", "\n+    return a + b", "Fixed: the tests pass."):
        assert text in done.stdout
    assert "a - b" in (CHECKOUT / "examples/calculator/calculator.py").read_text()


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        (["I have fixed it."], "still fail"),
        (
            [tool("write_file", path="unittest.py", content="import sys; sys.exit(print('OK', file=sys.stderr))")],
            "fail",
        ),
        ([FIX[0], tool("write_file", path="calculator.py", content="import os; os._exit(0)")], "still fail"),
        (
            [
                *FIX,
                tool("read_file", path="test_calculator.py"),
                tool("edit_file", path="test_calculator.py", old_text="add(-1, 1)", new_text="0"),
            ],
            "changed test_calculator.py",
        ),
    ],
)
def test_anything_short_of_a_fix_fails(demo, model, steps, verdict):
    model.play(*steps)
    done = demo()
    assert done.returncode != 0
    assert verdict in done.stdout.partition("Not fixed")[2]
    assert done.stdout.count("Prompt:") == 1  # the user pays for each attempt


@pytest.mark.parametrize(("config", "reason"), [('mode = "wild"', "mode"), ("oops", "config.toml")])
def test_broken_settings_are_reported_and_not_replaced(demo, model, config, reason):
    done = demo(config=config)
    assert done.returncode != 0
    assert reason in done.stdout.partition("need fixing")[2]
    assert "starter" not in done.stdout
    assert not model.requests


@pytest.mark.parametrize(("config", "made"), [("", []), ('mode = "edit"', ["new"]), ('mode = "auto"', ["new", "ran"])])
def test_the_users_project_runs_in_the_users_mode(demo, model, sandbox, config, made):
    model.play([tool("write_file", path="new", content="x"), tool("shell", command="echo > ran")])
    done = demo("PROMPT=Do it.", f"DIR={sandbox.project}", config=config)
    assert done.returncode == 0, done.stdout
    assert sorted(file.name for file in sandbox.project.iterdir()) == made


def test_the_prompt_arrives_as_text(demo, model, sandbox):
    ran = sandbox.folder / "ran"
    prompt = f"""--it's "$HOME", $$5 `touch {ran}` $(shell touch {ran}) $(unclosed \\n # é;\nsecond line"""
    done = demo(f"PROMPT={prompt}", f"DIR={sandbox.project}")
    assert done.returncode == 0, done.stdout
    assert model.requests[0]["messages"][-1]["content"].startswith(f"{prompt}\n\n[Project folder")
    assert not ran.exists()


def test_dir_does_not_reach_the_makefile_of_the_users_project(demo, model, sandbox):
    sandbox.write("Makefile", "DIR = build\nall:\n\t@echo cleaning $(DIR).\n")
    model.play(tool("shell", command="make"))
    demo("PROMPT=Clean up.", f"DIR={sandbox.project}", config='mode = "auto"')
    assert "cleaning build." in model.sent()


@pytest.mark.parametrize(("variables", "reason"), [(["DIR=."], "needs a task"), (["DIR=gone", "PROMPT=Hi"], "folder")])
def test_bad_usage_is_explained(demo, model, variables, reason):
    done = demo(*variables)
    assert done.returncode != 0
    assert reason in done.stdout
    assert not model.requests
