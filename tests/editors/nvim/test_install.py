"""These tests follow the manual's instructions for installing the plugin, in a terminal."""

import os
import re
import subprocess

import pytest

import editors
from support.daemon import COMMAND
from support.neovim import PLUGIN, program
from support.terminal import Terminal

pytestmark = pytest.mark.editors

MANUAL = (editors.ROOT / "docs/neovim.md").read_text("utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.S)[1]


@pytest.fixture
def env(sandbox):
    sandbox.configure(f'model = "test"\nbase_url = "{sandbox.model.url}"\n')
    (sandbox.folder / "orca-daemon").symlink_to(editors.ROOT)
    return {**sandbox.env, "PATH": os.path.dirname(COMMAND) + os.pathsep + sandbox.env["PATH"]}


def test_as_a_native_package_with_no_setup(version, sandbox, env):
    subprocess.run(block("sh"), shell=True, env=env, cwd=sandbox.folder, check=True)
    sandbox.model.play("Hello to you.")
    with Terminal([program(version)], env=env, cwd=sandbox.project) as terminal:
        for command, shown in [
            (
                """echo "Loaded:" luaeval("vim.tbl_keys(package.loaded)")->filter("v:val =~ '^orca'")""",
                "['orca.entry']",
            ),
            ("Orca ask Hello", "Hello to you."),
            ("help orca", "orca.txt [Help]"),
            ("checkhealth orca", "OK Provider openai, model test"),
        ]:
            terminal.type(f":{command}\r")
            terminal.wait_for(shown)


@pytest.mark.parametrize("sourcing", ["vim.cmd.runtime('plugin/orca.lua')", ""])
def test_the_spec_for_lazy_loads_with_or_without_the_plugin_script(version, sandbox, env, sourcing):
    script = sandbox.write(
        "load.lua",
        f"""local spec = {block("lua")}
        vim.opt.runtimepath:append(vim.fs.normalize(spec.dir))
        {sourcing}
        require(spec.name).setup(spec.opts)
        vim.cmd("Orca ask Hello")
        assert(vim.wait(30000, function() return vim.fn.getbufline("orca://answer", 1)[1] == "Finished." end))
        """,
    )
    subprocess.run([program(version), "--clean", "-l", script], env=env, cwd=sandbox.project, check=True)
    assert "Hello" in sandbox.model.sent()


def test_the_help_has_every_subcommand_map_and_tag(nvim, tmp_path):
    text = (PLUGIN / "doc/orca.txt").read_text("utf-8")
    names = [f"Orca {name}" for name in nvim.call("getcompletion", "Orca ", "cmdline")]
    names += [each["lhs"] for each in nvim.vim.api.get_keymap("n") if "orca" in each["lhs"]]
    assert [name for name in names if name not in text] == []
    (tmp_path / "orca.txt").write_text(text, "utf-8")
    nvim.ex(f"helptags {tmp_path}")
    assert (tmp_path / "tags").read_text() == (PLUGIN / "doc/tags").read_text()
