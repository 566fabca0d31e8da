"""This benchmark measures the time that the plugin adds to Neovim's start, as `--startuptime` reports it."""

import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from _installs import ROOT, editors
from _rig import report

NVIM = editors.prefix("nvim-0.12") / "bin/nvim"


def load_ms(folder: Path) -> float:
    log = folder / "log"
    log.unlink(missing_ok=True)
    plugin = f"set rtp^={ROOT / 'clients/nvim'}"
    subprocess.run([NVIM, "--clean", "--headless", "--cmd", plugin, "--startuptime", log, "+q"], check=True)
    (with_its_modules,) = re.findall(r"(\S+) +\S+: sourcing .*plugin/orca.lua", log.read_text())
    return float(with_its_modules)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report({"load_ms": statistics.median(load_ms(Path(scratch)) for _ in range(31))})
