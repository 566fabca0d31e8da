"""This module saves the work done in a copy as a branch of the project's repository. All I/O here blocks.

A copy begins with what the user had not committed, and the agent's commits may have swept that up. So each commit is
made again, with the agent's own changes alone.
"""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.kernel import RunError
from harness.workspace.copies.checkout import SUBMODULE, GitCheckout, TreeEntry, explained, joined
from harness.workspace.copies.cloning import ask_in
from harness.workspace.copies.copy import Copy
from harness.workspace.copies.merging import Work, carried
from harness.workspace.files.content import Content, is_same

Changes = dict[str, TreeEntry | None]


@dataclass(slots=True)
class Branched:
    left_out: set[str] = field(default_factory=set)
    """The branch lacks the work on these files, which are ignored, are in a submodule or cannot be filtered."""
    with_users_text: set[str] = field(default_factory=set)
    """The work on these files builds on what the user had not committed, so the branch has that too."""


def keep_as_branch(copy: Copy, name: str, message: str) -> Branched:
    """Creates a branch in the project that has the copy's commits, and one more commit for anything uncommitted in the
    copy. Raises `RunError`.
    """
    ref = f"refs/heads/{name}"
    with explained("make the branch"), tempfile.TemporaryDirectory(dir=copy.folder) as scratch:
        is_plain = not name.startswith("-") and "\0" not in name
        if not (is_plain and _in_project(copy, "check-ref-format", "--normalize", ref, may_fail=True) == ref):
            raise RunError(f"Git takes no branch named {name[:100]!r}.", code="config")
        if _in_project(copy, "rev-parse", "-q", "--verify", ref, may_fail=True):
            raise RunError(f"There is a branch {name} already. Choose another name.", code="config")
        head, exact = copy.head(), copy.snapshot()
        builder = _Builder(copy, _converting(copy, scratch), exact)
        commit = builder.with_the_rest(head, builder.remade(head), message)
        known = _in_project(copy, "rev-parse", "--branches", "--remotes").split()
        wanted = "".join([f"{commit}\n", *(f"^{id}\n" for id in known)]).encode()
        pack = builder.git.start("pack-objects", "-q", "--revs", "--stdout", given=wanted).output()
        _in_project(copy, "unpack-objects", "-q", given=pack)
        _in_project(copy, "update-ref", ref, commit, "")
        copy.note_kept("" if builder.result.left_out else exact, head)
    return builder.result


