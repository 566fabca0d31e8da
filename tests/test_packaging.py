import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_module_and_nothing_else(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    packages = ROOT / "harness", ROOT / "orca_daemon", ROOT / "clients/python/orca_client"
    files = [
        (path, package.parent)
        for package in packages
        for path in package.rglob("*")
        if path.suffix in (".py", ".typed", ".mjs", ".toml")
    ]
    assert packed == {path.relative_to(base).as_posix() for path, base in files}
