"""This module saves the work done in a copy as a branch of the project's repository. All I/O here blocks."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from harness.kernel import RunError
from harness.workspace.copies.checkout import SUBMODULE, GitCheckout, explained, joined
from harness.workspace.copies.cloning import ask_in
from harness.workspace.copies.copy import Copy


def keep_as_branch(copy: Copy, name: str, message: str) -> list[str]:
    """Creates a branch in the project that has the copy's commits, and one more commit for anything uncommitted in the
    copy.

    Returns the changed files that were left out because they are ignored, are in a submodule or need a git filter.
    Raises `RunError`.
    """
    checkout, ref = copy.checkout, f"refs/heads/{name}"

    def in_project(*arguments: str, given: bytes | None = None, may_fail: bool = False) -> str:
        started = ask_in(checkout.program, checkout.environment, copy.original_top, *arguments, given=given)
        return os.fsdecode(started.output(may_fail=may_fail)).strip()

    with explained("make the branch"), tempfile.TemporaryDirectory(dir=copy.folder) as scratch:
        if (
            name.startswith("-")
            or "\0" in name
            or in_project("check-ref-format", "--normalize", ref, may_fail=True) != ref
        ):
            raise RunError(f"Git takes no branch named {name[:100]!r}.", code="config")
        if in_project("rev-parse", "-q", "--verify", ref, may_fail=True):
            raise RunError(f"There is a branch {name} already. Choose another name.", code="config")
        asked = f"--git-dir={checkout.own}", "rev-parse", "-q", "--verify", "HEAD"
        head = ask_in(checkout.program, checkout.environment, copy.top, *asked).output(may_fail=True).decode().strip()
        exact = copy.snapshot()
        converting = _converting(checkout, scratch, in_project("config", "core.autocrlf", may_fail=True))
        tree, left_out = _tree(converting, head, exact)
        commit = head
        if not head or tree != checkout.run("rev-parse", f"{head}^{{tree}}"):
            author = [
                *("-c", f"user.name={in_project('config', '--default=Orca', 'user.name')}"),
                *("-c", f"user.email={in_project('config', '--default=orca@localhost', 'user.email')}"),
            ]
            parent = ["-p", head] if head else []
            commit = converting.run(*author, "commit-tree", *parent, tree, given=os.fsencode(message))
        known = in_project("rev-parse", "--branches", "--remotes").split()
        wanted = "".join([f"{commit}\n", *(f"^{id}\n" for id in known)]).encode()
        pack = converting.start("pack-objects", "-q", "--revs", "--stdout", given=wanted).output()
        in_project("unpack-objects", "-q", given=pack)
        in_project("update-ref", ref, commit, "")
        left_out &= checkout.differences(copy.base, exact).keys()
        copy.note_kept("" if left_out else exact, head)
    return sorted(left_out)


def _converting(checkout: GitCheckout, scratch: str, autocrlf: str) -> GitCheckout:
    """Returns a checkout of the same files whose repository, made in `scratch`, converts line endings as the user's git
    does.
    """
    for name in "refs", "info", "objects/info":
        Path(scratch, name).mkdir(parents=True)
    for name in "HEAD", "config", "info/exclude", "shallow":
        if (source := Path(checkout.private, name)).exists():
            Path(scratch, name).write_bytes(source.read_bytes())
    Path(scratch, "objects/info/alternates").write_bytes(os.fsencode(os.path.join(checkout.private, "objects")))
    converting = GitCheckout(checkout.top, scratch, checkout.environment, checkout.outside)
    converting.run("config", "core.autocrlf", autocrlf or "false")
    return converting


def _tree(checkout: GitCheckout, head: str, exact: str) -> tuple[str, set[str]]:
    """Returns the tree of the commit `head` with the changes that lead to the tree `exact`, and the names of the
    changed files that cannot be committed.
    """
    start = head or checkout.run("mktree", given=b"")
    checkout.run("read-tree", start)
    changed = checkout.differences(start, exact)
    modules = {name for name, (old, _) in changed.items() if old and old.mode == SUBMODULE}
    names = {name for name in changed if not name.startswith(tuple(f"{each}/" for each in modules))} - modules
    fields = checkout.run("check-attr", "-z", "--stdin", "filter", given=joined(names)).split("\0")
    names -= {name for name, value in zip(fields[::3], fields[2::3], strict=False) if value != "unspecified"}
    names -= _ignored(checkout, [name for name in names if changed[name][0] is None])
    checkout.forget({name for name in names if changed[name][1] is None})
    checkout.add({name for name in names if changed[name][1]})
    return checkout.run("write-tree"), changed.keys() - names - modules


def _ignored(checkout: GitCheckout, names: Collection[str]) -> set[str]:
    asking = checkout.start("check-ignore", "-z", "--stdin", given=joined(f"./{name}" for name in names))
    return {name.removeprefix("./") for name in os.fsdecode(asking.output(may_fail=True)).split("\0")}
