"""This module records which workspaces the user trusts, and with which settings."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar

from harness.workspace.files.checkouts import in_main_worktree
from orca_daemon.common.launch import Launch
from orca_daemon.config.addresses import origins_in
from orca_daemon.config.state_file import StoredFile

T = TypeVar("T")
TrustState = Literal["trusted", "untrusted", "changed"]


class Trust:
    """This class records each trusted folder with the settings that it had when trusted. Its methods raise
    `RunError`.
    """

    def __init__(self, launch: Launch) -> None:
        self._home = launch.environment.real_home
        self._file = StoredFile(launch.folders.state / "trust.json", "workspaces", _decode, dict)
        self._addresses = StoredFile(launch.folders.state / "addresses.json", "workspaces", _decode_lists, dict)

    def folders(self) -> list[str]:
        return list(self._file.read())

    def state_of(self, root: str, settings: Mapping[str, object]) -> TrustState:
        """Returns whether `root` is trusted with `settings`, is untrusted, or has changed since it was trusted.

        The worktrees of a repository share trust, as long as their settings are ones that the user has trusted.
        """
        known, digest = self._file.read(), _digest(settings)
        if root in known and (not settings or known[root] == digest):
            return "trusted"
        if not (digests := {known[folder] for folder in _siblings(root, known, self._home)}):
            return "untrusted"
        return "trusted" if not settings or digest in digests else "changed"

    def was_given(self, root: str, settings: Mapping[str, object]) -> bool:
        """Returns whether `root` had exactly these settings when the user trusted it."""
        return self._file.read().get(root) == _digest(settings)

    def give(self, root: str, settings: Mapping[str, object], *, were_shown: bool = True) -> None:
        """Trusts `root` with `settings`. Only if those `were_shown` does the user agree to the addresses in them."""
        self._file.update(lambda known: {**known, root: _digest(settings)})
        self.agree_to(root, origins_in(settings) if were_shown else ())

    def addresses(self, root: str) -> set[str]:
        """Returns the origins that the workspace names, and to which the user has agreed to send their key."""
        known = self._addresses.read()
        return {origin for folder in _siblings(root, known, self._home) for origin in known[folder]}

    def agree_to(self, root: str, origins: Iterable[str]) -> None:
        if new := set(origins):
            self._addresses.update(lambda known: {**known, root: sorted({*known.get(root, ()), *new})})

    def withdraw(self, root: str) -> None:
        """Withdraws trust from `root`, and from the other worktrees of its repository."""

        def without(known: dict[str, T]) -> dict[str, T]:
            gone = _siblings(root, known, self._home)
            return {folder: value for folder, value in known.items() if folder not in gone}

        self._file.update(without)
        if self.addresses(root):
            self._addresses.update(without)


def _siblings(root: str, folders: Iterable[str], home: str) -> set[str]:
    shared = in_main_worktree(root, home)
    return {folder for folder in folders if folder == root or in_main_worktree(folder, home) == shared}


def _digest(settings: Mapping[str, object]) -> str:
    """Hashes the settings' values, so that changing a file's comments or layout does not end the trust."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()


def _decode(stored: Any) -> dict[str, str]:
    return {} if stored is None else dict(stored.items())


def _decode_lists(stored: Any) -> dict[str, list[str]]:
    return {folder: [*origins] for folder, origins in _decode(stored).items()}
