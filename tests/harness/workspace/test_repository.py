import os
import shutil
import subprocess
import time

from harness.environment import Environment
from harness.workspace.snapshots.repository import Repository


def test_a_refresh_stops_git_from_doubting_clean_files_and_leaves_the_users_index_alone(tmp_path):
    (root := tmp_path.resolve() / "project").mkdir()
    for name in "clean", "edited":
        (root / name).write_text("a\n")
    subprocess.run("git init -q && git add -A", shell=True, cwd=root, check=True)
    earlier = time.time() - 60
    (root / "edited").write_text("b\n")
    for name in "clean", ".git/index":
        os.utime(root / name, (earlier, earlier))
    index = (root / ".git/index").read_bytes()
    repository = Repository.find(shutil.which("git"), str(root), str(tmp_path / "own"), Environment.of_process())
    assert len(repository.survey()[0]) == 2
    assert repository.refresh()
    assert list(repository.survey()[0]) == [str(root / "edited")]
    assert (root / ".git/index").read_bytes() == index
    assert not repository.refresh()  # git would still read again any file that is as new as the index
