"""This module decides what one session may do without asking, from its mode, the user's rules and earlier answers."""

import asyncio
from collections.abc import Callable, Sequence

from harness.kernel import RunError
from orca_daemon.common.launch import Launch
from orca_daemon.config import Config
from orca_daemon.policy import requirements, rules
from orca_daemon.policy.grants import Grant, Grants
from orca_daemon.policy.requirements import Requirement


class Permissions:
    """This class checks the requirements of one session's calls against the mode, the rules and the grants.

    `config` and `roots` are called each time, since both can change during a run. The first root is the project's. When
    the session works in a copy, `home` is the folder whose grants count, and `originals` are the checkouts that must
    stay untouched.
    """

    def __init__(
        self,
        session_id: str,
        config: Callable[[], Config],
        roots: Callable[[], list[str]],
        grants: Grants,
        warn: Callable[[str], object],
        launch: Launch,
        home: str = "",
        originals: Sequence[str] = (),
    ) -> None:
        self.launch = launch
        self.config = config
        self.originals = originals
        self._home = home or roots()[0]
        self._session_id = session_id
        self._roots = roots
        self._grants = grants
        self._warn = warn
        self._unsaved: list[Grant] = []

    def passes(self, need: Requirement) -> bool:
        return self._passes(need, self._warn)

    def denial(self, need: Requirement) -> str | None:
        """Returns the deny rule that forbids `need`, or None if no rule does."""
        return rules.denial(self.config().settings.deny, need, self._roots(), self.launch.environment)

    def conceals(self, path: str) -> bool:
        """Returns whether a file's content must stay out of searches and notices. Any thread may call this method."""
        need = requirements.reading(self._roots(), path, self.launch.environment)
        return bool(self.denial(need)) or (need.is_special and not self._passes(need, lambda warning: None))

    def granted(self) -> list[Grant]:
        return self._held(lambda warning: None)

    async def grant(self, grants: list[Grant], for_session: bool) -> None:
        session_id = self._session_id if for_session else None
        try:
            await asyncio.to_thread(self._grants.add, grants, self._home, session_id)
        except RunError as error:
            self._unsaved += grants
            self._warn(f"{error} Your answer holds only until this session is closed.")

    def _passes(self, need: Requirement, warn: Callable[[str], object]) -> bool:
        settings = self.config().settings
        if settings.mode == "auto" or need.passes in (
            "always",
            "edit" if settings.mode == "sandbox" else settings.mode,
        ):
            return True
        if need.kind == "connection":
            if rules.lists_host(settings.sandbox.hosts, need.subject):
                return True
        elif not (need.grant and need.grant.access) and rules.allows(
            settings.allow, need, self._roots(), self.launch.environment
        ):
            return True
        wanted = (need.grant, *need.also) if need.grant else ()
        return bool(wanted) and any(grant.covers(each) for grant in self._held(warn) for each in wanted)

    def _held(self, warn: Callable[[str], object]) -> list[Grant]:
        try:
            return self._grants.held(self._home, self._session_id) + self._unsaved
        except RunError as error:
            warn(str(error))
            return self._unsaved
