"""This module sorts out what a command did to files that git ignores. Its functions block."""

import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from harness.environment import Environment
from harness.workspace.files import paths
from harness.workspace.files.checkouts import top_of
from harness.workspace.snapshots import git
from harness.workspace.snapshots.differences import Difference

_MAX_NAMED = 100


class Entry(NamedTuple):
    """An entry is a difference that is ready for the journal."""

    difference: Difference
    source: str | None = None
    """This is the path that the file was moved from."""
    ignored_in: str = ""
    """If git ignores the file, this is the folder whose ignored files are listed together."""


def sorted_out(
    entries: list[Entry], root: str, environment: Environment, known: Collection[str], edited: Collection[str]
) -> tuple[list[Entry], list[str]]:
    """Returns the entries to list, with their `ignored_in`, and the ignored files that commands have only made.

    The ignored files of a folder are listed only if something was lost there. The journal has changes of the files
    `known` already, and the files that a file tool has `edited` are treated like any other.
    """
    from harness.workspace.files.ignoring import IgnoredPaths  # the library that it uses is slow to import

    rules = IgnoredPaths(root)
    folders = {
        path: rules.folder_of(path) for each in entries if (path := each.source or each.difference.path) not in edited
    }
    existed = [each.source or each.difference.path for each in entries if each.difference.old]
    for path in _tracked([path for path in existed if folders.get(path)], root, environment):
        folders[path] = ""
    entries = [each._replace(ignored_in=folders.get(each.source or each.difference.path, "")) for each in entries]
    with_loss = {each.ignored_in for each in entries if _may_have_lost_something(each, known)} | {""}
    listed, made = [], []
    for each in entries:
        found = each.difference
        if each.source and each.ignored_in not in with_loss and not rules.folder_of(found.path):
            listed.append(Entry(Difference(found.path, None, found.new, found.is_certain)))
        elif each.ignored_in in with_loss:
            listed.append(each)
        elif not found.old or found.is_disposable:
            made.append(found.path)
    return listed, made


def _may_have_lost_something(entry: Entry, known: Collection[str]) -> bool:
    found = entry.difference
    if found.old is None or (found.is_disposable and (entry.source or found.path) not in known):
        return False
    has_only_grown = found.new and not entry.source and found.new.data.startswith(found.old.data)
    return found.is_certain or not has_only_grown  # the log of an app beside the agent is no news


def _tracked(files: list[str], root: str, environment: Environment) -> list[str]:
    """Returns those of `files` that git tracks, although a rule ignores them."""
    by_top, tops, found = defaultdict[str, list[str]](list), dict[str, str | None](), list[str]()
    for path in files:
        if (folder := os.path.dirname(path)) not in tops:
            tops[folder] = top_of(folder, environment.real_home)
        if top := tops[folder]:
            by_top[top].append(path)
    if not by_top or (program := environment.find_program("git", [root])) is None:
        return []
    for top, own in by_top.items():
        names = {paths.label(top, path): path for path in own}
        argv = [program, "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z", "--"]
        with suppress(git.GitError):
            listing = git.GitProcess(
                [*argv, *(names if len(names) <= _MAX_NAMED else ())], top, git.user_variables(environment)
            )
            found += (names[name] for name in os.fsdecode(listing.output()).split("\0") if name in names)
    return found
