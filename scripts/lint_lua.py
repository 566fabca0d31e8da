"""This script checks the Neovim plugin with stylua and lua-language-server. With `--fix`, it formats instead."""

import os
import subprocess
import sys
import tempfile

import editors

PLUGIN = editors.ROOT / "clients/nvim"


def main() -> int:
    tools = editors.prefix("lua-tools") / "bin"
    if "--fix" in sys.argv:
        return subprocess.call([tools / "stylua", "."], cwd=PLUGIN)
    env = {**os.environ, "VIMRUNTIME": str(editors.prefix("nvim-0.12") / "share/nvim/runtime")}
    with tempfile.TemporaryDirectory() as scratch:
        folders = [f"--logpath={scratch}", f"--metapath={scratch}/meta"]
        return subprocess.call([tools / "stylua", "--check", "."], cwd=PLUGIN) or subprocess.call(
            [tools / "lua-language-server", f"--check={PLUGIN}", "--checklevel=Warning", *folders], env=env
        )


if __name__ == "__main__":
    sys.exit(main())
