import os
import random
import stat
import subprocess
import venv

import pytest

from harness.environment import Environment
from harness.kernel import RunError
from harness.workspace.changes.records import Author
from harness.workspace.changes.review import Review
from harness.workspace.changes.writer import ChangeWriter
from harness.workspace.copies import applying, dependencies, editable_installs, ignored_files, notes
from harness.workspace.copies.branch import Branched, keep_as_branch
from harness.workspace.copies.copy import Copy
from harness.workspace.copies.merging import Work, carried
from harness.workspace.copies.sweeping import stored_copies, sweep
from harness.workspace.files.content import Content
from harness.workspace.files.files import Files
from harness.workspace.snapshots import git as git_module
from support.git import age_index, commit_all, git, tree

LINES = "".join(f"line {n}\n" for n in range(9))


class Scene:
    def __init__(self, folder):
        self.project, self.store = folder / "a project", folder / "copies"
        self.project.mkdir()
        self.writer = ChangeWriter(Files(str(self.project), Environment.of_process()), None)

    def write(self, name, data, folder=None):
        (path := (folder or self.project) / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    def make(self, unsaved=None, name="one"):
        self.copy = Copy(str(self.store / name), Environment.of_process(), str(self.project))
        self.copy.lock()
        self.copy.make(unsaved or {})
        self.there = type(self.project)(self.copy.top)
        return self.there

    def change(self, folder, old, new, name="a.txt"):
        (folder / name).write_bytes((folder / name).read_bytes().replace(old.encode(), new.encode()))

    async def apply(self):
        applied = await applying.apply(self.copy, self.writer, Author(), lambda path: path.endswith("denied"))
        return [os.path.basename(each.path) for each in applied.left]

    async def undo(self):
        assert not (await Review(self.writer).undo(None)).conflicts


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    made = Scene(tmp_path.resolve())
    made.write("a.txt", LINES)
    commit_all(made.project)
    return made


def test_a_copy_has_the_bytes_history_and_index_that_the_user_sees(scene, tmp_path):
    project = scene.project
    (module := tmp_path / "module").mkdir()
    scene.write("m.txt", "in a module\n", module), commit_all(module)
    git(project, "submodule", "-q", "add", str(module), "sub")
    scene.write(".gitattributes", "*.up filter=upper\n*.bat eol=crlf\n"), scene.write(".gitignore", "*.log\n")
    for name in "gone.txt", "staged.txt", "x.up", "typed.txt", 'ü "q".txt':
        scene.write(name, "\ufeffsmall\n")
    scene.write("run.bat", "a\r\n").chmod(0o755), (project / "link").symlink_to("a.txt")
    commit_all(project, "filter.upper.clean=tr a-z A-Z", "filter.upper.smudge=tr A-Z a-z"), age_index(project)
    git(project, "branch", "other"), scene.write("a.txt", "stashed\n"), git(project, "stash", "-q")
    scene.write("staged.txt", "staged\n"), git(project, "add", "staged.txt"), (project / "gone.txt").unlink()
    scene.write("new/file.txt", "untracked\n"), scene.write("x.log", "ignored\n"), scene.write("nested/n.txt", "n\n")
    commit_all(project / "nested")
    before, own = tree(project), tree(project / ".git")
    there = scene.make({str(project / name): "typed\n" for name in ("typed.txt", "never saved.txt", "y.log")})
    typed = {"typed.txt": ("\ufefftyped\n".encode(), False), "never saved.txt": (b"typed\n", False)}
    assert tree(there) == {name: each for name, each in before.items() if name != "x.log"} | typed
    assert git(there, "log", "--format=%H", "other") == git(project, "log", "--format=%H", "other")
    assert git(there, "diff", "--cached", "--name-only") == "staged.txt\n" and not git(there, "stash", "list")
    assert "run.bat" not in git(there, "status", "--porcelain") and git(there, "config", "user.name") == "t\n"
    assert not scene.copy.work() and not scene.copy.holds_work({})
    git(there, "checkout", "-qb", "mine"), git(there, "commit", "-qm", "mine"), git(there, "branch", "-D", "other")
    assert (tree(project), tree(project / ".git")) == (before, own)


@pytest.mark.parametrize("kind", ["no commit", "sha256", "linked worktree", "shallow", "detached", "conflicted"])
async def test_other_kinds_of_repository(tmp_path, kind):
    scene = Scene(tmp_path.resolve())
    source = tmp_path / "source" if kind in ("linked worktree", "shallow") else scene.project
    scene.write("a.txt", LINES, source)
    git(source, "init", "-qb", "main", *(["--object-format=sha256"] if kind == "sha256" else []))
    for _ in range(0 if kind == "no commit" else 2):
        commit_all(source)
    if kind == "linked worktree":
        git(source, "worktree", "add", "-qb", "side", str(scene.project))
    elif kind == "shallow":
        git(tmp_path, "clone", "-q", "--depth=1", source.as_uri(), str(scene.project))
    elif kind == "detached":
        git(source, "checkout", "-q", "HEAD~")
    elif kind == "conflicted":
        scene.write("a.txt", LINES + "ours\n"), git(source, "stash", "-q"), scene.write("a.txt", LINES + "theirs\n")
        commit_all(source)
        with pytest.raises(Exception, match="stash"):
            git(source, "stash", "pop")
    there = scene.make()
    assert git(there, "status", "--short") == git(scene.project, "status", "--short") and not scene.copy.holds_work({})
    scene.change(there, "line 3", "three")
    assert not await scene.apply() and tree(there) == tree(scene.project)
    assert not keep_as_branch(scene.copy, "kept", "Work").left_out and "three" in git(
        scene.project, "show", "kept:a.txt"
    )


async def test_every_kind_of_change_is_applied_and_undone_to_the_byte(scene):
    for name in "gone", "moved", "tool", "becomes-folder", "folder/file", "becomes-link":
        scene.write(name, f"{name}\n")
    scene.write("data", b"\0old"), scene.write("latin", b"caf\xe9\r\n"), scene.write("marked", "x\n")
    there, before = scene.make(), tree(scene.project)
    for name in "gone", "becomes-folder", "folder/file", "becomes-link":
        (there / name).unlink()
    (there / "folder").rmdir(), (there / "moved").rename(there / "elsewhere"), (there / "tool").chmod(0o755)
    (there / "becomes-link").symlink_to("a.txt")
    for name, data in {"data": b"\0new", "latin": b"th\xe9\r\n", "marked": "\ufeffx\n", "empty": ""}.items():
        scene.write(name, data, there)
    for name in "becomes-folder/inner", "folder", "svc/deep/main.py":
        scene.write(name, "new\n", there)
    commit_all(there / "svc/deep"), git(there / "svc", "init", "-q")
    assert not await scene.apply() and tree(scene.project) == tree(there) and not scene.copy.holds_work({})
    assert {each.kind for each in await Review(scene.writer).changes()} == {"edit", "create", "delete", "move"}
    await scene.undo()
    assert tree(scene.project) == before and scene.copy.holds_work({})
    assert not await scene.apply() and tree(scene.project) == tree(there)


async def test_a_further_apply_brings_only_what_the_project_lacks(scene):
    there, file = scene.make(), scene.project / "a.txt"
    scene.change(there, "line 2\n", "line 2\nadded\n"), scene.change(there, "line 6", "six")
    scene.change(scene.project, "line 5", "mine")
    assert not await scene.apply()
    await scene.undo()
    assert file.read_text() == LINES.replace("line 5", "mine") and scene.copy.holds_work({})
    assert not await scene.apply() and "six" in file.read_text()
    scene.change(scene.project, "added", "reworded"), scene.change(there, "six", "SIX")
    for _ in range(2):
        assert not await scene.apply()
        assert file.read_text().split("\n")[2:8] == ["line 2", "reworded", "line 3", "line 4", "mine", "SIX"]


async def test_what_overlaps_stays_in_the_copy_until_it_is_made_again(scene):
    scene.write("doomed", "one\n"), scene.write("data", b"\0")
    there = scene.make()
    for folder, word in (there, "theirs"), (scene.project, "mine"):
        (
            scene.change(folder, "line 1", word),
            scene.write("both", word, folder),
            scene.write("data", f"\0{word}", folder),
        )
    scene.change(there, "line 7", "seven"), (there / "doomed").unlink(), scene.write("doomed", "edited\n")
    (
        scene.write("denied", "x", there),
        scene.write("out/file", "x", there),
        (scene.project / "out").symlink_to(scene.store),
    )
    for _ in range(2):
        assert sorted(await scene.apply()) == ["a.txt", "both", "data", "denied", "doomed", "file"]
    assert (scene.project / "a.txt").read_text() == LINES.replace("line 1", "mine").replace("line 7", "seven")
    assert "theirs" in (there / "a.txt").read_text() and not (scene.store / "file").exists()
    left, own = applying.proposals(scene.copy, {}), ChangeWriter(Files(str(there), Environment.of_process()), None)
    taken_out = await applying.catch_up(scene.copy, left, scene.writer.files, own, Author())
    assert "-mine\n+theirs" in taken_out[0].diff("a.txt") and "+seven" not in taken_out[0].diff("a.txt")
    scene.change(there, "mine", "mine and theirs")
    assert await scene.apply() == ["denied", "file"] and "mine and theirs" in (scene.project / "a.txt").read_text()


def test_work_that_is_applied_undone_and_applied_again_is_there_once():
    def content(lines):
        return Content("".join(lines).encode(), stat.S_IFREG | 0o644)

    for seed in range(300):
        draw = random.Random(seed)
        base = [f"word{n} other{n}\n" for n in range(12)]
        places = draw.sample(range(0, 12, 2), 3)  # apart, since neighbours would be one change to undo
        places += draw.sample([n for n in range(12) if n not in places], 2)
        theirs = {n: draw.choice([f"new{n} other{n}\n", f"{base[n]}more{n}\n"]) for n in places[:3]}
        mine = {n: f"word{n} typed{n}\n" for n in places[3:]}

        def having(*edits, base=base):
            return content(next((each[n] for each in edits if n in each), line) for n, line in enumerate(base))

        for undone in places[: draw.randrange(4)], ():
            present = having(mine, {n: text for n, text in theirs.items() if n not in undone})
            work = Work("a", [having(), having(theirs)], having(theirs))
            assert carried(work, present)[:2] == (having(mine, theirs), having(theirs)), seed
        reworded = {n: text.replace("new", "old").replace("more", "less") for n, text in theirs.items()}
        assert carried(work, having(mine, reworded)).content == having(mine, reworded), seed


async def test_commits_and_ignored_files_that_were_written_count_as_work(scene):
    scene.write(".gitignore", "*.local\n")
    there = scene.make()
    scene.write("build.local", "x", there), scene.write("__pycache__/a.pyc", "x", there)
    assert not scene.copy.holds_work({})
    scene.copy.count_in([str(scene.write("wanted.local", "x", there))])
    assert [each.name for each in scene.copy.work()] == ["wanted.local"]
    await scene.apply(), git(there, "commit", "-q", "--allow-empty", "-m", "Only here")
    assert scene.copy.holds_work({})
    assert keep_as_branch(scene.copy, "kept", "Rest").left_out == {"wanted.local"} and not scene.copy.holds_work({})
    assert git(scene.project, "log", "--format=%s", "kept") == "Only here\nwork\n"


def test_a_branch_gets_the_line_endings_that_git_would_and_filtered_files_through_the_users_filter(scene):
    scene.write(".gitattributes", "*.secret filter=crypt\n"), scene.write("k.secret", "plain\n")
    scene.write("dos.txt", "a\r\n"), commit_all(scene.project, "core.autocrlf=true", "filter.crypt.clean=tr a-z n-za-m")
    there, before = scene.make(), (tree(scene.project), git(scene.project, "status", "--short", "--branch"))
    scene.write("dos.txt", "a\r\nb\r\n", there)
    assert not keep_as_branch(scene.copy, "one", "Work").left_out and not scene.copy.holds_work({})
    assert git(scene.project, "diff", "--numstat", "main", "one") == "1\t0\tdos.txt\n"
    scene.write("k.secret", "plainer\n", there)
    git(there, "commit", "-qam", "All"), scene.write("new.secret", "plain\n", there)
    assert git(there, "show", "HEAD:k.secret") == "cynva\n" and "k.secret" in notes.read(scene.copy.folder).limits[0]
    with pytest.raises(Exception, match="add"):
        git(there, "add", "new.secret")
    unfiltered = "-c", "filter.crypt.process=", "-c", "filter.crypt.required=false"
    git(there, *unfiltered, "add", "new.secret"), git(there, *unfiltered, "commit", "-qm", "Forced")
    assert not keep_as_branch(scene.copy, "two", "Work").left_out and not scene.copy.holds_work({})
    history = git(scene.project, "log", "-p", "--format=%s", "main..two")
    assert "plain" not in history and "+cynvare" in history and "+++ b/new.secret" in history
    for name in "one", "a..b", "--force":
        with pytest.raises(RunError, match="branch"):
            keep_as_branch(scene.copy, name, "Work")
    assert (tree(scene.project), git(scene.project, "status", "--short", "--branch")) == before


@pytest.mark.parametrize("commits", [[], [["commit", "-qam", "One"], ["add", "-A"], ["commit", "-qm", "Two"]]])
def test_a_branch_has_nothing_of_the_users_that_it_does_not_need(scene, commits):
    for name in "apart", "built-on", "mine", "deleted":
        scene.write(name, LINES)
    commit_all(scene.project), (scene.project / "deleted").unlink(), scene.write("private", "private\n")
    for name in "apart", "built-on", "mine":
        scene.change(scene.project, "line 1", "private", name)
    there = scene.make({str(scene.project / "a.txt"): f"private\n{LINES}"})
    scene.change(there, "line 7", "seven", "apart"), scene.change(there, "private", "PRIVATE", "built-on")
    for each in commits:
        git(there, *each)
    scene.write("new", "new\n", there)
    assert keep_as_branch(scene.copy, "kept", "Rest") == Branched(with_users_text={"built-on"})
    assert git(scene.project, "diff", "--name-only", "main", "kept").split() == ["apart", "built-on", "new"]
    assert "private" not in git(scene.project, "log", "-p", "main..kept")
    assert git(scene.project, "log", "--format=%s", "main..kept").split() == ["Rest", *(["One"] if commits else [])]


@pytest.mark.parametrize(("winner", "line"), [("mine", "mine"), ("theirs", "theirs")])
async def test_an_overlap_shows_both_sides_and_is_settled_either_way(scene, winner, line):
    there = scene.make()
    scene.change(there, "line 1", "theirs"), scene.change(there, "line 7", "seven")
    scene.change(scene.project, "line 1", "mine"), scene.change(scene.project, "line 4", "four")
    _, overlap = applying.proposals(scene.copy, {})
    assert overlap.lines() == [2] and overlap.new == overlap.old.replace("mine", "theirs") and "seven" in overlap.old
    assert not (await applying.apply(scene.copy, scene.writer, Author(), lambda _: False, lambda _: winner)).left
    assert (scene.project / "a.txt").read_text() == overlap.old.replace("mine", line)
    assert not scene.copy.holds_work({})
    (scene.project / "a.txt").write_text(overlap.old)  # as after an undo of the side that was taken
    assert [each.new for each in applying.proposals(scene.copy, {})] == ([overlap.new] if winner == "theirs" else [])


def test_a_virtual_environment_that_is_brought_runs_the_copys_code(scene):
    scene.write("pyproject.toml", ""), scene.write("src/own.py", ""), scene.write("package-lock.json", "{}")
    venv.create(scene.project / ".venv", symlinks=True)
    (site,) = scene.project.glob(".venv/lib/*/site-packages")
    scene.write("own.pth", f"{scene.project / 'src'}\n", site)
    scene.write(".venv/bin/tool", f"#!{scene.project}/.venv/bin/python\nimport own; print(own.__file__)").chmod(0o755)
    there = scene.make()
    assert not ignored_files.bring_installed(scene.copy, dependencies.installed(scene.copy))
    assert subprocess.check_output([there / ".venv/bin/tool"], text=True) == f"{there / 'src/own.py'}\n"
    assert [*dependencies.missing(scene.copy)] == ["npm ci"] and not scene.copy.work()


def test_a_partial_clone_is_named_and_its_copy_can_commit(scene, tmp_path):
    scene.write("a.txt", "newer\n"), commit_all(scene.project, "uploadpack.allowfilter=true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", scene.project.as_uri(), "partial")
    scene.project = tmp_path.resolve() / "partial"
    there = scene.make()
    scene.write("a.txt", "newest\n", there), git(there, "commit", "-qam", "Newest"), git(there, "fsck")
    assert "partial clone" in notes.read(scene.copy.folder).limits[0] and scene.copy.own_commits() == 1
    assert not keep_as_branch(scene.copy, "kept", "").left_out


def test_a_repository_that_git_refuses_is_not_called_none(scene, monkeypatch):
    monkeypatch.setattr(git_module, "user_variables", lambda _: {**os.environ, "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"})
    with pytest.raises(RunError, match=r"belongs to another user.*safe\.directory"):
        scene.make()


def test_a_sweep_takes_only_copies_that_are_closed_and_hold_nothing(scene):
    held = {}
    for name in "open", "spent", "working", "unfinished", "newer":
        scene.make(name=name)
        held[name] = scene.copy
    scene.write("x", "work", type(scene.project)(held["working"].top))
    (scene.store / "unfinished/copy.json").unlink(), (scene.store / "newer/copy.json").write_text('{"version": 2}')
    for name in held.keys() - {"open"}:
        held[name].unlock()
    sweep(str(scene.store), Environment.of_process())
    assert sorted(os.listdir(scene.store)) == ["newer", "open", "working"]
    assert [each.id for each in stored_copies(str(scene.store), Environment.of_process())] == ["open", "working"]


def test_ignored_files_are_real_copies_that_do_not_lead_back(scene):
    scene.write(".gitignore", ".env\nnode_modules\n.venv\n"), scene.write(".env", "A=1\n")
    scene.write("node_modules/dep/index.js", "dep"), scene.write(".venv/pyvenv.cfg", "")
    (scene.project / "node_modules/own").symlink_to(scene.project)
    there = scene.make()
    warnings = ignored_files.bring(scene.copy, [".env", "node_*", ".venv", "../copies", "missing"])
    assert [each.split()[0] for each in warnings] == ["../copies"]
    assert (there / "node_modules/own").resolve() == there and (
        there / "node_modules/dep/index.js"
    ).stat().st_nlink == 1
    scene.copy.finish_setting_up(scene.copy.base)
    assert not scene.copy.work()


def test_editable_installs_of_the_original_are_led_to_the_copy(scene, tmp_path):
    scene.write("bin/python", "", tmp_path / "env").chmod(0o755)
    site = tmp_path / "env/lib/python3.11/site-packages"
    scene.write("mine.pth", f"{scene.project}/src\n/elsewhere\nimport os\n", site)
    scene.write("__editable___other_finder.py", f"MAPPING = {{'other': '{scene.project}/lib/other'}}", site)
    scene.make()
    given, top = {"PATH": str(tmp_path / "env/bin"), "PYTHONPATH": "/own"}, scene.copy.top
    variables = editable_installs.with_copy_first(given, scene.copy.original_top, top)
    assert variables["PYTHONPATH"].split(os.pathsep) == ["/own", f"{top}/lib", f"{top}/src"]