class _Builder:
    """This class makes the branch's commits in the scratch repository `git`. `exact` is the tree of the
    copy's files.
    """

    def __init__(self, copy: Copy, git: GitCheckout, exact: str) -> None:
        self.result = Branched()
        self.git = git
        self._copy = copy
        self._exact = exact
        self._known = [*filter(None, [copy.first_head()]), *_in_project(copy, "rev-parse", "--all").split()]
        self._empty = git.run("mktree", given=b"")
        self._work = git.differences(copy.base, exact)
        self._users = git.differences(copy.first_head() or self._empty, copy.base)
        """Each of these files began in the copy with other bytes than the commit has, if only for its line endings."""

    def remade(self, head: str) -> str:
        """Makes the commits that lead to `head` again, and returns the new last one. Unchanged ones keep their ids."""
        known = "".join(f"^{id}\n" for id in self._known).encode()
        listing = "rev-list", "--reverse", "--topo-order", "--parents", "--ignore-missing", "--stdin"
        rows = self.git.run(*listing, given=f"{head}\n".encode() + known).splitlines() if head else []
        new = dict[str, str]()
        for commit, *parents in map(str.split, rows):
            changes = self._changes(parents[0] if parents else self._empty, commit)
            own = self._own({name: changes[name] for name in changes.keys() - self._filtered(changes)})
            now = [new.get(each, each) for each in parents]
            tree = self._tree(now[0] if now else "", own)
            if (now, own) == (parents, changes):
                new[commit] = commit
            elif changes and len(now) == 1 and tree == self._tree(now[0], {}):
                new[commit] = now[0]
            else:
                new[commit] = self._recommitted(commit, tree, now)
        return new.get(head, head)

    def with_the_rest(self, head: str, parent: str, message: str) -> str:
        """Returns `parent`, or a commit on top of it with the work that the copy's commit `head` lacks."""
        start = head or self._empty
        differing = self.git.differences(start, self._exact)
        modules = {name for name, (old, _) in differing.items() if old and old.mode == SUBMODULE}
        outside = {name for name in differing if not name.startswith(tuple(f"{each}/" for each in modules))} - modules
        filtered = self._filtered(outside | self._work.keys())
        names = outside - filtered - (self._users.keys() - self._work.keys())
        names -= _ignored(self.git, [name for name in names if differing[name][0] is None])
        self.git.run("read-tree", start)
        self.git.forget({name for name in names if differing[name][1] is None})
        self.git.add({name for name in names if differing[name][1]})
        changes = self._own(self._changes(start, self.git.run("write-tree")))
        changes |= self._through_filters(filtered & self._work.keys())
        self.result.left_out |= (differing.keys() & self._work.keys()) - names - filtered - modules
        tree = self._tree(parent, changes)
        if parent and tree == self._tree(parent, {}):
            return parent
        author = [
            *("-c", f"user.name={_in_project(self._copy, 'config', '--default=Orca', 'user.name')}"),
            *("-c", f"user.email={_in_project(self._copy, 'config', '--default=orca@localhost', 'user.email')}"),
        ]
        return self.git.run(
            *author, "commit-tree", *(["-p", parent] if parent else []), tree, given=os.fsencode(message)
        )

    def _own(self, changes: Changes) -> Changes:
        """Returns `changes` without what the user had done to those files before the copy was made."""
        return {
            name: self._without_users(name, entry) if name in self._users else entry for name, entry in changes.items()
        }

    def _without_users(self, name: str, entry: TreeEntry | None) -> TreeEntry | None:
        committed, began = self._users[name]
        if name not in self._work or entry in (committed, began):
            return committed
        began = began and self._converted(name, began)
        entries = [committed, began, entry]
        contents = self.git.read(filter(None, entries))
        if began == committed or any(each not in contents for each in entries if each):
            result = None
        else:
            old, base, latest = (contents[each] if each else None for each in entries)
            result = carried(Work(name, [base], latest), old)
            result = result if is_same(result.taken, latest) else None
        if result is None:
            self.result.with_users_text |= {name} if began != committed else set()
            return entry
        return result.content and TreeEntry(result.content.mode, self.git.store([result.content.data])[0])

    def _converted(self, name: str, entry: TreeEntry) -> TreeEntry:
        """Returns the entry that git would make of a file with these exact bytes."""
        if not (content := self.git.read([entry]).get(entry)) or content.is_link:
            return entry
        return entry._replace(id=self.git.run("hash-object", "-w", "--stdin", f"--path={name}", given=content.data))

    def _through_filters(self, names: Collection[str]) -> Changes:
        """Returns the work on files that need a filter, as the user's own git stores it. That runs in the project,
        where the agent has changed neither the filter nor the attributes.
        """
        copy, changes = self._copy, Changes()
        theirs = _having_filters(_in_project(copy, "check-attr", "-z", "--stdin", "filter", given=joined(names)))
        contents = self.git.read(entry for name in names for entry in self._work[name] if entry)

        def stored(name: str, content: Content) -> TreeEntry:
            hashing = "hash-object", "-w", "--stdin", "--no-filters" if content.is_link else f"--path={name}"
            return TreeEntry(content.mode, _in_project(copy, *hashing, given=content.data))

        for name in names:
            began, latest = self._work[name]
            if latest is None:
                changes[name] = None
            elif name not in theirs or latest not in contents:
                self.result.left_out.add(name)
            else:
                changes[name] = stored(name, contents[latest])
                if name in self._users and began in contents and stored(name, contents[began]) != self._users[name][0]:
                    self.result.with_users_text.add(name)
        return changes

    def _filtered(self, names: Collection[str]) -> set[str]:
        """Returns those of `names` that have a filter, by the attributes of the copy or of the project."""
        asking, given = ("check-attr", "-z", "--stdin", "filter"), joined(names)
        return _having_filters(self.git.run(*asking, given=given) + _in_project(self._copy, *asking, given=given))

    def _changes(self, old: str, new: str) -> Changes:
        return {name: entry for name, (_, entry) in self.git.differences(old, new).items()}

    def _tree(self, commit: str, changes: Mapping[str, TreeEntry | None]) -> str:
        return self.git.with_changes(commit or self._empty, changes)

    def _recommitted(self, commit: str, tree: str, parents: list[str]) -> str:
        header, _, message = self.git.start("cat-file", "commit", commit).output().partition(b"\n\n")
        kept = re.findall(rb"(?m)^(?:author|committer|encoding) .*\n", header + b"\n")
        start = "".join([f"tree {tree}\n", *(f"parent {each}\n" for each in dict.fromkeys(parents))]).encode()
        return self.git.run(
            "hash-object", "-t", "commit", "-w", "--stdin", given=b"".join([start, *kept, b"\n", message])
        )


def _in_project(copy: Copy, *arguments: str, given: bytes | None = None, may_fail: bool = False) -> str:
    started = ask_in(copy.checkout.program, copy.environment, copy.original_top, *arguments, given=given)
    return os.fsdecode(started.output(may_fail=may_fail)).removesuffix("\n")


def _converting(copy: Copy, scratch: str) -> GitCheckout:
    """Returns a checkout of the copy's files whose repository, made in `scratch`, converts line endings as the user's
    git does.
    """
    checkout = copy.checkout
    for name in "refs", "info", "objects/info":
        Path(scratch, name).mkdir(parents=True)
    for name in "HEAD", "config", "info/exclude", "shallow":
        if (source := Path(checkout.private, name)).exists():
            Path(scratch, name).write_bytes(source.read_bytes())
    Path(scratch, "objects/info/alternates").write_bytes(os.fsencode(os.path.join(checkout.private, "objects")))
    converting = GitCheckout(checkout.top, scratch, checkout.environment, checkout.outside)
    converting.run("config", "core.autocrlf", _in_project(copy, "config", "core.autocrlf", may_fail=True) or "false")
    return converting


def _having_filters(answer: str) -> set[str]:
    """Returns the names that have a filter, going by the answer of `git check-attr -z`."""
    fields = answer.split("\0")
    pairs = zip(fields[::3], fields[2::3], strict=False)
    return {name for name, value in pairs if value not in ("unspecified", "unset")}


def _ignored(checkout: GitCheckout, names: Collection[str]) -> set[str]:
    asking = checkout.start("check-ignore", "-z", "--stdin", given=joined(f"./{name}" for name in names))
    return {name.removeprefix("./") for name in os.fsdecode(asking.output(may_fail=True)).split("\0")}
