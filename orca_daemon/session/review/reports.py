"""This module words what an undo, a redo or a rewind has done and what it has left, ready to show."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from harness.workspace.changes.journal import Journal
from harness.workspace.changes.listing import Change
from harness.workspace.changes.review import Undone
from harness.workspace.files import paths
from harness.workspace.files.checkouts import git_folder_of, top_of
from harness.workspace.files.files import Files
from harness.workspace.snapshots import head
from orca_daemon.common.showing import visible

_MAX_QUOTED = 3


def done_by_undo(files: Files, undone: Undone) -> str:
    """Returns the sentences that say what an undo has done. What it has left is not among them."""
    root = files.root
    said = [f"Undid changes to {paths.named(root, sorted(undone.paths))}."] if undone.paths else []
    if unsaved := undone.paths & files.unsaved().keys():
        said.append("That is unsaved." if unsaved == undone.paths else "Some of that is unsaved.")
    if undone.restored:
        said.append(f"Your text is back in {paths.named(root, sorted(undone.restored))}.")
    return visible(" ".join(said) or "Nothing was undone.")


def left_by_undo(root: str, undone: Undone) -> list[str]:
    """Returns a sentence for each kind of change that an undo has left, but for those that `offer` names."""
    return [*map(visible, _left(root, replace(undone, uncertain=[])))]


def offer(root: str, undone: Undone) -> str | None:
    """Returns the question that offers to undo the uncertain changes too, or None if there are none."""
    if not undone.uncertain:
        return None
    commands = _quoted([each.author.title for each in undone.uncertain], "`", "`")
    files = _named(root, undone.uncertain)
    return visible(f"{files} changed while {commands} ran. That may be your own work. Undo it too?")


def done_by_redo(root: str, done: Collection[str], left: Collection[str]) -> str:
    said = [f"Redid {paths.named(root, sorted(done))}."] if done else []
    if left:
        said.append(
            f"{paths.named(root, sorted(left))} changed too much since the undo. What the undo replaced there is kept: "
            "redo again, or bring it back from the list of undone files."
        )
    return visible(" ".join(said) or "Nothing was redone.")


def left_by_rewind(journal: Journal, files: Files, prompt_ids: Collection[str], undone: Undone) -> list[str]:
    """Returns sentences that say all that stays after a rewind of the prompts `prompt_ids`."""
    remarks = [each for each in journal.remarks() if each.author.prompt_id in prompt_ids]
    texts = {kind: [each.text for each in remarks if each.kind == kind] for kind in {each.kind for each in remarks}}
    dormant = {
        record.path: None
        for record in journal.records()
        for each in record.dormant
        if each.hunk.id not in record.present_ids() and record.authors[each.hunk.id].prompt_id in prompt_ids
    }
    typing = {each.folder: None for each in remarks if each.kind == "typing" and not each.is_kept}
    tops = {top_of(each.folder, files.environment.real_home) for each in remarks if each.kind == "switch"}
    operations = sorted({name for top in tops if top and (name := head.operation_in(git_folder_of(top)))})
    said = [
        *_left(files.root, undone),
        dormant
        and f"Changes to {paths.named(files.root, dormant)} are not there now. If a stash or another branch has them, "
        "they stay there.",
        typing and f"Typing that went missing from {paths.named(files.root, typing)} is listed as “Your text”.",
        "commit" in texts and f"Git's history stays, with the commit {_quoted(texts['commit'], '“', '”')}.",
        "switch" in texts and f"What git did to HEAD and its files stays: {_quoted(texts['switch'])}.",
        *(f"A {name} is still in progress. Finish or abort it with git." for name in operations),
        "not_covered" in texts and f"What commands did to {_quoted(texts['not_covered'])} was not recorded, and stays.",
        "shared" in texts
        and f"Changes to {_quoted(texts['shared'])} stay: another chat ran a command meanwhile, and lists them.",
        "command" in texts
        and f"Anything that {_quoted(texts['command'], '`', '`')} did outside the project, or to build output and "
        "dependencies, stays.",
    ]
    return [visible(each) for each in said if isinstance(each, str)]


def _left(root: str, undone: Undone) -> Iterator[str]:
    conflicts = [each for each in undone.conflicts if each.path not in undone.damaged]
    if edited := [each for each in conflicts if each.kind in ("edit", "create", "ignored")]:
        yield f"Changes to {_named(root, edited)} stay, since somebody has edited, moved or deleted that text."
    if moved := [each for each in conflicts if each.kind == "move"]:
        yield f"{_named(root, moved)} cannot be moved back while it has unsaved text, or its old name is in use."
    if deleted := [each for each in conflicts if each.kind == "delete"]:
        yield f"{_named(root, deleted)} was not restored, since another file now has that name."
    if undone.damaged:
        yield f"{paths.named(root, sorted(undone.damaged))} could not be restored, since our copy is damaged."
    if any(each.kind == "git" for each in conflicts):
        yield "What git did to the files can only be taken back with git."
    if typing := [each for each in conflicts if each.kind == "typing"]:
        yield f"Your text could not be put back into {_named(root, typing)}."
    if undone.uncertain:
        yield f"Changes to {_named(root, undone.uncertain)} stay, since you or another program may have made them."
    if undone.by_name:
        files = _named(root, undone.by_name)
        yield f"Changes to {files} stay until you undo them one by one, since that could cost your work."


def _named(root: str, changes: Iterable[Change]) -> str:
    labels = {
        f"ignored files in {paths.label(root, each.path)}/"
        if each.kind == "ignored" and each.path == each.author.ignored_in
        else each.path: None
        for each in changes
    }
    return paths.named(root, labels)


def _quoted(texts: list[str], opening: str = "", closing: str = "") -> str:
    unique = list(dict.fromkeys(texts))
    shown = [f"{opening}{text[:80]}{'…' if len(text) > 80 else ''}{closing}" for text in unique[:_MAX_QUOTED]]
    more = f" and {len(unique) - _MAX_QUOTED} more" if len(unique) > _MAX_QUOTED else ""
    return ", ".join(shown) + more
