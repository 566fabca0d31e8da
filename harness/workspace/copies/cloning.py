"""This module fills a checkout with what the user currently sees in a repository. The user's repository is only read.
All I/O here blocks.
"""

import codecs
import glob
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.environment import Environment
from harness.kernel import RunError
from harness.workspace.copies import own_repository
from harness.workspace.copies.checkout import GitCheckout, joined, link_objects
from harness.workspace.files import content, paths
from harness.workspace.snapshots import git
from harness.workspace.snapshots.repository import CACHES, Repository

MAX_UNCOMMITTED_BYTES = 2_000_000_000

_EXACT_BYTES = b"* -text -filter -ident -working-tree-encoding\n"
_OF_THE_DISK = "filemode", "symlinks", "ignorecase", "precomposeunicode", "longpaths"
_WANTED = (
    r"^(user\.(name|email)|core\.(autocrlf|eol)|filter\..*\.(clean|process)"
    r"|remote\..*\.promisor|extensions\.partialclone)$"
)


class Cloned(NamedTuple):
    tree: str
    limits: list[str]
    """These sentences say what git cannot do in the copy."""


def clone(checkout: GitCheckout, source: Repository, unsaved: Mapping[str, str], shared_objects: str) -> Cloned:
    """Copies the repository `source` into `checkout`, with its objects in the folder `shared_objects`. `unsaved` maps
    paths to the texts of unsaved buffers.

    The checkout gets the history, branches, tags and index, but no stash, hook or remote address. Git writes the files
    whose exact bytes it has, and all others are copied, so that no filter has to run. Raises `GitError` or `OSError`.
    """
    refs = ask(source, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
    branch, carried = ask(source, "symbolic-ref", "-q", "HEAD"), ask(source, "config", "-z", "--get-regexp", _WANTED)
    with ThreadPoolExecutor() as pool:
        differing = pool.submit(_differing, source)
        _initialise(checkout, source, shared_objects)
        linking = pool.submit(_link_stores, shared_objects, source)
        copied, modules = differing.result()
        typed = {path: text for path, text in unsaved.items() if _is_part(source, path, copied)}
        copied |= typed.keys()
        _copy_files(checkout, source, copied, typed)  # first, since git fails on a folder that appears meanwhile
        for name in _names(source, modules):
            os.makedirs(checkout.path(name), exist_ok=True)
        clean = sorted(source.tracked - copied - modules)
        writing = checkout.start(
            *("-c", "checkout.workers=0", "checkout-index", "-u", "-z", "--stdin"),
            given=joined(_names(source, clean)),
            index=os.path.join(checkout.own, "index"),
        )
        written = pool.submit(writing.output)
        checkout.forget(_names(source, (copied & source.tracked) | modules))
        checkout.add([name for name in _names(source, copied) if os.path.lexists(checkout.path(name))])
        tree = checkout.run("write-tree")
        linking.result()
        written.result()
    Path(checkout.own, "packed-refs").write_bytes(refs.output())
    ref = branch.output(may_fail=True)
    Path(checkout.own, "HEAD").write_bytes(b"ref: " + ref if ref else f"{source.head}\n".encode())
    settings = git.settings_in(carried.output(may_fail=True))
    return Cloned(tree, _configure(checkout, source, shared_objects, settings))


def ask(source: Repository, *arguments: str) -> git.GitProcess:
    """Starts git in the user's repository, with hooks and the file system monitor turned off."""
    return ask_in(source.program, source.environment, source.top, *arguments)


def ask_in(
    program: str, environment: Environment, folder: str, *arguments: str, given: bytes | None = None
) -> git.GitProcess:
    quiet = "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"
    return git.GitProcess([program, *quiet, *arguments], folder, git.user_variables(environment), given)


def _configure(checkout: GitCheckout, source: Repository, objects: str, settings: Mapping[str, str]) -> list[str]:
    """Gives the copy's repository those of the user's `settings` that it needs, and returns its limits."""
    filters = {name.partition(".")[2].rpartition(".")[0] for name in settings if name.startswith("filter.")}
    carried, limits = {name: value for name, value in settings.items() if name.startswith(("user.", "core."))}, []
    if any(name.endswith((".promisor", ".partialclone")) for name in settings):
        carried["extensions.partialclone"] = "the-project"
        limits.append(
            "The project is a partial clone, so git in the copy cannot show old file contents that were never fetched."
        )
    own_repository.finish(checkout, objects, carried, filters)
    wanted = [f":(attr:filter={name})" for name in filters if re.fullmatch(r"[\w-]+", name)]
    if wanted and (names := source.start("ls-files", "-z", "--", *wanted).output()):
        own_repository.keep_unchanged(checkout, names)
        named = paths.named(source.top, [source.path(each) for each in names.split(b"\0")[:-1]], 3)
        limits.append(
            f"Git's filters do not run in the copy, so its commits leave out changes to {named}. "
            "Applying the work, or keeping it as a branch, includes them."
        )
    return limits


def _initialise(checkout: GitCheckout, source: Repository, shared_objects: str) -> None:
    excludes = []
    for path in (
        source.environment.expand_home(source.settings["core.excludesfile"]),
        f"{source.own_folder}/info/exclude",
    ):
        with suppress(OSError):
            excludes.append(Path(source.top, path).read_bytes().removeprefix(codecs.BOM_UTF8))
    excludes += (f"{name}/".encode() for name in CACHES)
    settings = {name: str(source.is_on(name)) for name in _OF_THE_DISK if f"core.{name}" in source.settings}
    checkout.initialise(source.id_length, b"\n".join([*excludes, b""]), settings)
    Path(checkout.private, "info/attributes").write_bytes(_EXACT_BYTES)
    os.makedirs(os.path.join(shared_objects, "pack"))
    stores = os.path.join(checkout.own, "objects"), shared_objects, os.path.join(source.common_folder, "objects")
    Path(checkout.private, "objects/info/alternates").write_bytes(b"\n".join(map(os.fsencode, stores)))
    for folder in checkout.private, checkout.own:
        for name in "index", *glob.glob("sharedindex.*", root_dir=source.own_folder):
            with suppress(FileNotFoundError):
                shutil.copy2(os.path.join(source.own_folder, name), folder)
        with suppress(FileNotFoundError):
            shutil.copyfile(os.path.join(source.common_folder, "shallow"), os.path.join(folder, "shallow"))


def _link_stores(target: str, source: Repository) -> None:
    stores = [os.path.realpath(os.path.join(source.common_folder, "objects"))]
    for store in stores:
        link_objects(store, target)
        with suppress(FileNotFoundError):
            borrowed = os.fsdecode(Path(store, "info/alternates").read_bytes()).splitlines()
            stores += {os.path.realpath(os.path.join(store, each)) for each in borrowed if each} - {*stores}


def _differing(source: Repository) -> tuple[set[str], set[str]]:
    """Returns the paths at which the disk may hold something other than what git would write, and the submodules."""
    (changed, nested, _), (unwatched, modules), (filtered, converted) = (
        source.survey(),
        source.unusual(),
        source.converted(),
    )
    inner = (path for folder in (*nested, *modules) for path in _files_of(source, folder))
    return {*changed, *unwatched, *filtered, *converted, *inner}, set(modules)


def _files_of(source: Repository, folder: str) -> Iterator[str]:
    """Yields the files of the nested repository in `folder`, including the files of any repositories inside it."""
    if os.path.lexists(os.path.join(folder, ".git")):
        listing = "ls-files", "-z", "--cached", "--others", "--exclude-standard", *(f"--exclude={n}/" for n in CACHES)
        for name in ask_in(source.program, source.environment, folder, *listing).output().split(b"\0")[:-1]:
            path = os.path.normpath(os.path.join(folder, os.fsdecode(name)))
            yield from _files_of(source, path) if os.path.isdir(path) and not os.path.islink(path) else [path]


def _is_part(source: Repository, path: str, copied: Collection[str]) -> bool:
    """Returns whether the file of an unsaved buffer belongs in the copy. The file may never have been saved."""
    if path in copied or path in source.tracked:
        return True
    if not paths.is_within(source.top, path) or os.path.lexists(path) or ".git" in path.split(os.sep):
        return False
    return not source.start("check-ignore", "-z", "--stdin", given=joined(_names(source, [path]))).output(may_fail=True)


def _copy_files(checkout: GitCheckout, source: Repository, files: Collection[str], typed: Mapping[str, str]) -> None:
    room = MAX_UNCOMMITTED_BYTES
    for path, name in zip(files, _names(source, files), strict=True):
        is_there = (os.path.islink(path) or os.path.isfile(path)) and not content.is_behind_link(path)
        if is_there or path in typed:
            os.makedirs(os.path.dirname(target := checkout.path(name)), exist_ok=True)
        if is_there:
            if path not in source.tracked and (room := room - os.lstat(path).st_size) < 0:
                limit = f"{MAX_UNCOMMITTED_BYTES // 10**9} GB"
                raise RunError(
                    f"The untracked files take over {limit}. Have git ignore the large ones.", code="storage"
                )
            shutil.copy(path, target, follow_symlinks=False)
        if path in typed and not os.path.islink(target):
            mark = content.mark_of(Path(target).read_bytes()) if is_there else b""
            Path(target).write_bytes(mark + typed[path].encode("utf-8", "replace"))


def _names(source: Repository, files: Iterable[str]) -> list[str]:
    start = len(os.path.join(source.top, ""))
    return [path[start:].replace(os.sep, "/") for path in files]
