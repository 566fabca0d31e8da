import json
import shlex
import signal
import subprocess
import venv

import pytest

from support.daemon import COMMAND, KEY, eventually, is_running, of_type
from support.fleet import batch_arguments, commit, events, git, summary, task
from support.git import commit_all, tree
from support.model_server import edit, tool

READ = tool("read_file", path="a.txt")


def shell(command):
    return tool("shell", command=command)


def statuses(sandbox):
    return {name: each["status"] for name, each in summary(sandbox).items()}


def files_of(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_patches_apply_the_checkout_is_untouched_and_a_second_run_skips(sandbox):
    file = sandbox.write("a.txt", "one\r\ntwo\r\n")
    sandbox.write("gone.txt", "x\n")
    sandbox.write(".gitattributes", "a.txt export-ignore\n")
    commit(sandbox)
    sandbox.write(".git/info/exclude", "*.log\n")
    sandbox.write("gone.txt", "not committed\n")
    (sandbox.folder / ".gitconfig").write_text("[diff]\nnoprefix = true\n[color]\nui = always\n")
    sandbox.env["GIT_DIR"] = str(sandbox.project / ".git")
    mess = r"printf '\0\1\377' >'new ü.bin'; chmod +x new*; rm gone.txt; touch x.log; git add -A; rm -rf .git"
    flag = sandbox.folder / "flag"
    tasks = [
        task("edit", READ, edit("a.txt", "two", "2"), check="grep -q 2 a.txt && touch left-by-the-check"),
        task("mess", shell(mess)),
        task("checked", check=f"echo why $OPENAI_API_KEY; test -e {shlex.quote(str(flag))}"),
    ]
    arguments, before = batch_arguments(sandbox, tasks, "--mode", "auto"), files_of(sandbox.project)
    done = sandbox.command(*arguments)
    assert done.returncode == 1 and "without your uncommitted changes" in done.stderr
    assert statuses(sandbox) == {"edit": "completed", "mess": "completed", "checked": "check_failed"}
    assert done.stdout.splitlines()[-1].split() == ["6,000", "$0.0600", "2", "completed,", "1", "check_failed"]
    assert summary(sandbox)["checked"]["checkOutput"] == "why\n" and events(sandbox, "edit")[-1]["type"] == "result"
    assert files_of(sandbox.project) == before and not list(sandbox.home.glob("sessions/*"))
    assert sandbox.model.headers[0]["Authorization"] == f"Bearer {KEY}"

    flag.touch()
    asked, again = len(sandbox.model.requests), sandbox.command(*arguments, "--json")
    assert again.returncode == 0 and "Skipping 2" in again.stderr and len(sandbox.model.requests) == asked + 1
    assert json.loads(again.stdout)["id"] == "checked" and set(statuses(sandbox).values()) == {"completed"}

    git(sandbox, "checkout", "gone.txt")
    git(sandbox, "apply", *(sandbox.folder / "out" / f"{name}.patch" for name in ("edit", "mess")))
    assert file.read_bytes() == b"one\r\n2\r\n" and (sandbox.project / "new ü.bin").read_bytes() == b"\0\1\xff"
    assert {path.name for path in sandbox.project.iterdir()} == {".git", ".gitattributes", "a.txt", "new ü.bin"}


def test_a_lost_worker_is_tried_again_and_a_timeout_keeps_its_patch(sandbox):
    commit(sandbox)
    once, scratch = shlex.quote(str(sandbox.folder / "once")), sandbox.folder / "tmp"
    scratch.mkdir()
    sandbox.env["TMPDIR"] = str(scratch)
    tasks = [
        task("once", shell(f"echo a >>log; test -e {once} || {{ touch {once}; kill -9 $PPID; }}")),
        task("always", shell("kill -9 $PPID")),
        task("slow", shell("touch half; sleep 60")),
    ]
    done = sandbox.command(*batch_arguments(sandbox, tasks, "--mode", "auto", "--timeout", "5"))
    assert done.returncode == 1 and statuses(sandbox) == {"once": "completed", "always": "lost", "slow": "timeout"}
    assert [each["attempts"] for each in summary(sandbox).values()] == [2, 3, 1]
    assert len(of_type(events(sandbox, "once"), "user")) == 1 and not list(scratch.iterdir())
    assert (sandbox.folder / "out/once.patch").read_text().endswith("@@ -0,0 +1 @@\n+a\n")
    assert "half" in (sandbox.folder / "out/slow.patch").read_text()


def test_the_budget_the_default_mode_and_the_runners_settings_through_a_command(sandbox):
    sandbox.write("sub/.orca/config.toml", '[allow]\ncommands = ["touch"]\n')
    commit(sandbox)
    sandbox.project /= "sub"
    sandbox.configure('temperature = 0.5\n[deny]\nwrite = ["no.txt"]\n')
    assert sandbox.command("trust").returncode == 0
    steps = tool("write_file", path="b.txt", content=""), tool("write_file", path="no.txt", content="")
    tasks = [task("a", *steps, shell("touch c"), shell("mkdir d")), task("b", *[shell("sleep 0.1")] * 50), task("c")]
    bare = f"env -i PATH={shlex.quote(sandbox.env['PATH'])} NAME={{name}} {shlex.quote(COMMAND)}"
    launcher = "--launcher", "command", "--command", f"{bare} worker --connect {{url}} --token-stdin"
    done = sandbox.command(*batch_arguments(sandbox, tasks, *launcher, "--jobs", "1", "--max-tokens", "5500"))
    assert statuses(sandbox) == {"a": "completed", "b": "over_budget", "c": "not_started"}, done.stderr
    patch = (sandbox.folder / "out/a.patch").read_text()
    assert [row.split()[-1] for row in patch.splitlines() if row.startswith("diff")] == ["b/sub/b.txt", "b/sub/c"]
    assert summary(sandbox)["a"]["denied"] == 1 and "nobody to ask" in done.stderr
    assert sandbox.model.requests[0]["temperature"] == 0.5 and KEY in sandbox.model.headers[0]["Authorization"]
    assert not [each for each in of_type(events(sandbox, "a"), "notice") if "Ignored" in each["message"]]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_runner_leaves_nothing_running(sandbox, stop):
    commit(sandbox)
    pids, sandbox.env["TMPDIR"] = sandbox.folder / "pids", str(sandbox.folder)
    tasks = [task(name, shell(f"echo $$ $PPID >{shlex.quote(str(pids))}; exec sleep 60")) for name in "ab"]
    arguments = batch_arguments(sandbox, tasks, "--mode", "auto", "--jobs", "1")
    runner = sandbox.spawn(*arguments, stderr=subprocess.DEVNULL)
    running = eventually(lambda: pids.exists() and pids.read_text().split(), 60)
    if stop == signal.SIGINT:
        assert "Another batch is writing" in sandbox.command(*arguments).stderr
    runner.send_signal(stop)
    if runner.wait(20) != -signal.SIGKILL:
        assert runner.returncode == 130 and not any(map(is_running, running))
        assert statuses(sandbox) == {"a": "cancelled", "b": "not_started"}
    eventually(lambda: not any(map(is_running, running)))


def test_what_cannot_work_is_refused_before_anything_starts(sandbox):
    def refusal(tasks, *flags, **options):
        done = sandbox.command(*batch_arguments(sandbox, tasks, *flags, **options))
        assert done.returncode == 2 and not sandbox.model.requests
        return done.stderr

    assert "HEAD of a git repository" in refusal([task("a")])
    commit(sandbox)
    assert "line 2" in refusal([task("a"), task("a")]) and not (sandbox.folder / "out").exists()
    assert "would be written over" in refusal([task("tasks")], out=".")
    assert "needs --tls-cert" in refusal([task("a")], "--listen", "0.0.0.0")


def test_the_patch_has_nested_repositories_submodules_and_files_added_by_force(sandbox):
    (module := sandbox.folder / "module").mkdir()
    (module / "m.txt").write_text("old\n"), commit_all(module)
    sandbox.write(".gitignore", "*.log\n"), commit(sandbox)
    git(sandbox, "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(module), "sub"), commit(sandbox)
    scaffold = (
        "git init -q svc; echo 1 | tee svc/a svc/b.log kept.log sub/new; git init -q svc/inner; touch svc/inner/c"
    )
    work = tool("shell", command=f"{scaffold}; git add -f kept.log; sed -i s/old/new/ sub/m.txt")
    before = tree(sandbox.project)
    assert sandbox.command(*batch_arguments(sandbox, [task("t", work)], "--mode", "auto")).returncode == 0
    git(sandbox, "apply", str(sandbox.folder / "out/t.patch"))
    changed = {name for name, each in tree(sandbox.project).items() if before.get(name) != each}
    assert changed == {"svc/a", "svc/inner/c", "kept.log", "sub/new", "sub/m.txt"}


def test_a_batch_does_not_go_on_after_head_has_moved(sandbox):
    commit(sandbox)
    assert sandbox.command(*batch_arguments(sandbox, [task("t")])).returncode == 0
    sandbox.write("later", "x"), commit(sandbox)
    done = sandbox.command(*batch_arguments(sandbox, [task("t")]))
    assert done.returncode == 2 and "HEAD is now" in done.stderr and summary(sandbox)["t"]["status"] == "completed"


def test_the_next_batch_removes_the_folders_of_one_that_was_killed(sandbox):
    commit(sandbox)
    (temporary := sandbox.folder / "tmp").mkdir()
    sandbox.env["TMPDIR"], mark = str(temporary), sandbox.folder / "pid"
    runner = sandbox.spawn(
        *batch_arguments(
            sandbox, [task("t", tool("shell", command=f"echo $PPID > {mark}; sleep 60"))], "--mode", "auto"
        )
    )
    worker = int(eventually(lambda: mark.exists() and mark.read_text()))
    runner.kill(), runner.wait(), eventually(lambda: not is_running(worker))
    assert list(temporary.glob("orca-batch-*"))
    assert sandbox.command(*batch_arguments(sandbox, [task("t")])).returncode == 0
    assert not list(temporary.glob("orca-batch-*"))


def test_a_check_imports_the_tasks_copy_although_the_project_is_an_editable_install(sandbox):
    sandbox.write("src/mine.py", "ANSWER = 1\n"), sandbox.write(".gitignore", ".venv\n__pycache__\n")
    commit(sandbox)
    venv.create(environment := sandbox.project / ".venv", symlinks=True)
    (next(environment.glob("lib/*/site-packages")) / "mine.pth").write_text(f"{sandbox.project}/src\n", "utf-8")
    check = shlex.join([str(environment / "bin/python"), "-c", "import mine; assert mine.ANSWER == 2"])
    tasks = [task("fix", shell("sed -i s/1/2/ src/mine.py"), check=check)]
    sandbox.command(*batch_arguments(sandbox, tasks, "--mode", "auto"))
    assert statuses(sandbox) == {"fix": "completed"}
