"""`orca-daemon memory` lists or removes the notes that the agent has saved."""

import argparse

from orca_daemon.addons.memory.notes import notebooks
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible


def main(options: argparse.Namespace, launch: Launch) -> int:
    books = notebooks(launch.environment.working_folder, launch)
    if options.clear:
        book = books["user" if options.user else "workspace"]
        book.remove(notes := book.notes())
        print(f"Forgot {len(notes)} for {'every project' if options.user else 'this folder'}.")
    elif options.forget:
        notes = [note for book in books.values() for note in book.notes() if note.id in options.forget]
        if unknown := set(options.forget) - {note.id for note in notes}:
            raise UsageError(f"There is no note {', '.join(sorted(unknown))}. `orca-daemon memory` lists them.")
        for book in books.values():
            book.remove(notes)
        print(f"Forgot {len(notes)}.")
    else:
        for book in [books["user"]] if options.user else books.values():
            print(visible(f"{'Every project' if book.scope == 'user' else 'This folder'} ({book.path})"))
            print(visible("\n".join(f"  {note.id}  {note.text}" for note in book.notes()) or "  No notes."))
    return 0
