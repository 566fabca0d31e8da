"""This module describes to the user what a rewind cannot undo. It does no I/O."""

from collections.abc import Collection, Iterable

from harness.workspace.changes.journal import Journal
from harness.workspace.changes.listing import Change
from harness.workspace.files import paths
from orca_daemon.common.notices import visible

_MAX_QUOTED = 3


def sentences(
    journal: Journal, root: str, prompt_ids: Collection[str], changes: list[Change], blocked: list[Change]
) -> list[str]:
    """Returns sentences that say what stays after a rewind of the prompts `prompt_ids`. `changes` are all of the
    session's changes, and `blocked` are the changes of these prompts that cannot be undone.
    """
    remarks = [each for each in journal.remarks() if each.author.prompt_id in prompt_ids]
    texts = {kind: [each.text for each in remarks if each.kind == kind] for kind in {each.kind for each in remarks}}
    uncertain = [each.path for each in changes if each.author.is_uncertain and each.author.prompt_id in prompt_ids]
    dormant = [
        record.path
        for record in journal.records()
        for each in record.dormant
        if each.hunk.id not in record.present_ids() and record.authors[each.hunk.id].prompt_id in prompt_ids
    ]

    def named(files: Iterable[str]) -> str:
        return paths.named(root, dict.fromkeys(files))

    said = [
        blocked and f"Changes to {named(each.path for each in blocked)} stay, since somebody has edited them.",
        uncertain and f"Changes to {named(uncertain)} stay, since another program may have made them.",
        dormant
        and f"Changes to {named(dormant)} are not there now. If a stash or another branch has them, they stay there.",
        "commit" in texts and f"Git's history stays, with the commit {_quoted(texts['commit'], '“', '”')}.",
        "switch" in texts and f"Git's HEAD stays where it was moved, and so do its files: {_quoted(texts['switch'])}.",
        "not_covered" in texts and f"What commands did to {_quoted(texts['not_covered'])} was not recorded, and stays.",
        "shared" in texts
        and f"Changes to {_quoted(texts['shared'])} stay: another chat ran a command meanwhile, and lists them.",
        "command" in texts
        and f"Anything that {_quoted(texts['command'], '`', '`')} did to ignored files or outside the project stays.",
    ]
    return [visible(each) for each in said if isinstance(each, str)]


def _quoted(texts: list[str], opening: str = "", closing: str = "") -> str:
    unique = list(dict.fromkeys(texts))
    shown = [f"{opening}{text[:80]}{'…' if len(text) > 80 else ''}{closing}" for text in unique[:_MAX_QUOTED]]
    more = f" and {len(unique) - _MAX_QUOTED} more" if len(unique) > _MAX_QUOTED else ""
    return ", ".join(shown) + more
